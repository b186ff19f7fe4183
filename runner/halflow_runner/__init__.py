"""Runs compiled programs in a child process. `client`, `requests`, `outcomes` and `listing` need no numpy or llvmlite."""
