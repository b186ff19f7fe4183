"""What users read: Markdown, tables and diagnostics."""
