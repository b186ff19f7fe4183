"""A dispatch against the export that it names, and an export against its function and count region."""
