"""The boundary to C: lowered signatures, object files and prototypes."""
