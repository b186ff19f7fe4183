"""Loop nests over expressions: scheduling, vectorisation and matrix kernels. Nothing here knows tensors."""
