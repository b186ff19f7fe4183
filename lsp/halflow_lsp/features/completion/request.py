"""What a completer is asked."""

from __future__ import annotations

import re
from functools import cached_property

from lsprotocol import types

from halflow_lsp.documents.open_file import OpenFile
from halflow_lsp.presentation import markdown
from halflow_parser.ir.tree import Op, Span

_OP_NAME = re.compile(r"(?<![\w.#!@%])[a-z_]+(?:\.[a-z_]+)+")


class Request:
    def __init__(self, file: OpenFile, op: Op, start: int, end: int, match: re.Match[str], has_snippets: bool) -> None:
        self.file = file
        self.op = op  # the op being typed, or the one around it if the parser has not yet taken it for an op
        self.start, self.end = start, end  # of the word before the cursor
        self.match = match
        self.has_snippets = has_snippets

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
            documentation=markdown.content(documentation) if documentation else None,
            sort_text=None if rank is None else f"{rank:06}",
            insert_text_format=types.InsertTextFormat.Snippet if is_snippet else None,
            text_edit=types.TextEdit(self.range, snippet if snippet and is_snippet else label),
        )
