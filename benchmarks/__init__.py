"""Measures halflow beside real IREE. Run `python -m benchmarks --help`."""
