"""The arguments that a region's label declares, and the values that affine ops may take as subscripts."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from halflow_compiler.checks.registry import Context, check
from halflow_compiler.checks.type.operands import RULE
from halflow_compiler.checks.wording import count
from halflow_compiler.diagnostics import Diagnostic, Related
from halflow_parser.ir.tree import Op, Region
from halflow_parser.ir.types import INDEX, ShapedType, Type, surely_differ


@check("tensor.pad", "tensor.generate")
def index_arguments(op: Op, _context: Context) -> Iterator[Diagnostic]:
    if isinstance(result := op.result.type, ShapedType) and op.regions:
        yield from _compare(op.regions[0], [INDEX] * result.rank, f"one index for each dimension of {result}")


@check("scf.while")
def after_arguments(op: Op, _context: Context) -> Iterator[Diagnostic]:
    if region := op.region("after"):
        yield from _compare(region, [result.type for result in op.results], "the values that scf.condition hands on")


def _compare(region: Region, wanted: Sequence[Type], what: str) -> Iterator[Diagnostic]:
    arguments, op = region.entry.arguments, region.op
    if op.notes:
        return
    if len(arguments) != len(wanted):
        message = f"this region of {op.name} takes {what}: {count(len(wanted), 'argument')}, not {len(arguments)}"
        yield RULE.at(op.location, message)
        return
    for argument, type_ in zip(arguments, wanted, strict=True):
        if surely_differ(argument.type, type_):
            yield RULE.at(argument.location, f"{argument.name} must be {type_}, since the region takes {what}")


@check("affine.load", "affine.store", "affine.vector_load", "affine.vector_store")
def affine_subscripts(op: Op, _context: Context) -> Iterator[Diagnostic]:
    for use in op.groups["indices"]:
        if use.value.block is not None and use.value.op.name.startswith("scf."):
            yield RULE.at(
                use.location,
                f"{use.name} changes in an {use.value.op.name}, so it cannot be a subscript of {op.name}",
                related=[Related(use.value.location, "defined here")],
                help="use an affine.for, or the op of the memref or vector dialect",
            )
