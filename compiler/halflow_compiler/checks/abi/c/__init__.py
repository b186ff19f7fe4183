"""The checks of calls to C and of objects. `c_boundary.py` loads them when a file first needs them."""
