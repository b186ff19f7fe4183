"""Turns IR into LLVM. `program` is the way in, `context` what a lowering works with, `dialects/` the lowerings."""
