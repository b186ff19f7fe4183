"""The most that the parser accepts. Each is far above what real programs hold; docs/limits.md lists them."""

FILE_BYTES = 1 << 30
REGION_DEPTH = 64
ATTRIBUTE_DEPTH = 48  # brackets in one type or attribute, those of its aliases included
ATTRIBUTE_CHARACTERS = 4_000_000  # of one attribute with its aliases written out, `dense<...>` literals aside
AFFINE_DEPTH = 100  # operators in a row
RESULTS_PER_NAME = 100_000  # the N of `%x:N`
DIGITS = 1000
