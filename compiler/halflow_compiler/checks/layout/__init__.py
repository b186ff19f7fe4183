"""A pipeline layout against the kernel that uses it and the dispatches that fill it."""
