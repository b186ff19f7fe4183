"""Results that no buffer of the dispatch can hold."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from halflow_compiler.checks.registry import Context, check
from halflow_compiler.diagnostics import Diagnostic, Related, Severity, rule
from halflow_compiler.model.dispatches import Dispatch, Result, dispatch_of, type_of
from halflow_compiler.model.executables import Kind
from halflow_compiler.model.footprints import bytes_of
from halflow_parser.ir.tree import Op, Use
from halflow_parser.ir.types import bit_width

SCALAR_RESULT = rule(
    "dispatch/scalar-result",
    Severity.ERROR,
    "A kernel gives results only by writing bindings, so each result of a dispatch is a tensor, and can be tied only "
    "to a tensor. Return a `tensor<f32>` and read it on the host with `tensor.extract`.",
)
TIED_RESULT = rule(
    "dispatch/tied-result",
    Severity.ERROR,
    "A tied result is the buffer of one of the dispatch's tensor operands. It may give it another shape with `as`, but "
    "not another size: a larger result reads past the buffer, with no message from IREE.",
)


@check("flow.dispatch", Kind.WORKGROUPS, Kind.EXTERN)
def results(op: Op, _: Context) -> Iterator[Diagnostic]:
    if (dispatch := dispatch_of(op)) is None:
        return
    for result in dispatch.results:
        value = result.value
        if bit_width(result.type) is not None:
            message = f"the result {value.name} is {result.type}, but a dispatch returns only tensors"
            yield SCALAR_RESULT.at(value.location, message, help=f"return a tensor<{result.type}>")
        elif result.tied_to:
            yield from _tie(dispatch, result, result.tied_to)


def _tie(dispatch: Dispatch, result: Result, operand: Use) -> Iterator[Diagnostic]:
    value = result.value
    related = [Related(operand.location, f"{operand.name} is passed here")]
    if result.slot is None:
        if bit_width(type_of(operand)) is not None:
            message = (
                f"the result {value.name} is tied to {operand.name}, which is {type_of(operand)} and has no buffer"
            )
            yield TIED_RESULT.at(value.location, message, related=related, help="tie it to a tensor operand")
        return
    binding = dispatch.bindings[result.slot]
    # Both sides may have the same unknown sizes, which then cancel out.
    is_alike = Counter(result.dynamic_dims) == Counter(binding.dynamic_dims)
    known = dict.fromkeys(result.dynamic_dims if is_alike else (), 1)
    wanted, held = (
        bytes_of(result.type, result.dynamic_dims, known),
        bytes_of(binding.type, binding.dynamic_dims, known),
    )
    if wanted and held and wanted != held:
        sizes = f"has {wanted} bytes, but is tied to {operand.name}, which has {held}"
        ratio = f"is {wanted / held:g} times as large as {operand.name}, to which it is tied"
        yield TIED_RESULT.at(
            value.location,
            f"the result {value.name} {ratio if known else sizes}",
            related=related,
            help="give both one size, or untie the result so that it gets a buffer of its own",
            severity=None if wanted > held else Severity.WARNING,
        )
