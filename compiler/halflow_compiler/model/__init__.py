"""What the IR means: executables, exports, layouts and dispatches, resolved once for all readers."""
