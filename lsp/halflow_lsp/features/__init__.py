"""One module for each feature. Each has `register(server)`."""
