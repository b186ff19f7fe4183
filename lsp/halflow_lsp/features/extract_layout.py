"""Moves an inline pipeline layout into an alias, and uses the alias wherever the same layout is spelled out."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

from lsprotocol import types

from halflow_compiler.diagnostics import Edit
from halflow_compiler.model.layouts import layout_of, read_layout
from halflow_lsp.documents.names import op_at
from halflow_lsp.documents.open_file import OpenFile
from halflow_lsp.server.core import Server
from halflow_parser.ir.tree import ALIAS, Document, Location, Op, Span


def register(server: Server) -> None:
    server.hooks.code_actions.append(_extract)


def _extract(file: OpenFile, span: Span) -> Iterator[types.CodeAction]:
    document = file.document_at(span.start)
    op = op_at(document, span.start)
    if not _has_inline_layout(op) or (op.regions and span.start > op.start + op.regions[0].start):
        return
    layout = layout_of(op)
    users = [user for user in document.walk() if _has_inline_layout(user) and layout_of(user) == layout]
    first = next(outer for outer in (users[0], *users[0].ancestors()) if outer.parent is document)
    earlier = [alias for alias in document.aliases.values() if alias.offset < first.offset]
    alias = next((alias for alias in earlier if read_layout(alias.attributes.get("value")) == layout), None)
    name = (alias and alias.symbol) or _free_name(document)
    edits = [Edit(user.attribute_location("layout"), name) for user in users]
    if alias is None:
        edits.insert(0, _definition(file, first, f"{name} = {_spelling(users[0])}"))
    title = f"Use {name} for this layout" if alias else f"Extract this layout into {name}"
    everywhere = f" ({len(users)} places)" if len(users) > 1 else ""
    yield types.CodeAction(title + everywhere, types.CodeActionKind.RefactorExtract, edit=file.workspace_edit(edits))


def _has_inline_layout(op: Op) -> bool:
    is_written = "layout" in op.attribute_spans and op.name != ALIAS and layout_of(op) is not None
    return is_written and "<" in op.attribute_location("layout").text


def _free_name(document: Document) -> str:
    names = (f"#layout{number or ''}" for number in itertools.count())
    return next(name for name in names if name not in document.aliases)


def _spelling(op: Op) -> str:
    """The layout as it is written, with its name if that was stripped, and moved to the margin."""
    first, *rest = op.attribute_location("layout").text.replace("\r\n", "\n").split("\n")
    indent = min((len(line) - len(line.lstrip()) for line in rest if line.strip()), default=0)
    return "\n".join(
        [f"#hal.pipeline.layout{first}" if first.startswith("<") else first, *(line[indent:] for line in rest)]
    )


def _definition(file: OpenFile, before: Op, text: str) -> Edit:
    """Above the op, and above the comment that belongs to the op."""
    lines, start = file.lines, before.start
    line = lines.line_of(start)
    if not file.text[lines.line_start(line) : start].strip():
        while line > 0 and _is_remark(lines.line_text(line - 1).lstrip()):
            line -= 1
        start = lines.line_start(line)
    return Edit(Location(before, start - before.start, start - before.start), f"{text}\n")


def _is_remark(line: str) -> bool:
    return line.startswith("//") and not line.startswith("// -----")
