"""Finds the dispatch, and the pass of IREE, that made the numbers wrong."""
