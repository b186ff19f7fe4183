"""Pieces of signatures and formats that the ops of host code share.

Ops that do the same give their operands the same names, in stream, hal and util alike: `source`, `target`, each with
its `_size` and `_offset`, then `length`, `value`, `waits` and `signal`. The model and the lowering rely on that.
"""

AFFINITY = "(`on` `(` $affinity `)`)?"
ATTRIBUTES = "attr-dict-with-keyword"
CLUSTER = "(`cluster` `(` `size` `=` bare($cluster_size) (`,` `stride` `=` bare($cluster_stride))? `)`)?"
FLAGS = "`flags` `(` bare($flags) `)`"


def clause(keyword: str, contents: str = "") -> str:
    """`keyword(%operand)`."""
    return f"`{keyword}` `(` {contents or f'${keyword}'} `)`"


def subject(group: str) -> str:
    """The `<%x : type>` after the name of a hal op."""
    return f"`<` typed(${group}) `>`"


def sized(group: str, size: str = "") -> str:
    """`type{%size}`."""
    return f"type(${group}) `{{` ${size or f'{group}_size'} `}}`"


def rows(row: str) -> str:
    """One or more, with commas between them."""
    return f"{row} (`,` {row})*"


def indexes(names: str) -> str:
    return ", ".join(f"{name}: index" for name in names.split())


def resource(group: str, kind: str = "resource") -> str:
    """In a signature: a resource and its size."""
    return f"{group}: {kind}, {group}_size: index"


# The rows of the ops that move parameters.
PARAMETER = "parameter-name `[` one($parameter_offsets) `]`"
PARAMETERS = "scope?: !util.buffer, keys*: !util.buffer, parameter_offsets*: i64"
