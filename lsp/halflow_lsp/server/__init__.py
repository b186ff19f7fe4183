"""The server's life: transport, settings and the dispatch of requests."""
