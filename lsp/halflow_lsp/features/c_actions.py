"""Code actions on the C side of a call: write a stub or a header, remove a `static`, and build the objects."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from lsprotocol import types
from msgspec import Struct

from halflow_compiler.abi.calls import UKERNEL, is_external
from halflow_compiler.abi.library import LinkedObject, definition_of, links_of
from halflow_compiler.abi.locating import LANGUAGES, source_name
from halflow_compiler.abi.printing import STUB_BODY, external_signatures, header_text, stub_text
from halflow_compiler.abi.shipping import Result, ship_objects
from halflow_compiler.abi.signature import CSignature, Linkage
from halflow_compiler.abi.sources import WrittenFunction, written_function
from halflow_compiler.diagnostics import Diagnostic
from halflow_compiler.model.functions import CALLS, callee_of
from halflow_lsp.documents.names import op_at
from halflow_lsp.documents.open_file import OpenFile
from halflow_lsp.features.shared import OPEN_FILE
from halflow_lsp.presentation.diagnostics import to_lsp
from halflow_lsp.server.core import RequestError, Server, read_arguments
from halflow_parser.ir.tree import Op, Span
from halflow_runner.discovery.iree_commands import iree_commands

BUILD = "halflow.build"
_START = types.Position(0, 0)
_END = types.Position(1 << 30, 0)  # editors clamp it; the C file may have unsaved lines that we do not know of
_HEADER_MARK = "Written by `halflow header`"


class _BuildArguments(Struct):
    uri: str


def register(server: Server) -> None:
    async def build(sent: Any) -> object:
        file = await server.file(read_arguments(sent, _BuildArguments).uri)
        if file.path is None or not file.settings.is_trusted:
            raise RequestError("Only a saved file in a trusted workspace can be built.")
        path = file.path
        lines, commands = await file.read(lambda: _build(file, path))
        server.log("\n".join([*lines, *commands]))
        server.tell(
            " ".join([f"{line}." for line in lines] + [f"In {path.parent}: {' && '.join(commands)}"] * bool(commands)),
            types.MessageType.Info if commands else types.MessageType.Error,
        )
        return {"objects": lines, "commands": commands}

    def edits(file: OpenFile, span: Span) -> Iterator[types.CodeAction]:
        if file.path and server.supports("workspace.workspace_edit.resource_operations"):
            yield from _edits(file, file.path, span)

    server.add_command(BUILD, build)
    server.hooks.code_actions += [edits, _build_fixes]
    server.hooks.source_actions.append(_build_anywhere)


def _build(file: OpenFile, path: Path) -> tuple[list[str], list[str]]:
    """What became of each object, and IREE's commands if all are there."""
    source = file.analysis.file
    shipped = ship_objects(source.documents, path, file.settings, None)
    lines = [each.describe(path.parent).replace(each.result, each.result.capitalize(), 1) for each in shipped]
    if any(each.result is Result.FAILED for each in shipped):
        return lines, []
    return lines, iree_commands(source, path, file.settings, shipped, path.with_suffix(".vmfb"), path.parent)


def _on_lines(file: OpenFile, span: Span, code: str) -> list[Diagnostic]:
    lines = file.lines
    first, last = lines.line_start(lines.line_of(span.start)), lines.line_end(lines.line_of(span.end))
    return [each for each in file.diagnostics or () if each.code == code and first <= each.location.span.start <= last]


def _build_fixes(file: OpenFile, span: Span) -> Iterator[types.CodeAction]:
    if file.settings.is_trusted and (reports := _on_lines(file, span, "abi/object-not-built")):
        yield _build_action(file, types.CodeActionKind.QuickFix, [to_lsp(file, each) for each in reports])


def _build_anywhere(file: OpenFile, span: Span) -> Iterator[types.CodeAction]:
    op = op_at(file.document_at(span.start), span.start)
    can_build = file.path and file.settings.is_trusted and not _on_lines(file, span, "abi/object-not-built")
    if can_build and any(linked.whereabouts.c_source for linked in _objects_around(file, op)):
        yield _build_action(file, types.CodeActionKind.Source, None)


def _build_action(
    file: OpenFile, kind: types.CodeActionKind, reports: list[types.Diagnostic] | None
) -> types.CodeAction:
    title = "Build the objects for iree-compile"
    return types.CodeAction(title, kind, reports, command=types.Command(title, BUILD, arguments=[{"uri": file.uri}]))


def _edits(file: OpenFile, path: Path, span: Span) -> Iterator[types.CodeAction]:
    for report in _on_lines(file, span, "abi/object-missing"):
        yield from _stubs_for_missing_object(file, path, report, op_at(file.document_at(span.start), span.start))
    op: Op | None = op_at(file.document_at(span.start), span.start)
    if op is not None and op.name in CALLS:
        op = callee_of(op)
    if op is None or not (is_external(op) or op.name == UKERNEL):
        return
    for signature in _complete_signatures(op):
        if definition_of(op, path, file.settings) is None:
            yield from _definition(file, path, signature)
        yield from _header(path, op)


def _complete_signatures(root: Op) -> list[CSignature]:
    return [signature for signature in external_signatures(root) if signature.is_complete]


def _objects_around(file: OpenFile, op: Op) -> list[LinkedObject]:
    return [linked for link in links_of(op, file.path, file.settings) if link.is_cpu for linked in link.objects]


def _stubs_for_missing_object(file: OpenFile, path: Path, report: Diagnostic, op: Op) -> Iterator[types.CodeAction]:
    """The report may stand in an alias, so every executable that lists the object counts."""
    written = report.location.text
    undefined = [
        signature
        for signature in _complete_signatures(op.document)
        if signature.linkage is not Linkage.RUNTIME
        and any(
            each.reference.path == written and not each.whereabouts.source
            for each in _objects_around(file, signature.op)
        )
        and definition_of(signature.op, path, file.settings) is None
    ]
    if undefined and written.endswith(".o"):
        action = _stub(undefined, _new_source(file, path, written))
        action.kind, action.diagnostics = types.CodeActionKind.QuickFix, [to_lsp(file, report)]
        yield action


def _new_source(file: OpenFile, path: Path, written: str) -> Path:
    """Where a source is found and built for an object."""
    return dict(file.settings.object_sources).get(written) or path.with_name(source_name(written))


def _definition(file: OpenFile, path: Path, signature: CSignature) -> Iterator[types.CodeAction]:
    objects = _objects_around(file, signature.op)
    sources = [source for linked in objects if (source := linked.whereabouts.c_source)]
    # A source that does not compile, or that hides the function, may still define it.
    if written := next(filter(None, (each.whereabouts.written_function(signature.symbol) for each in objects)), None):
        yield from _unhide(written)
        return
    names = [linked.reference.path for linked in objects if linked.reference.path.endswith(".o")]
    source = sources[0] if sources else _new_source(file, path, names[0] if names else f"{path.stem}.o")
    if written_function(source, signature.symbol) is None:
        yield _stub([signature], source)


def _unhide(written: WrittenFunction) -> Iterator[types.CodeAction]:
    place = written.hiding_word
    line = (_text_of(place.path) or "").split("\n")[place.line - 1 :][:1] if place else []
    # Before any other character, a column is the same in every encoding.
    if place and line and line[0].isascii() and line[0][place.column - 1 :].startswith(written.word):
        rest = line[0][place.column - 1 :].removeprefix(written.word)
        start, end = (
            types.Position(place.line - 1, n) for n in (place.column - 1, len(line[0]) - len(rest.lstrip(" \t")))
        )
        action = _write(
            f"Remove `{written.word}` in {place.path.name}", place.path, types.Range(start, end), "", place.line - 1
        )
        action.kind = types.CodeActionKind.QuickFix
        yield action


def _stub(signatures: list[CSignature], source: Path) -> types.CodeAction:
    existing = _text_of(source) or ""
    text = "\n" * bool(existing) + stub_text(signatures, existing, is_cxx=LANGUAGES.get(source.suffix) == "c++")
    place, symbols = _END if existing else _START, list(dict.fromkeys(each.symbol for each in signatures))
    what = f"a C stub for {symbols[0]}" if len(symbols) == 1 else f"C stubs for {len(symbols)} functions"
    line = existing.count("\n") + text.partition(STUB_BODY)[0].count("\n")
    return _write(f"Write {what} in {source.name}", source, types.Range(place, place), text, line)


def _header(path: Path, op: Op) -> Iterator[types.CodeAction]:
    header = path.with_suffix(".h")
    existing = _text_of(header)
    if existing and _HEADER_MARK not in existing.partition("\n")[0]:
        return  # the user's own
    text = header_text(_complete_signatures(op.document), path.name)
    if text != existing:
        title = f"{'Update' if existing else 'Write'} the C header {header.name}"
        yield _write(title, header, types.Range(_START, _END if existing else _START), text, 0)


def _text_of(path: Path) -> str | None:
    try:
        return path.read_text(errors="replace") if path.is_file() else None
    except OSError:
        return None


def _write(title: str, path: Path, place: types.Range, text: str, line_to_show: int) -> types.CodeAction:
    uri = path.as_uri()
    create = types.CreateFile(uri, options=types.CreateFileOptions(ignore_if_exists=True))
    edit = types.TextDocumentEdit(types.OptionalVersionedTextDocumentIdentifier(uri), [types.TextEdit(place, text)])
    return types.CodeAction(
        title,
        types.CodeActionKind.Refactor,
        edit=types.WorkspaceEdit(document_changes=[create, edit]),
        command=types.Command(f"Open {path.name}", OPEN_FILE, arguments=[{"uri": uri, "line": line_to_show}]),
    )
