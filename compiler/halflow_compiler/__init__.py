"""IR to meaning, diagnostics and LLVM. Private: only `halflow` is public."""
