"""Applies the editor's changes to a text and its IR."""

from __future__ import annotations

import logging
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from lsprotocol import types

from halflow_compiler.analysis.file import Analysis
from halflow_lsp.documents.positions import Encoding
from halflow_parser.text.editable import difference
from halflow_parser.text.lines import LineIndex

logger = logging.getLogger(__name__)

Change = types.TextDocumentContentChangeEvent

_SECONDS_TO_PARSE_A_LINE = 3e-5


class AppliedEdit(NamedTuple):
    """`start:old_end` of the text before became `start:new_end`."""

    start: int
    old_end: int
    new_end: int


class ParsedText:
    """A bug in the parser must not lose the text, or every later change would land in the wrong place."""

    analysis: Analysis
    lines: LineIndex

    def __init__(self, text: str | Analysis, path: Path | None, encoding: Encoding) -> None:
        self._path, self._encoding = path, encoding
        self.failure: Exception | None = None  # while it is set, `analysis` is that of an empty text
        if isinstance(text, str):
            self._parse(text)
        else:
            self.analysis, self.lines = text, text.file.lines

    def apply(self, changes: Sequence[Change]) -> list[AppliedEdit]:
        """One by one, for as long as that is faster than parsing the file again."""
        applied: list[AppliedEdit] = []
        for done, change in enumerate(changes, 1):
            began = time.thread_time()
            start, end, text = self._read(self.lines, change)
            self._edit(start, end, text)
            applied.append(AppliedEdit(start, end, start + len(text)))
            time_left = (time.thread_time() - began) * (len(changes) - done - 1)
            if time_left > len(self.lines) * _SECONDS_TO_PARSE_A_LINE:
                return applied + self._apply_as_one(changes[done:])
        return applied

    def _apply_as_one(self, changes: Sequence[Change]) -> list[AppliedEdit]:
        lines, applied = LineIndex(self.lines.text), []
        for change in changes:
            start, end, text = self._read(lines, change)
            lines.update(lines.text[:start] + text + lines.text[end:], start, end, start + len(text))
            applied.append(AppliedEdit(start, end, start + len(text)))
        self._edit(*difference(self.lines.text, lines.text))
        return applied

    def _read(self, lines: LineIndex, change: Change) -> tuple[int, int, str]:
        if isinstance(change, types.TextDocumentContentChangePartial):
            return (*self._encoding.span(lines, change.range), change.text)
        return difference(lines.text, change.text)

    def _edit(self, start: int, end: int, text: str) -> None:
        before = self.lines.text
        if self.failure is None:
            try:
                self.analysis.edit(start, end, text)
            except Exception:
                logger.exception("Incremental parsing failed")
            else:
                self.lines = self.analysis.file.lines
                return
        self._parse(before[:start] + text + before[end:])

    def _parse(self, text: str) -> None:
        try:
            self.analysis, self.failure = Analysis(text, self._path), None
            self.lines = self.analysis.file.lines
        except Exception as error:
            logger.exception("Parsing failed")
            self.analysis, self.failure, self.lines = Analysis("", self._path), error, LineIndex(text)
