"""The fixes that diagnostics carry, as code actions."""

from __future__ import annotations

from collections.abc import Iterator

from lsprotocol import types

from halflow_lsp.diagnostics import to_lsp
from halflow_lsp.open_file import OpenFile
from halflow_lsp.server import Server
from halflow_parser.ir import Span


def register(server: Server) -> None:
    server.hooks.code_actions.append(_quick_fixes)


def _quick_fixes(file: OpenFile, span: Span) -> Iterator[types.CodeAction]:
    """Those on the selected lines, as terminal editors ask with the cursor wherever it is on the line."""
    lines = file.lines
    first, last = lines.line_start(lines.line_of(span.start)), lines.line_end(lines.line_of(span.end))
    offered = set()
    for diagnostic in file.diagnostics or ():
        start, end = diagnostic.location.span
        for fix in diagnostic.fixes if start <= last and end >= first else ():
            if fix not in offered:
                offered.add(fix)
                yield types.CodeAction(
                    fix.title,
                    types.CodeActionKind.QuickFix,
                    diagnostics=[to_lsp(file, diagnostic)],
                    is_preferred=fix.keeps_meaning or len(diagnostic.fixes) == 1,
                    edit=file.workspace_edit(fix.edits),
                )
