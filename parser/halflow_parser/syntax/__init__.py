"""Reads text into the IR, whatever is wrong with it."""
