"""The language server. Private: only `halflow` is public."""
