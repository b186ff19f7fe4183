"""Which variant's kernel a dispatch runs on this machine."""

from __future__ import annotations

from msgspec import Struct

from halflow_compiler.model.dispatches import Dispatch, dispatches_of
from halflow_compiler.model.executables import Export, Kind, executable_around
from halflow_parser.ir.attributes import SymbolRef
from halflow_parser.ir.tree import Region


class Choice(Struct, frozen=True):
    kernel: Export
    counter: Export  # whose count region gives the grid
    conditions: list[Region]


def choices_of(dispatch: Dispatch) -> list[Choice]:
    """The kernels that IREE might run on x86-64, in its order. If there is none, one that is meant for elsewhere."""
    first = dispatch.exports[0]
    if dispatch.has_grid:  # the host has made the choice
        return [Choice(first, first, [])]
    executable = executable_around(first.op) if first.kind is Kind.HAL else None
    if executable is None:
        return _with_fallbacks(first, first, [])
    choices = []
    for variant in executable.x86_64_variants:
        listed = next((export for export in dispatch.exports if export in variant.exports), None)
        kernel = listed or variant.export(first.name)
        # IREE drops a variant that no dispatch names.
        if kernel is not None and (listed or any(map(dispatches_of, variant.exports))):
            choices += _with_fallbacks(kernel, listed or first, variant.condition.regions if variant.condition else [])
            if variant.condition is None:
                break
    portable = next((export for export in dispatch.exports if export.body), first)
    return choices or [Choice(portable, portable, [])]


def _with_fallbacks(kernel: Export, counter: Export, conditions: list[Region]) -> list[Choice]:
    choices: list[Choice] = []
    while (condition := kernel.op.region("condition")) is not None and condition.ops:
        choices.append(Choice(kernel, counter, [*conditions, condition]))
        name, variant = kernel.op.attributes.get("condition_fallback"), kernel.variant
        fallback = variant.export(name.path[-1]) if variant and isinstance(name, SymbolRef) else None
        if fallback is None or any(choice.kernel is fallback for choice in choices):
            return choices
        kernel = counter = fallback
    return [*choices, Choice(kernel, counter, conditions)]
