"""Hover on a symbol or an alias."""

from __future__ import annotations

from halflow_compiler.model.dispatches import Dispatch
from halflow_compiler.model.executables import (
    EXECUTABLES,
    VARIANT,
    Export,
    Kind,
    executable_of,
    export_of,
    exports_running,
    variant_around,
)
from halflow_compiler.model.folding import fold
from halflow_lsp.documents.names import NameKind
from halflow_lsp.documents.open_file import OpenFile
from halflow_lsp.features.hover.external import describe_external
from halflow_lsp.features.hover.formula import formula
from halflow_lsp.features.hover.gpu_kernel import describe_gpu_kernel
from halflow_lsp.features.hover.place import Explanation, Place
from halflow_lsp.features.hover.targets import describe_target
from halflow_lsp.presentation.descriptions import excerpt, spell_sizes, summarize_layout, title_of
from halflow_lsp.presentation.markdown import code, code_block, paragraphs, table
from halflow_lsp.presentation.slot_table import SlotTable
from halflow_parser.ir.tree import Op

_MOST_LISTED = 20


def explain_symbol(place: Place) -> Explanation:
    name = place.name
    if name is None or name.kind is not NameKind.SYMBOL or not isinstance(op := name.target, Op):
        return None
    if export := export_of(op) or next((export for export in exports_running(op) if export.function is op), None):
        return name.span, describe_export(place.file, export)
    return name.span, paragraphs(describe_external(place.file, op), code_block(excerpt(op)), _describe_holder(op))


def explain_export_attribute(place: Place) -> Explanation:
    """The ordinal of an export, or the name in `hal.dispatch.extern "name"`."""
    written, export = place.attribute(), export_of(place.op)
    if written is None or export is None or written[0] not in ("ordinal", "export_name"):
        return None
    return written[2], describe_export(place.file, export)


def explain_alias(place: Place) -> Explanation:
    return (place.name.span, code_block(excerpt(place.alias))) if place.name and place.alias else None


def describe_export(file: OpenFile, export: Export) -> str:
    slots = SlotTable(file, export, export.layout)
    facts = [
        export.layout and f"Layout: {summarize_layout(export.layout)}",
        _grid(export),
        *(_grid_of_dispatch(file, export, dispatch) for dispatch in slots.dispatches[:3]),
        export.workgroup_size and f"Workgroup size: {spell_sizes(export.workgroup_size)}",
        export.subgroup_size and f"Subgroup size: {export.subgroup_size}",
        None if slots.dispatches or not export.path else "Nothing in this file dispatches it",
    ]
    ordinal = f", ordinal {export.position}" if export.path and export.kind.has_layout else ""
    if ordinal and export.ordinal not in (None, export.position):
        ordinal += f" by its position, **not the written {export.ordinal}**"
    return paragraphs(
        f"**{'Export' if export.path else 'Kernel'}** {code(title_of(export))}{ordinal}",
        describe_gpu_kernel(file, export),
        "\n".join(f"- {fact}" for fact in facts if fact),
        None if export.kind is Kind.REGION else slots.render(),  # a region captures what it needs
    )


def _grid(export: Export) -> str | None:
    last = export.count_region.blocks[-1].last_op if export.count_region else None
    if last is None or not last.understood or not (counts := last.operands()):
        return None
    if (producer := counts[0].producer) and "workgroup_count_from" in producer.name:
        return f"Grid: chosen by the compiler ({code(producer.name)})"
    workload = ", ".join(value.name for value in export.workload or ())
    grid = code(f"({', '.join(map(formula, counts))})")
    return f"Grid: {grid} for the workload {code(f'[{workload}]')}" if workload else f"Grid: {grid}"


def _grid_of_dispatch(file: OpenFile, export: Export, dispatch: Dispatch) -> str | None:
    """The grid in numbers, where the dispatch's workload is constant."""
    if dispatch.has_grid:
        counts = [fold(value) for axis in "xyz" for value in dispatch.op.operands(axis)]
    else:
        counts = _counts(export, dispatch)
    if not counts or None in counts:
        return None
    return f"Line {file.line_number(dispatch.op.location)} runs {spell_sizes(counts)} workgroups"


def _counts(export: Export, dispatch: Dispatch) -> list[int | None]:
    if not export.workload or not export.count_region or not (last := export.count_region.blocks[-1].last_op):
        return []
    pairs = zip(export.workload, dispatch.workload, strict=False)
    known = {argument: number for argument, use in pairs if (number := fold(use.value)) is not None}
    return [fold(value, known) for value in last.operands()]


def _describe_holder(op: Op) -> str | None:
    if op.name == VARIANT and (variant := variant_around(op)):
        target = describe_target(variant.target) if variant.target else None
        return paragraphs(_list_exports(list(variant.exports)), target)
    return _list_exports(executable_of(op).exports) if op.name in EXECUTABLES else None


def _list_exports(exports: list[Export]) -> str | None:
    rows = [
        (code(title_of(export)), summarize_layout(export.layout) if export.layout else "from its arguments")
        for export in exports[:_MOST_LISTED]
    ]
    return table(["Export", "Layout"], rows) if rows else None
