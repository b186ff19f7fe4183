"""Formatting. It changes only the blanks at the start of lines, so comments, names and line breaks stay."""

from __future__ import annotations

import re
from collections.abc import Iterator

from lsprotocol import types

from halflow_lsp.documents.open_file import OpenFile
from halflow_lsp.server.core import Server
from halflow_parser.ir.tree import INVALID, LOG, RESOURCES, Document, Op, Span

_BLANKS = re.compile(r"[ \t]*")
_BESIDE_ITS_OP = re.compile(r"[)\]}>]|(?:case|default|else|do)\b")
_ENDS_WITH_OPENER = re.compile(r"[(\[{<][ \t]*(?://.*)?\Z")
_LINE_TAIL = 200


def register(server: Server) -> None:
    server.answer_in_background(types.TEXT_DOCUMENT_FORMATTING, format_file)
    server.answer_in_background(types.TEXT_DOCUMENT_RANGE_FORMATTING, format_range)


def format_file(file: OpenFile, params: types.DocumentFormattingParams) -> list[types.TextEdit]:
    return list(_edits(file, Span(0, len(file.text)), params.options))


def format_range(file: OpenFile, params: types.DocumentRangeFormattingParams) -> list[types.TextEdit]:
    return list(_edits(file, file.span(params.range), params.options))


def _edits(file: OpenFile, span: Span, options: types.FormattingOptions) -> Iterator[types.TextEdit]:
    lines, step = file.lines, max(options.tab_size, 1)
    wanted = range(lines.line_of(span.start), lines.line_of(max(span.end - 1, span.start)) + 1)
    indenter = _Indenter(file, step)
    for line in file.while_current(range(lines.line_of(file.document_at(span.start).start), wanted.stop)):
        blanks = indenter.blanks(line)
        if (width := indenter.reindent(line)) is not None and line in wanted:
            text = " " * width if options.insert_spaces else "\t" * (width // step) + " " * (width % step)
            if text != file.text[blanks.start : blanks.end]:
                yield types.TextEdit(file.range(blanks), text)


class _Indenter:
    """Takes the lines in order, from the start of a document. Widths are in columns."""

    def __init__(self, file: OpenFile, step: int) -> None:
        self._file, self._step = file, step
        self._widths: dict[int, int] = {}
        self._previous = 0  # the last line that is not blank

    def blanks(self, line: int) -> Span:
        start = self._file.lines.line_start(line)
        found = _BLANKS.match(self._file.text, start)
        return Span(start, found.end() if found else start)

    def reindent(self, line: int) -> int | None:
        """None leaves the line alone. Where a brace is missing, indentation is all that tells the structure."""
        offset = self.blanks(line).end
        document = self._file.document_at(offset)
        if offset == self._file.lines.line_end(line) or document.unclosed:
            return None
        width = self._width(document, line, offset)
        self._widths[line] = self._written(line) if width is None else width
        self._previous = line
        return width

    def _width(self, document: Document, line: int, offset: int) -> int | None:
        op = document.descendant_at(offset)
        if op is not None and op.name in (LOG, RESOURCES, INVALID):
            return None
        holder = op.parent if op is not None and op.start == offset else op
        if holder is None or holder is document:
            return 0
        base = self._widths[self._first_line(holder)]
        if region := holder.region_at(offset - holder.start):
            is_outdented = self._file.text[offset] == "^" or offset - holder.start == region.end - 1
            return base if is_outdented else base + self._step
        return base + self._hanging(holder, line, offset)

    def _hanging(self, op: Op, line: int, offset: int) -> int:
        """How far a further line of an op stands from its first. One that the author has indented keeps its place."""
        first, previous, text = self._first_line(op), self._previous, self._file.text
        if (written := self._written(line) - self._written(first)) > 0:
            return written
        above = self._widths[previous] - self._widths[first]
        end = self._file.lines.line_end(previous)
        has_opened = _ENDS_WITH_OPENER.search(text, max(end - _LINE_TAIL, self.blanks(previous).end), end) is not None
        if _BESIDE_ITS_OP.match(text, offset):
            is_by_hand = self._written(previous) > self._written(first)
            return 0 if is_by_hand else max(above - self._step * (not has_opened), 0)
        if has_opened:
            return above + self._step
        return above if above or text.startswith("{", offset) else 2 * self._step

    def _first_line(self, op: Op) -> int:
        return self._file.lines.line_of(op.start)

    def _written(self, line: int) -> int:
        start, end = self.blanks(line)
        return len(self._file.text[start:end].expandtabs(self._step))
