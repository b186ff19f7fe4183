"""Definition, references and highlights."""

from __future__ import annotations

from lsprotocol import types

from halflow_compiler.abi.calls import UKERNEL, is_external
from halflow_compiler.abi.library import definition_of as c_definition_of
from halflow_compiler.model.executables import EXPORTS, executable_around, export_of, variant_around
from halflow_compiler.model.functions import FUNCTIONS
from halflow_lsp.documents.names import Name, Target, definition_of, name_at, occurrences, op_at
from halflow_lsp.documents.open_file import OpenFile
from halflow_lsp.features.source_locations import source_locations
from halflow_lsp.presentation.diagnostics import location_of
from halflow_lsp.server.core import Server
from halflow_parser.ir.tree import Op, Span


def register(server: Server) -> None:
    server.answer(
        types.TEXT_DOCUMENT_DEFINITION, lambda file, params: _source(file, params, server) or definition(file, params)
    )
    server.answer(types.TEXT_DOCUMENT_IMPLEMENTATION, implementation)
    server.answer_in_background(types.TEXT_DOCUMENT_REFERENCES, references)
    server.answer_in_background(types.TEXT_DOCUMENT_DOCUMENT_HIGHLIGHT, highlights)


def name_under(file: OpenFile, position: types.Position) -> Name | None:
    offset = file.offset(position)
    return name_at(file.document_at(offset), offset)


def _source(file: OpenFile, params: types.DefinitionParams, server: Server) -> types.Location | None:
    """What a `loc(...)` names, for the editors that follow no links."""
    offset, line = file.offset(params.position), params.position.line
    places = source_locations(file, Span(file.lines.line_start(line), file.lines.line_end(line)), server.folders)
    return next((location_of(file, place) for span, place in places if span.start <= offset <= span.end), None)


def definition(file: OpenFile, params: types.DefinitionParams) -> types.Location | None:
    """Asked again and again, it leads from a dispatch to its export, to its function, and from a call into C."""
    name = name_under(file, params.position)
    if name is None or name.is_definition:
        return implementation(file, params) or (file.location(name.span) if name else None)
    return file.location(definition_of(name.target)) if name.target else None


def implementation(
    file: OpenFile, params: types.ImplementationParams | types.DefinitionParams
) -> types.Location | None:
    """The code behind a name: an export's function, or the C function of a declaration or a ukernel."""
    name, offset = name_under(file, params.position), file.offset(params.position)
    op = name.target if name else op_at(file.document_at(offset), offset)
    if not isinstance(op, Op):
        return None
    if name and op.name in EXPORTS and (export := export_of(op)) and export.function:
        return file.location(definition_of(export.function))
    found = c_definition_of(op, file.path, file.settings) if is_external(op) or op.name == UKERNEL else None
    position = found.prototype.position if found and found.prototype else None
    return location_of(file, position) if position else None


def references(file: OpenFile, params: types.ReferenceParams) -> list[types.Location]:
    names = _mentions(file, params.position)
    return [file.location(name.span) for name in names if params.context.include_declaration or not name.is_definition]


def highlights(file: OpenFile, params: types.DocumentHighlightParams) -> list[types.DocumentHighlight]:
    kinds = types.DocumentHighlightKind
    return [
        types.DocumentHighlight(file.range(name.span), kinds.Write if name.is_definition else kinds.Read)
        for name in _mentions(file, params.position)
    ]


def _mentions(file: OpenFile, position: types.Position) -> list[Name]:
    name = name_under(file, position)
    return mentions_of(file, namesakes(name.target)) if name and name.target else []


def mentions_of(file: OpenFile, targets: list[Target]) -> list[Name]:
    found = {name.span: name for target in targets for name in file.while_current(occurrences(target))}
    return [found[span] for span in sorted(found)]


def namesakes(target: Target) -> list[Target]:
    """What must bear one name: an export in every variant, and the functions that these find by that name."""
    if not isinstance(target, Op) or target.name not in (*EXPORTS, *FUNCTIONS):
        return [target]
    variant = variant_around(target)
    export = variant.export(target.symbol or "") if variant else None
    if export is None or target not in (export.op, export.function):
        return [target]
    executable = executable_around(target)
    exports = [other for other in (executable.exports if executable else [export]) if other.name == export.name]
    functions = [other.function for other in exports if other.function and other.function_name == other.name]
    return [*(other.op for other in exports), *functions]
