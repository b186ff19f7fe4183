"""Regions that lack a terminator, or have one in the wrong place."""

from collections.abc import Iterator

from halflow_compiler.checks.registry import UNUSUAL_OP, Context, check
from halflow_compiler.checks.type.terminators import branch_arguments, yielded_values
from halflow_compiler.diagnostics import Diagnostic, Severity, rule
from halflow_parser.ir.tree import Block, Location, Op, Region
from halflow_parser.ops.vocabulary import known_op

RULE = rule(
    "type/terminator",
    Severity.ERROR,
    "Each block of a function, a count region or a region that gives values ends in a branch or in its own kind of "
    "`return` or `yield`, and nothing follows that op.",
)
MISPLACED = rule(
    "type/parent",
    Severity.ERROR,
    "The op has a meaning only directly inside certain other ops. At the top of a file, where it may have been cut "
    "from a dump, this is a warning.",
)


@check(UNUSUAL_OP)
def terminators(op: Op, _context: Context) -> Iterator[Diagnostic]:
    if op.regions and not op.notes:
        yield from _region_ends(op)
    if op.successors and op.understood:
        yield from branch_arguments(op)
    traits = op.traits
    if (
        (traits.is_terminator or traits.parents)
        and op.block
        and op.parent
        and op.parent.understood
        and not op.parent.notes
    ):
        following = op.block.ops[-1]
        if not traits.is_terminator:
            yield from _misplaced(op, op.parent)
        elif following is not op and (following.understood or known_op(following.name)):
            yield RULE.at(op.location, f"{op.name} must be the last op of its block")
        elif not _may_stand_in(op, op.parent):
            wanted = _for_region(op.parent, op.block.region, op.parent.traits.ends_with).rstrip("?")
            place = f"in {op.parent.name}" if op.parent.parent else "at the top of the file"
            message = (
                f"{op.parent.name} ends with {wanted}, not {op.name}" if wanted else f"{op.name} cannot stand {place}"
            )
            yield RULE.at(op.location, message)


def _misplaced(op: Op, parent: Op) -> Iterator[Diagnostic]:
    is_fragment = parent.parent is None
    if not _may_stand_in(op, parent) and not (is_fragment and op.document.is_dump):
        message = f"{op.name} must stand directly in {' or '.join(op.traits.parents.split())}"
        yield MISPLACED.at(op.location, message, severity=Severity.WARNING if is_fragment else None)


def _region_ends(op: Op) -> Iterator[Diagnostic]:
    known = known_op(op.name)
    needs_any = op.is_generic and known is not None and "no-terminator" not in known.traits
    for region in op.regions:
        wanted = _for_region(op, region, op.traits.ends_with)
        for block in region.blocks if wanted or (needs_any and region.ops) else ():
            yield from _block_end(op, block, wanted)
    if op.traits.regions.endswith("elseRegion") and op.results and len(op.regions) < 2:
        yield RULE.at(op.location, f"{op.name} gives results, so it needs an `else` region")


def _block_end(op: Op, block: Block, wanted: str) -> Iterator[Diagnostic]:
    last, name = block.last_op, wanted.rstrip("?")
    if last is not None and _may_end_block(last):
        if last.name == name and last.understood:
            yield from yielded_values(op, last, _for_region(op, block.region, op.traits.yields))
        elif wanted.endswith("?") and last.understood and not last.successors and _may_stand_in(last, op):
            yield RULE.at(last.location, f"{op.name} ends with {name}, not {last.name}")
    elif (wanted == name or op.is_generic or (op.results and op.traits.yields)) and not any(
        map(_may_end_block, block.ops[-3:])
    ):
        yield RULE.at(_end_of(block), f"this block of {op.name} does not end with {name or 'a terminator'}")


def _for_region(op: Op, region: Region, trait: str) -> str:
    """The entry of a trait that has one for each region."""
    entries, names = trait.split(), op.traits.regions.split()
    return entries[min(names.index(region.name), len(entries) - 1)] if entries and region.name in names else ""


def _may_end_block(op: Op) -> bool:
    if op.definition and op.definition.is_terminator:
        return True
    known = known_op(op.name)
    return "terminator" in known.traits.split() if known else not op.understood


def _may_stand_in(op: Op, parent: Op) -> bool:
    parents = op.traits.parents.split()
    return not parents or parent.name in parents or f"{parent.name.partition('.')[0]}.*" in parents


def _end_of(block: Block) -> Location:
    region = block.region
    if block is region.blocks[-1]:
        return Location(region.op, region.end - 1, region.end)
    return block.ops[-1].location if block.ops else Location(region.op, block.start, block.end)
