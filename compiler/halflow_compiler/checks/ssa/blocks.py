"""Block labels that are missing or doubled."""

from collections.abc import Iterator

from halflow_compiler.checks.registry import UNUSUAL_OP, Context, check
from halflow_compiler.checks.ssa.suggestions import suggestion
from halflow_compiler.diagnostics import Diagnostic, Related, Severity, rule
from halflow_parser.ir.tree import Block, Location, Op

UNDEFINED_BLOCK = rule(
    "ssa/undefined-block",
    Severity.ERROR,
    "A branch names a label that its region does not have. It cannot leave its region, nor enter its first block.",
)
REDEFINED_BLOCK = rule("ssa/redefined-block", Severity.ERROR, "Two blocks of one region have the same label.")


def _undefined_blocks(op: Op) -> Iterator[Diagnostic]:
    blocks = op.block.region.blocks if op.block else []
    for successor in op.successors:
        location = Location(op, successor.start, successor.end)
        if successor.block is None:
            advice, fixes = suggestion(location, successor.label, (block.label for block in blocks))
            yield UNDEFINED_BLOCK.at(location, f"this region has no block {successor.label}", help=advice, fixes=fixes)
        elif successor.block is blocks[0]:
            message = f"{successor.label} is the region's first block, which no branch may enter"
            yield UNDEFINED_BLOCK.at(location, message, help="start the region with a block that jumps to it")


@check(UNUSUAL_OP)
def block_labels(op: Op, _context: Context) -> Iterator[Diagnostic]:
    if op.successors and (op.understood or not op.notes) and op.parent and not op.parent.is_opaque:
        yield from _undefined_blocks(op)
    for region in op.regions:
        first: dict[str, Block] = {}
        for block in region.blocks:
            earlier = first.setdefault(block.label, block)
            if earlier is not block and len(block.label) > 1:
                related = [Related(Location(op, earlier.start, earlier.end), "first defined here")]
                location = Location(op, block.start, block.end)
                yield REDEFINED_BLOCK.at(location, f"{block.label} is already defined", related=related)
