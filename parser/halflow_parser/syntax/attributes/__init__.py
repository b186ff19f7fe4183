"""Reads types and attributes."""
