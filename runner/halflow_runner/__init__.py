"""LLVM to results, in a child process. Private: only `halflow` is public."""
