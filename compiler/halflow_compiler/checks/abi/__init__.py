"""What one side passes against what the other side reads: host and kernel, MLIR and C."""
