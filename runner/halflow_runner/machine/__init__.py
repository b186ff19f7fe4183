"""The native side of a run: the runtime that generated code calls, linking, plugins and debug information."""
