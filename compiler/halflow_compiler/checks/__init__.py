"""The checks: one folder for each family of codes, one small module for each mistake."""
