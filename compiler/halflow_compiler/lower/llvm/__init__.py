"""Builds LLVM: values, arithmetic and views of memory. Nothing here knows a lowering."""
