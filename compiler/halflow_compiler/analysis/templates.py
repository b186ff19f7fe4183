"""Checks what can be checked of a template: a file with Jinja's `{{value}}` or `{% statement %}` in its code.

Each placeholder gets a stand-in of its own length, so that places in the result are places in the file.
"""

from __future__ import annotations

import bisect
import re
from collections.abc import Iterator

from halflow_compiler.diagnostics import Diagnostic, Severity, rule
from halflow_parser.incremental.source import SourceFile
from halflow_parser.ir.tree import ALIAS, Location, Op, Span

TEMPLATE = rule(
    "syntax/template",
    Severity.INFORMATION,
    "The file has Jinja's `{{...}}` or `{% ... %}` outside its comments and strings, so it is not MLIR until it is "
    "filled in. halflow checks the ops that hold no placeholder, the first branch of each `if`, and one pass of each "
    "`for`. It does not ask IREE, and cannot run the file.",
)

_OPENERS = ("{{", "{% ", "{%-")
_PLACEHOLDER = re.compile(r"\{\{-?[ \t]*[\w(\"'][^\n\r]*?\}\}|\{%[- ][-\s]*(?P<statement>\w+)[^%]*(?:%(?!\})[^%]*)*%\}")
_COMMENT = re.compile(r"\{#(?s:.*?)#\}")
_CODE = re.compile(r'(?:[^"/]++|/(?!/)|"(?:[^"\\]++|\\.)*+")*+')
_NAME_SO_FAR = re.compile(r"(?:[%@^#!][\w$.-]*|[A-Za-z_][\w$]*\.[\w$.]*)\Z")
_ARGUMENT_TYPE = re.compile(r"[^%)]{0,1000}")
_CLOSED_BY = {"if": "endif", "for": "endfor", "macro": "endmacro"}


def placeholders_in(file: SourceFile) -> list[re.Match[str]]:
    text, lines = file.text, file.lines
    found: list[re.Match[str]] = []
    for start in sorted(start for opener in _OPENERS for start in file.offsets_of(opener)):
        is_new = not found or start >= found[-1].end()
        is_code = is_new and _CODE.fullmatch(text, lines.line_start(lines.line_of(start)), start)
        if is_code and (placeholder := _PLACEHOLDER.match(text, start)):
            found.append(placeholder)
    return found


def filled_in(text: str, placeholders: list[re.Match[str]]) -> str:
    done, hidden_from, filled = 0, None, ""
    open_blocks: list[str] = []
    for placeholder in placeholders:
        before, statement = text[done : placeholder.start()], placeholder["statement"]
        filled += before if hidden_from is None else _blank(before)
        is_blank = statement or hidden_from is not None or _stands_alone(placeholder)
        filled += _blank(placeholder[0]) if is_blank else _stand_in(placeholder, filled[-200:])
        done = placeholder.end()
        if statement in _CLOSED_BY:
            open_blocks.append(_CLOSED_BY[statement])
        if statement in ("else", "elif", "macro") and hidden_from is None and open_blocks:
            hidden_from = len(open_blocks)
        elif open_blocks and statement == open_blocks[-1]:
            hidden_from = None if hidden_from == len(open_blocks) else hidden_from
            open_blocks.pop()
    return _COMMENT.sub(lambda comment: _blank(comment[0]), filled + text[done:])


def _blank(text: str) -> str:
    return re.sub(r"[^\n\r]", " ", text)


def _stands_alone(placeholder: re.Match[str]) -> bool:
    text, (start, end) = placeholder.string, placeholder.span()
    return not text[text.rfind("\n", 0, start) + 1 : start].strip() and not text[end : text.find("\n", end)].strip()


def _stand_in(placeholder: re.Match[str], before: str) -> str:
    """Part of a name, a dynamic size, or an unknown type."""
    word = re.sub(r"\W", "_", placeholder[0], flags=re.ASCII)
    if _NAME_SO_FAR.search(before):
        return word
    return "?".ljust(len(word)) if placeholder.string.startswith("x", placeholder.end()) else f"!{word[1:]}"


def certain_reports(found: list[Diagnostic], filled: SourceFile, placeholders: list[re.Match[str]]) -> list[Diagnostic]:
    """Those that hold however the template is filled in, after one note."""
    unknown = _Unknown(filled, placeholders)
    document = filled.document_at(placeholders[0].start())
    first = Location(document, *(offset - document.offset for offset in placeholders[0].span()))
    note = TEMPLATE.at(first, "this file is a template, so the ops that hold a placeholder are not checked")
    return [note, *(report for report in found if not unknown.may_explain(report))]


class _Unknown:
    """The places whose text depends on the template's parameters: placeholders, and the aliases made from them."""

    def __init__(self, filled: SourceFile, placeholders: list[re.Match[str]]) -> None:
        values = [each for each in placeholders if not each["statement"]]
        self._starts = [each.start() for each in values]
        # Loops, includes and whole lines may define any name, and add any op.
        self._hides_ops = any(map(_stands_alone, values)) or any(
            each["statement"] in ("for", "include", "call") for each in placeholders
        )
        self._statements = [each.start() for each in placeholders if each["statement"]]
        for alias in (op for document in filled.documents for op in document.children if op.name == ALIAS):
            if self._touches(alias.extent.span):
                mentions = re.finditer(rf"{re.escape(alias.symbol or '')}(?![\w$.])", filled.text)
                self._starts = sorted([*self._starts, *(mention.start() for mention in mentions)])

    def may_explain(self, report: Diagnostic) -> bool:
        if report.code.startswith("ssa/"):
            if self._hides_ops or self._touches(report.location.span):
                return True
            if report.code == "ssa/undefined-value":
                return False
        ends = [report.location, *(note.location for note in report.related if isinstance(note.location, Location))]
        is_local = report.code.startswith(("ssa/", "type/", "legacy/"))
        spans = (span for end in ends for span in (*_text_of(end.op, is_local), *_sources_of(end.op)))
        return any(self._touches(span, any_kind=True) for span in spans)

    def _touches(self, span: Span, any_kind: bool = False) -> bool:
        lists = (self._starts, self._statements) if any_kind else (self._starts,)
        return any(bisect.bisect_left(starts, span.start) < bisect.bisect_right(starts, span.end) for starts in lists)


def _sources_of(op: Op) -> Iterator[Span]:
    """Where its operands get their types."""
    for value in op.operands():
        if value.producer:
            yield from _text_of(value.op, is_local=True)
        elif value.block and (typed := _ARGUMENT_TYPE.match(op.document.text, value.location.span.end)):
            yield Span(*typed.span())


def _text_of(op: Op, is_local: bool) -> Iterator[Span]:
    """An op's text outside its regions. For a rule that looks further, all of the function or executable around it."""
    if not is_local:
        holders = [each for each in (op, *op.ancestors()) if each.parent and each.name != "builtin.module"]
        yield (holders[-1] if holders else op).extent.span
        return
    edges = [0, *(edge for region in op.regions for edge in (region.start, region.end)), op.length]
    yield from (Location(op, start, end).span for start, end in zip(edges[::2], edges[1::2], strict=True))
    for region in op.regions:
        yield from (Location(op, block.start, block.ops[0].offset).span for block in region.blocks if block.ops)
