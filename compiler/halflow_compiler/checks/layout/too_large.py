"""A layout with more slots than the CPU runtime has."""

from __future__ import annotations

from collections.abc import Iterator

from halflow_compiler.checks.sites import export_check
from halflow_compiler.diagnostics import Diagnostic, Severity, rule
from halflow_compiler.model.executables import Export, targets_around
from halflow_compiler.model.layouts import layout_of

TOO_LARGE = rule(
    "layout/too-large",
    Severity.ERROR,
    "On the CPU, IREE's runtime takes at most 64 push constants and 32 bindings in one dispatch. A larger layout "
    "compiles and then fails. Pass the values in a tensor, or pack tensors into one and take subspans at offsets.",
)
_MOST_CONSTANTS, _MOST_BINDINGS = 64, 32


@export_check
def too_large(export: Export) -> Iterator[Diagnostic]:
    if (layout := layout_of(export.op)) is None:
        return
    for size, most, noun, advice in (
        (layout.constants, _MOST_CONSTANTS, "push constants", "pass the values in a tensor"),
        (len(layout.bindings), _MOST_BINDINGS, "bindings", "pack several tensors into one"),
    ):
        if size > most and any(target.is_cpu for target in targets_around(export.op)):
            message = f"{export.label} has {size} {noun}, but the CPU runtime takes at most {most}"
            yield TOO_LARGE.at(export.op.attribute_location("layout"), message, help=advice)
