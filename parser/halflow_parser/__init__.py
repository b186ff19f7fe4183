"""MLIR text to IR with spans. Private: only `halflow` is public."""
