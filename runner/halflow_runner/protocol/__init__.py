"""Requests and outcomes, which cross between processes. Nothing here needs numpy or llvmlite."""
