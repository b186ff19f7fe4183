"""Code actions that write C for a declaration: a stub to fill in, or a header to include."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from lsprotocol import types

from halflow_compiler.abi.calls import UKERNEL, is_external
from halflow_compiler.abi.library import definition_of, links_of
from halflow_compiler.abi.printing import external_signatures, header_text, stub_text
from halflow_compiler.abi.signature import CSignature
from halflow_compiler.model.functions import CALLS, callee_of
from halflow_lsp.documents.names import op_at
from halflow_lsp.documents.open_file import OpenFile
from halflow_lsp.server.core import Server
from halflow_parser.ir.tree import Op, Span

_START = types.Position(0, 0)
_END = types.Position(1 << 30, 0)  # editors clamp it; the C file may have unsaved lines that we do not know of
_HEADER_MARK = "Written by `halflow header`"


def register(server: Server) -> None:
    server.hooks.code_actions.append(
        lambda file, span: (
            _actions(file, span) if server.supports("workspace.workspace_edit.resource_operations") else ()
        )
    )


def _actions(file: OpenFile, span: Span) -> Iterator[types.CodeAction]:
    op: Op | None = op_at(file.document_at(span.start), span.start)
    if op is not None and op.name in CALLS:
        op = callee_of(op)
    if file.path is None or op is None or not (is_external(op) or op.name == UKERNEL):
        return
    for signature in _complete_signatures(op):
        yield from _stub(file, file.path, signature)
        yield from _header(file.path, op)


def _complete_signatures(root: Op) -> list[CSignature]:
    return [signature for signature in external_signatures(root) if signature.is_complete]


def _stub(file: OpenFile, path: Path, signature: CSignature) -> Iterator[types.CodeAction]:
    if definition_of(signature.op, path, file.settings) is not None:
        return
    objects = [linked for link in links_of(signature.op, path, file.settings) for linked in link.objects]
    sources = [linked.whereabouts.source for linked in objects if linked.whereabouts.source]
    # A source with the stem of a missing object is found and built for it.
    stems = [Path(linked.reference.path).stem for linked in objects if linked.reference.path.endswith(".o")]
    source = sources[0] if sources else path.with_name(f"{stems[0] if stems else path.stem}.c")
    existing = _text_of(source)
    text = ("\n" if existing else "") + stub_text([signature], existing or "")
    place = _END if existing else _START
    yield _write(f"Write a C stub for {signature.symbol} in {source.name}", source, types.Range(place, place), text)


def _header(path: Path, op: Op) -> Iterator[types.CodeAction]:
    header = path.with_suffix(".h")
    existing = _text_of(header)
    if existing and _HEADER_MARK not in existing.partition("\n")[0]:
        return  # the user's own
    text = header_text(_complete_signatures(op.document), path.name)
    if text != existing:
        title = f"{'Update' if existing else 'Write'} the C header {header.name}"
        yield _write(title, header, types.Range(_START, _END if existing else _START), text)


def _text_of(path: Path) -> str | None:
    try:
        return path.read_text(errors="replace") if path.is_file() else None
    except OSError:
        return None


def _write(title: str, path: Path, place: types.Range, text: str) -> types.CodeAction:
    uri = path.as_uri()
    create = types.CreateFile(uri, options=types.CreateFileOptions(ignore_if_exists=True))
    edit = types.TextDocumentEdit(types.OptionalVersionedTextDocumentIdentifier(uri), [types.TextEdit(place, text)])
    return types.CodeAction(
        title, types.CodeActionKind.Refactor, edit=types.WorkspaceEdit(document_changes=[create, edit])
    )
