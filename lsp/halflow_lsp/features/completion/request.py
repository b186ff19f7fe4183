"""What a completer is asked."""

from __future__ import annotations

import re
from functools import cached_property

from lsprotocol import types

from halflow_lsp.documents.brackets import Brackets, brackets_in
from halflow_lsp.documents.names import op_at
from halflow_lsp.documents.open_file import OpenFile
from halflow_lsp.server.core import Server
from halflow_parser.ir.tree import Op, Span

DOCUMENTATION_FORMAT = "completion.completion_item.documentation_format"
_OP_NAME = re.compile(r"(?<![\w.#!@%])[a-z_]+(?:\.[a-z_]+)+")


class Request:
    def __init__(self, server: Server, file: OpenFile, end: int, match: re.Match[str]) -> None:
        self._server, self.file, self.match = server, file, match
        self.word = match["word"]  # before the cursor
        self.start, self.end = end - len(self.word), end
        # The op being typed, or the one around it if the parser has not yet taken it for an op.
        self.op = op_at(file.document_at(end), self.start)
        self.has_snippets = server.supports("text_document.completion.completion_item.snippet_support")

    @property
    def holder(self) -> Op:
        """The op in whose region the cursor is."""
        around = (op for op in (self.op, *self.op.ancestors()) if op.region_at(self.start - op.start))
        return next(around, self.op.document)

    @cached_property
    def op_before(self) -> Op | None:
        """The op in whose own text the last token before the word stands."""
        end = self.start - len(self.text_before) + len(self.text_before.rstrip())
        op = op_at(self.op.document, end - 1)
        return None if op.parent is None or op.region_at(end - op.start) else op

    @cached_property
    def brackets(self) -> list[Brackets]:
        return brackets_in(self.op_before, self.start) if self.op_before else []

    @property
    def text_before(self) -> str:
        """Some text before the word."""
        return self.match.string[: self.match.start("word")]

    @property
    def op_name(self) -> str:
        """The last op's name before the word."""
        names: list[str] = _OP_NAME.findall(self.text_before.replace(" call ", " func.call "))
        return names[-1] if names else ""

    @cached_property
    def range(self) -> types.Range:
        return self.file.range(Span(self.start, self.end))

    def item(
        self,
        label: str,
        kind: types.CompletionItemKind,
        detail: str | None = None,
        *,
        rank: int | None = None,
        snippet: str | None = None,
        documentation: str | None = None,
    ) -> types.CompletionItem:
        is_snippet = snippet is not None and self.has_snippets
        return types.CompletionItem(
            label,
            kind=kind,
            detail=detail,
            documentation=self._server.markup(documentation, DOCUMENTATION_FORMAT) if documentation else None,
            sort_text=None if rank is None else f"{rank:06}",
            insert_text_format=types.InsertTextFormat.Snippet if is_snippet else None,
            text_edit=types.TextEdit(self.range, snippet if snippet and is_snippet else label),
        )
