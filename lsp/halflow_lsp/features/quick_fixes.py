"""The fixes that diagnostics carry, as code actions."""

from __future__ import annotations

from collections.abc import Iterator

from lsprotocol import types

from halflow_compiler.analysis.fixes import apply_fixes
from halflow_compiler.diagnostics import Diagnostic, Fix
from halflow_lsp.documents.open_file import OpenFile
from halflow_lsp.presentation.diagnostics import to_lsp
from halflow_lsp.presentation.other_ends import other_ends
from halflow_lsp.server.core import Server
from halflow_parser.ir.tree import Span
from halflow_parser.text.editable import difference


def register(server: Server) -> None:
    server.hooks.code_actions.append(_quick_fixes)


def _quick_fixes(file: OpenFile, span: Span) -> Iterator[types.CodeAction]:
    """Those on the selected lines, as terminal editors ask with the cursor wherever it is on the line."""
    lines = file.lines
    first, last = lines.line_start(lines.line_of(span.start)), lines.line_end(lines.line_of(span.end))
    offered: dict[Fix, Diagnostic] = {}
    for diagnostic in file.diagnostics or ():
        ends = [diagnostic.location.span, *(end for end, _ in other_ends(file.lines, diagnostic))]
        for fix in diagnostic.fixes if any(start <= last and end >= first for start, end in ends) else ():
            offered.setdefault(fix, diagnostic)
    for fix, diagnostic in offered.items():
        yield types.CodeAction(
            fix.title,
            types.CodeActionKind.QuickFix,
            diagnostics=[to_lsp(file, diagnostic)],
            is_preferred=fix.keeps_meaning or len(diagnostic.fixes) == 1,
            edit=file.workspace_edit(fix.edits),
        )
    if any(fix.keeps_meaning for fix in offered) and not file.is_large:
        yield from _all_safe_fixes(file)


def _all_safe_fixes(file: OpenFile) -> Iterator[types.CodeAction]:
    safe = (next((fix for fix in each.fixes if fix.keeps_meaning), None) for each in file.diagnostics or ())
    text, count = apply_fixes(file.text, filter(None, safe))
    if count > 1:
        start, end, new = difference(file.text, text)
        edit = types.WorkspaceEdit({file.uri: [types.TextEdit(file.range(Span(start, end)), new)]})
        yield types.CodeAction(
            f"Apply the {count} fixes in this file that keep its meaning", types.CodeActionKind.QuickFix, edit=edit
        )
