"""Hover on an op's name."""

from __future__ import annotations

from halflow_compiler.model.dispatches import dispatch_of
from halflow_compiler.model.executables import export_of
from halflow_lsp.features.hover.external import describe_external
from halflow_lsp.features.hover.layouts import describe_slot_op
from halflow_lsp.features.hover.place import Explanation, Place
from halflow_lsp.features.hover.symbols import describe_export
from halflow_lsp.presentation.descriptions import document_op
from halflow_lsp.presentation.markdown import paragraphs


def explain_op(place: Place) -> Explanation:
    op, file = place.op, place.file
    span = op.location.span
    if op.definition is None or not span.start <= place.offset < span.end:
        return None
    dispatch = dispatch_of(op)
    export = next(iter(dispatch.exports), None) if dispatch else export_of(op)
    details = describe_export(file, export) if export else describe_slot_op(file, op) or describe_external(file, op)
    return span, paragraphs(document_op(op.definition), details and "---", details)
