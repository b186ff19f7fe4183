"""The IR: the tree of ops, and the types and attributes in it."""
