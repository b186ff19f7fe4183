"""A value used where its definition has not surely run."""

from collections.abc import Iterator

from halflow_compiler.checks.registry import UNUSUAL_OP, Context, check
from halflow_compiler.diagnostics import Diagnostic, Related, Severity, rule
from halflow_parser.ir.tree import UNDEFINED, Block, Op, Use, cached_on_op
from halflow_parser.ops.vocabulary import known_op

RULE = rule(
    "ssa/use-before-definition",
    Severity.ERROR,
    "A value must be defined before each use, on every path that reaches the use. Where paths differ, pass the value "
    "as a block argument.",
)

_MOST_BLOCKS = 1000  # the search is quadratic


@check(UNUSUAL_OP)
def use_before_definition(op: Op, _context: Context) -> Iterator[Diagnostic]:
    for use in op.uses:
        home = use.value.block or use.value.op.block
        if use.value is UNDEFINED or home is None or not (use.is_early or len(home.region.blocks) > 1):
            continue
        if problem := _problem(use, home):
            related = [Related(use.value.location, "defined here")]
            yield RULE.at(use.location, f"{use.name} {problem}", related=related)


def _problem(use: Use, home: Block) -> str | None:
    owner = home.region.op
    # In a module, and perhaps in an op that we do not know, the order of ops means nothing.
    known = known_op(owner.name)
    if (
        owner.parent is None
        or owner.notes
        or known is None
        or "no-terminator" in known.traits
        or owner.traits.is_symbol_table
    ):
        return None
    block = next(
        (op.block for op in (use.op, *use.op.ancestors()) if op.block and op.block.region is home.region), None
    )
    if block is home:
        return "is used before it is defined" if use.is_early else None
    if block is None or len(home.region.blocks) > _MOST_BLOCKS or not _can_bypass(home, block):
        return None
    return f"is defined in {home.label or 'the entry block'}, but a path reaches {block.label or 'this'} without it"


def _can_bypass(block: Block, target: Block) -> bool:
    """Whether a path leads from the region's entry to `target` without going through `block`."""
    known = _reachable_without(block.region.op)
    if block not in known:
        seen, stack = {block}, [block.region.entry]
        while stack:
            if (current := stack.pop()) not in seen:
                seen.add(current)
                stack += [edge.block for op in current.ops[-1:] for edge in op.successors if edge.block]
        known[block] = seen - {block}
    return target in known[block]


@cached_on_op
def _reachable_without(_owner: Op) -> dict[Block, set[Block]]:
    return {}
