"""pcf: parallel loops whose workers write slices of shared results."""

from halflow_parser.ops.definitions import OpDefinition as Op
from halflow_parser.ops.definitions import declare, declare_alike, template
from halflow_parser.ops.dialects.func import RETURN
from halflow_parser.ops.dialects.memref import SLICE, SLICE_OPERANDS

_SCOPE = "(`sync` bare($sync_on_return))? `scope` `(` $scope `)`"
_RESULTS = "inits*, dynamic_sizes*: index -> results*"

declare(
    Op(
        "pcf.generic",
        "Runs a region once on each worker of a scope.",
        _RESULTS,
        f"{_SCOPE} (`initialize` $initializer (`->` arguments)?)? parallel-body attr-dict",
        regions="initializer region",
        ends_with="pcf.yield pcf.return",
    ),
    Op(
        "pcf.loop",
        "Shares the iterations of a loop nest among the workers of a scope.",
        f"count*: index, {_RESULTS}",
        f"{_SCOPE} `count` `(` $count `)` parallel-body attr-dict",
        regions="region",
        ends_with="pcf.return",
    ),
    Op(
        "pcf.alloc",
        "Memory that the workers of a scope share.",
        "dynamicSizes*: index -> result: !pcf.sref",
        "`(` $dynamicSizes `)` attr-dict `:` type($result)",
    ),
    Op(
        "pcf.write_slice",
        "Writes a strided part of shared memory.",
        f"source, dest: !pcf.sref, {SLICE_OPERANDS}",
        f"$source `into` $dest {SLICE} attr-dict `:` type($source) `into` type($dest)",
        constraints="as-many-bounds()",
    ),
    Op("pcf.yield", "Hands values from the initializer to the workers.", "operands*", RETURN, is_terminator=True),
    Op(
        "pcf.br.cond_return",
        "Ends a worker's region if a condition holds, and else jumps to a block.",
        "condition: i1, destOperands*",
        "$condition successor($destOperands) attr-dict",
        is_terminator=True,
    ),
    Op("pcf.return", "Ends a worker's region.", "", "attr-dict", is_terminator=True),
)
declare_alike(
    "pcf",
    template(
        f"source: !pcf.sref, {SLICE_OPERANDS} -> result",
        f"$source {SLICE} attr-dict `:` type($source) `to` type($result)",
        constraints="as-many-bounds()",
    ),
    read_slice="Reads a strided part of shared memory.",
    get_memref="A strided part of shared memory as a memref.",
)
