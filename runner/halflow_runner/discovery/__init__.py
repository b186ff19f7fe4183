"""Finds what a file can run, and what a request names."""
