"""Checks a whole file, and checks it again as it changes."""
