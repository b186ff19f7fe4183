"""Tensors: which of them exist in memory, and the loop nests that compute them.

Each op in `ops/` turns its operands into a `tensor.Tensor`: a view of memory, or a recipe for its elements. `plan`
binds that to the result, and gives it memory unless `fusion` has found that its consumers can follow the recipe
themselves. Writing a recipe to memory makes one loop nest, which `loops/` schedules. `lifetimes` releases the memory.
"""
