"""Names of values, blocks, aliases and symbols."""
