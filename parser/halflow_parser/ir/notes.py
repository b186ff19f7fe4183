"""The kinds of `Note` that the parser leaves on an op."""

# Errors; the detail is the message.
SYNTAX = "syntax"
LIMIT = "limit"
LITERAL = "literal"
PROPERTY = "property"
RESULT_COUNT = "result-count"
TIED_OPERAND = "tied-operand"

UNDEFINED_ALIAS = "undefined-alias"  # the detail is the name
UNKNOWN_PROPERTY = "unknown-property"
OLD_SPELLING = "old-spelling"  # the detail says which
# An attribute or type that the vocabulary refuses. The detail is its name, if the text leaves that out.
MISSPELT = "misspelt"
