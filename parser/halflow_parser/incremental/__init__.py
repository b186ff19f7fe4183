"""Keeps a file's IR in step with edits to its text."""
