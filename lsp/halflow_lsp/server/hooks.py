"""Where features add to the answers that several of them share, and hear of what happens to files.

Each hook runs on the event loop and may read the file's IR, except those in `closed` and `exiting`.
One that raises is logged, and the others still run.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

from lsprotocol import types

from halflow_lsp.documents.open_file import AppliedEdit, OpenFile
from halflow_parser.ir.tree import Span


class Hooks:
    def __init__(self) -> None:
        self.inlay_hints: list[Callable[[OpenFile, Span], Iterable[types.InlayHint]]] = []
        self.code_actions: list[Callable[[OpenFile, Span], Iterable[types.CodeAction]]] = []
        # Left out when the editor asks on its own, as it does at each move of the cursor.
        self.source_actions: list[Callable[[OpenFile, Span], Iterable[types.CodeAction]]] = []
        # The Markdown of all hooks that answer for an offset is joined into one hover, in this order.
        self.hovers: list[Callable[[OpenFile, int], tuple[Span, str] | None]] = []
        # Published beside those of the checks. Call `Server.republish` when they change.
        self.diagnostics: list[Callable[[OpenFile], Iterable[types.Diagnostic]]] = []
        self.opened: list[Callable[[OpenFile], None]] = []
        # Each edit's offsets refer to the text that the one before left.
        self.edited: list[Callable[[OpenFile, Sequence[AppliedEdit]], None]] = []
        self.saved: list[Callable[[OpenFile], None]] = []
        self.verified: list[Callable[[OpenFile], None]] = []  # its `verifier_status` has changed
        self.closed: list[Callable[[OpenFile], None]] = []
        self.exiting: list[Callable[[], None]] = []
