"""Runs compiled programs in a child process. `client` and `listing` need neither numpy nor llvmlite."""
