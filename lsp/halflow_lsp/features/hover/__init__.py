"""Hover. The first explainer that has something to say about the place under the cursor answers."""

from __future__ import annotations

from halflow_lsp.documents.names import name_at, op_at
from halflow_lsp.documents.open_file import OpenFile
from halflow_lsp.features.hover import codegen, gpu_kernel, layouts, matrix_layouts, ops, symbols, targets, values
from halflow_lsp.features.hover.place import Place
from halflow_lsp.server.core import Server
from halflow_parser.ir.tree import Span

_EXPLAINERS = (
    matrix_layouts.explain_instruction,
    gpu_kernel.explain_object,
    layouts.explain_layout,
    targets.explain_target,
    codegen.explain_codegen,
    values.explain_value,
    symbols.explain_symbol,
    symbols.explain_alias,
    layouts.explain_ordinal,
    symbols.explain_export_attribute,
    ops.explain_op,
)


def register(server: Server) -> None:
    server.hooks.hovers.append(_hover)


def _hover(file: OpenFile, offset: int) -> tuple[Span, str] | None:
    document = file.document_at(offset)
    name = name_at(document, offset)
    place = Place(file, offset, name.op if name else op_at(document, offset), name)
    return next(filter(None, (explain(place) for explain in _EXPLAINERS)), None)
