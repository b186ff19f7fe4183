"""What passes IREE's verifier, and fails later: in `iree-compile`, in the loader, or with wrong numbers."""
