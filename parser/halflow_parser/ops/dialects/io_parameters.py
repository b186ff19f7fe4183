"""io_parameters: queue ops that move bytes between parameter archives and hal buffers."""

from halflow_parser.ops.clauses import PARAMETER, PARAMETERS, indexes, rows
from halflow_parser.ops.definitions import declare
from halflow_parser.ops.dialects.hal_buffers import MEMORY_CLAUSES, MEMORY_KIND
from halflow_parser.ops.dialects.hal_commands import queued


def _row(group: str) -> str:
    return f"repeated(${group}) `[` one(${group}_offset) `for` one($length) `]` `:` type(${group})"


declare(
    queued(
        "load",
        "Buffers from a parameter archive.",
        f"{PARAMETERS}, {MEMORY_KIND}, result_size*: index -> results*: !hal.buffer",
        f"{MEMORY_CLAUSES} `{{` {rows(PARAMETER + ' `:` one-type($results) `{` one($result_size) `}`')} `}}`",
        "io_parameters",
    ),
    queued(
        "gather",
        "Copies bytes of parameters to ranges of one buffer.",
        f"{PARAMETERS}, target: !hal.buffer, {indexes('target_offset* length*')}",
        f"`{{` {rows(PARAMETER + ' `->` ' + _row('target'))} `}}`",
        "io_parameters",
        writes="target",
    ),
    queued(
        "scatter",
        "Writes ranges of one buffer to a parameter archive.",
        f"source: !hal.buffer, {indexes('source_offset* length*')}, {PARAMETERS}",
        f"`{{` {rows(_row('source') + ' `->` ' + PARAMETER)} `}}`",
        "io_parameters",
        reads="source",
    ),
)
