"""The ways into a program: a host function, a kernel, or one export without a host."""
