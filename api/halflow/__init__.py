"""Check and run hand-written IREE dispatches."""
