"""The operand, result and region rules of the known ops."""
