"""What a block hands on at its end, against what receives it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from halflow_compiler.checks.type.parts import has_type_errors, parts_of
from halflow_compiler.checks.wording import count
from halflow_compiler.diagnostics import Diagnostic, Related, Severity, rule
from halflow_compiler.model.dispatches import type_of
from halflow_parser.ir.attributes import TypeAttr
from halflow_parser.ir.tree import Location, Op, Use
from halflow_parser.ir.types import FunctionType, Type, element_of, surely_differ

RULE = rule(
    "type/yield",
    Severity.ERROR,
    "The values of a `return`, a `yield` or a branch must match, in number and type, the results of the enclosing "
    "op or the arguments of the block that they go to.",
)


def yielded_values(owner: Op, last: Op, yields: str) -> Iterator[Diagnostic]:
    """`yields` is the owner's trait for the region that `last` ends."""
    uses = next(reversed(last.groups.values()), [])  # `scf.condition` hands on all but its first operand
    derivation, _, group = yields.removesuffix(")").partition("(")
    declared = owner.attributes.get("function_type")
    if derivation == "returns" and isinstance(declared, TypeAttr) and isinstance(declared.type, FunctionType):
        name = f"@{owner.symbol}" if owner.symbol else owner.name
        yield from compare_handed_on(
            last, uses, declared.type.results, f"{name} returns", owner.attribute_location("function_type")
        )
    elif group and not has_type_errors(owner):
        types = [part.type for part in parts_of(owner)[group]]
        verb = "stores" if derivation == "element" else "carries" if group in owner.groups else "gives"
        wanted = list(map(element_of, types)) if derivation == "element" else types
        yield from compare_handed_on(last, uses, wanted, f"{owner.name} {verb}", owner.location)


def branch_arguments(op: Op) -> Iterator[Diagnostic]:
    for successor in op.successors:
        if (block := successor.block) is not None and not block.region.op.notes:
            where = Location(block.region.op, block.start, block.end)
            yield from compare_handed_on(
                op, successor.uses, [value.type for value in block.arguments], f"{block.label} takes", where
            )


def compare_handed_on(
    op: Op, uses: Sequence[Use], wanted: Sequence[Type], receiver: str, where: Location
) -> Iterator[Diagnostic]:
    if has_type_errors(op):
        return
    related = [Related(where, "declared here")]
    if len(uses) != len(wanted):
        message = f"{receiver} {count(len(wanted), 'value')}, but this {op.name} has {len(uses) or 'none'}"
        yield RULE.at(op.location, message, related=related)
        return
    for use, type_ in zip(uses, wanted, strict=True):
        if surely_differ(type_of(use), type_):
            yield RULE.at(use.location, f"{receiver} {type_} here, but {use.name} is {type_of(use)}", related=related)
