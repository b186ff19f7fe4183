"""Tensors: which of them exist in memory, and the loop nests that compute them."""
