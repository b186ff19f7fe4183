"""Text that is not MLIR."""
