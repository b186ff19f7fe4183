"""The processes that run native code, and the client that talks to them."""
