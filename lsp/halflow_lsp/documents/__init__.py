"""Open files, their edits, and the names in them."""
