"""Spellings of older IREE releases, and how to write them today."""
