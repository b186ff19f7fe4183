"""The checks of calls to C and of objects."""
