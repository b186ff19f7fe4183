"""Regions that lack a terminator, or have one in the wrong place."""

from collections.abc import Iterator

from halflow_compiler.checks.registry import ANY_OP, Context, check
from halflow_compiler.diagnostics import Diagnostic, Severity, rule
from halflow_parser.ir.tree import Block, Location, Op

RULE = rule(
    "type/terminator",
    Severity.ERROR,
    "Each block of a function, a count region or a region that gives values ends in a branch or in its own kind of "
    "`return` or `yield`, and nothing follows that op.",
)

_ALWAYS = {
    "func.func": "func.return",
    "util.func": "util.return",
    "util.initializer": "util.return",
    "linalg.generic": "linalg.yield",
    "linalg.reduce": "linalg.yield",
    "linalg.map": "linalg.yield",
    "hal.executable.export": "hal.return",
    "hal.executable.condition": "hal.return",
    "hal.executable.constant.block": "hal.return",
    "hal.dispatch.extern": "hal.return",
    "flow.executable.export": "flow.return",
    "flow.dispatch.workgroups": "flow.return",
    "flow.dispatch.region": "flow.return",
    "stream.executable.export": "stream.return",
    "tensor.pad": "tensor.yield",
    "tensor.generate": "tensor.yield",
}
# These may leave the terminator out when they have no results.
_WITH_RESULTS = {
    "scf.for": "scf.yield",
    "scf.if": "scf.yield",
    "affine.for": "affine.yield",
    "affine.if": "affine.yield",
}
# IREE's verifier takes other terminators in these, but for the two returns that belong to one kind of function.
_BOUND_RETURNS = ("func.return", "util.return")
_TAKE_OTHERS = ("hal.", "flow.", "stream.", "util.", "func.")


@check(*_ALWAYS, *_WITH_RESULTS)
def missing_terminator(op: Op, _context: Context) -> Iterator[Diagnostic]:
    wanted = _ALWAYS.get(op.name) or _WITH_RESULTS[op.name]
    if op.notes:
        return
    for region in op.regions:
        for block in region.blocks:
            last = block.last_op
            if last is not None and (not last.understood or last.successors):
                continue
            if last is not None and last.traits.is_terminator:
                if last.name != wanted and (last.name in _BOUND_RETURNS or not op.name.startswith(_TAKE_OTHERS)):
                    yield RULE.at(last.location, f"{op.name} ends with {wanted}, not {last.name}")
            elif (op.name in _ALWAYS or op.results) and not any(each.traits.is_terminator for each in block.ops):
                yield RULE.at(_end_of(block), f"this block of {op.name} does not end with {wanted}")
    if op.name.endswith(".if") and op.results and len(op.regions) < 2:
        yield RULE.at(op.location, f"{op.name} gives results, so it needs an `else` region")


@check(ANY_OP)
def misplaced_terminator(op: Op, _context: Context) -> Iterator[Diagnostic]:
    if not op.traits.is_terminator or op.block is None or op.parent is None or not op.parent.understood:
        return
    following = op.block.ops[-1]
    if following is not op and following.understood and not op.parent.notes:
        yield RULE.at(op.location, f"{op.name} must be the last op of its block")


def _end_of(block: Block) -> Location:
    region = block.region
    if block is region.blocks[-1]:
        return Location(region.op, region.end - 1, region.end)
    return block.ops[-1].location if block.ops else Location(region.op, block.start, block.end)
