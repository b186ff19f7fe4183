"""An interface op whose layout is not that of its export."""

from __future__ import annotations

from collections.abc import Iterator

from halflow_compiler.checks.kernel_faults import is_past, rival_layout
from halflow_compiler.checks.layout_notes import describe
from halflow_compiler.checks.sites import export_check
from halflow_compiler.diagnostics import Diagnostic, Edit, Fix, Related, Severity, rule
from halflow_compiler.model.executables import Export, Kind, exports_running
from halflow_compiler.model.interface import CONSTANT_LOAD, interface_of, interface_ops_in, slot_of
from halflow_compiler.model.layouts import PipelineLayout, layout_of
from halflow_parser.ir.tree import Op

DIFFERS_FROM_EXPORT = rule(
    "layout/differs-from-export",
    Severity.ERROR,
    "A subspan or constant load, in the entry function or in one that it calls, has another layout than its export. "
    "IREE checks each op only against the layout written on it, but fills the tables by the export's, so the kernel "
    "can read past them. It is a warning while every slot in use exists in both. In a function with no executable, "
    "the ops are compared with each other. Give the layout an alias and use that everywhere.",
)


@export_check
def differs_from_export(export: Export) -> Iterator[Diagnostic]:
    if (layout := export.layout) is None:
        return
    ops = interface_ops_in(export.op) if export.kind is Kind.BARE else interface_of(export).ops
    strays: dict[PipelineLayout, list[Op]] = {}
    for op in ops:
        if (own := layout_of(op)) and own != layout and not _is_shared_safely(op, layout):
            strays.setdefault(own, []).append(op)
    for own, group in strays.items():
        if export.kind is not Kind.BARE and own == rival_layout(export):
            yield _blame_export(export, layout, own, group)
        else:
            model = next(op for op in (export.op, *ops) if layout_of(op) == layout)
            yield _blame_ops(export, model, layout, own, group)


def _is_shared_safely(op: Op, layout: PipelineLayout) -> bool:
    """A helper of two exports can name only one of their layouts."""
    return not is_past(op, layout) and any(other.layout == layout_of(op) for other in exports_running(op))


def _blame_ops(export: Export, model: Op, layout: PipelineLayout, own: PipelineLayout, group: list[Op]) -> Diagnostic:
    past = next((op for op in group if is_past(op, layout)), None)
    first = past or group[0]
    owner = f"the rest of {export.label}" if export.kind is Kind.BARE else export.label
    wanted = model.attribute_location("layout")
    others = (Related(op.attribute_location("layout"), "also used here") for op in group if op is not first)
    edits = tuple(Edit(op.attribute_location("layout"), _spelled_for(op, model)) for op in group)
    return DIFFERS_FROM_EXPORT.at(
        first.attribute_location("layout"),
        f"this layout is not that of {owner}: {_difference(own, layout, owner)}",
        related=[Related(wanted, f"the layout of {owner}"), *others],
        help=f"{_slot(past)} lies past what a dispatch binds" if past else f"use the layout of {owner} here",
        fixes=[] if past else [Fix(f"Use the layout of {owner}", edits)],
        severity=None if past and export.kind is not Kind.BARE else Severity.WARNING,
    )


def _blame_export(export: Export, layout: PipelineLayout, own: PipelineLayout, group: list[Op]) -> Diagnostic:
    past = next((op for op in group if is_past(op, layout)), None)
    where = export.op.attribute_location("layout")
    return DIFFERS_FROM_EXPORT.at(
        where,
        f"the layout of {export.label} is not the one that its kernel uses: {_difference(layout, own, 'the kernel')}",
        related=[Related((past or group[0]).attribute_location("layout"), "the kernel's layout")],
        help=f"{_slot(past)} lies past what a dispatch binds" if past else "use one layout for both",
        fixes=[Fix("Use the kernel's layout", (Edit(where, _spelled_for(export.op, group[0])),))],
        severity=None if past else Severity.WARNING,
    )


def _slot(op: Op) -> str:
    return f"{'constant' if op.name == CONSTANT_LOAD else 'binding'} {slot_of(op, None)}"


def _spelled_for(op: Op, model: Op) -> str:
    text = model.attribute_location("layout").text
    return f"#hal.pipeline.layout{text}" if op.is_generic and text.startswith("<") else text


def _difference(this: PipelineLayout, that: PipelineLayout, owner: str) -> str:
    if (this.constants, len(this.bindings)) != (that.constants, len(that.bindings)):
        return f"it has {describe(this)}, and {owner} has {describe(that)}"
    for slot, (own, other) in enumerate(zip(this.bindings, that.bindings, strict=True)):
        if own != other:
            words = ("|".join(binding.flags) or "writable" for binding in (own, other))
            if own.flags == other.flags:
                words = (binding.descriptor_type for binding in (own, other))
            return f"binding {slot} is {next(words)} here, and {next(words)} in {owner}"
    return "their flags differ"
