"""A file's text: how it is read, edited, and counted in lines."""
