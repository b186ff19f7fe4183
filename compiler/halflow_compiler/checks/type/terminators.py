"""What a block hands on at its end, against what receives it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from halflow_compiler.checks.registry import Context, check
from halflow_compiler.checks.type.parts import has_type_errors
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

_FUNCTIONS = ("func.func", "util.func", "hal.executable.condition", "hal.executable.constant.block")
_YIELD_RESULTS = (
    "scf.for",
    "scf.if",
    "scf.execute_region",
    "scf.index_switch",
    "affine.for",
    "affine.if",
    "memref.alloca_scope",
)


@check("func.return", "util.return", "hal.return")
def returned_values(op: Op, _context: Context) -> Iterator[Diagnostic]:
    function = op.parent
    if function is None or not function.understood or function.name not in _FUNCTIONS:
        return
    declared = function.attributes.get("function_type")
    if isinstance(declared, TypeAttr) and isinstance(declared.type, FunctionType):
        name = f"@{function.symbol}" if function.symbol else function.name
        where = function.attribute_location("function_type")
        yield from _compare(op, op.uses, declared.type.results, f"{name} returns", where)


@check("scf.yield", "affine.yield", "memref.alloca_scope.return", "flow.return", "scf.condition")
def yielded_values(op: Op, _context: Context) -> Iterator[Diagnostic]:
    owner = op.parent
    if owner is None or op.block is None or not owner.understood:
        return
    results = [value.type for value in owner.results]
    if owner.name == "scf.while":
        if op.name == "scf.condition":
            yield from _compare(op, op.groups["args"], results, "the loop gives", owner.location)
        else:
            yield from _compare(op, op.uses, [type_of(use) for use in owner.uses], "the loop carries", owner.location)
    elif owner.name in _YIELD_RESULTS or (owner.name, op.block.region.name) == ("flow.dispatch.region", "body"):
        yield from _compare(op, op.uses, results, f"{owner.name} gives", owner.location)


@check("linalg.yield", "tensor.yield")
def yielded_elements(op: Op, _context: Context) -> Iterator[Diagnostic]:
    owner = op.parent
    if owner is None or not owner.understood or owner.name.partition(".")[0] != op.name.partition(".")[0]:
        return
    filled = [type_of(use) for use in owner.groups["outputs"]] if "outputs" in owner.groups else [owner.result.type]
    elements = [element_of(type_) for type_ in filled]
    if not has_type_errors(owner):
        yield from _compare(op, op.uses, elements, f"{owner.name} stores", owner.location)


@check("cf.*")
def branch_arguments(op: Op, _context: Context) -> Iterator[Diagnostic]:
    for successor in op.successors:
        if (block := successor.block) is not None and not block.region.op.notes:
            where = Location(block.region.op, block.start, block.end)
            yield from _compare(
                op, successor.uses, [value.type for value in block.arguments], f"{block.label} takes", where
            )


def _compare(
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
