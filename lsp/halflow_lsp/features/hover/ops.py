"""Hover on the name of an op, attribute or type."""

from __future__ import annotations

import re

from halflow_compiler.model.dispatches import dispatch_of
from halflow_compiler.model.executables import export_of
from halflow_lsp.features.hover.external import describe_external
from halflow_lsp.features.hover.layouts import describe_slot_op
from halflow_lsp.features.hover.place import Explanation, Place
from halflow_lsp.features.hover.symbols import describe_export
from halflow_lsp.presentation.descriptions import document_op
from halflow_lsp.presentation.markdown import code, code_block, paragraphs
from halflow_parser.ir.tree import Span
from halflow_parser.ops.bodies import body_of
from halflow_parser.ops.documentation import installed_description
from halflow_parser.ops.vocabulary import iree_release, known_op
from halflow_parser.syntax.attributes.bodies import cases_of, words_of

_DIALECT_NAME = re.compile(r"[#!]\w+\.[\w.]+")
_LONGEST_NAME = 100
_MOST_CASES = 40


def explain_op(place: Place) -> Explanation:
    op, file = place.op, place.file
    span = op.location.span
    if not span.start <= place.offset < span.end:
        return _explain_attribute(place)
    if op.definition is None:
        return (span, text) if (text := document_known_op(op.name)) else None
    dispatch = dispatch_of(op)
    export = next(iter(dispatch.exports), None) if dispatch else export_of(op)
    details = describe_export(file, export) if export else describe_slot_op(file, op) or describe_external(file, op)
    return span, paragraphs(document_op(op.definition), details and "---", details)


def document_known_op(name: str) -> str | None:
    """For an op that IREE has and halflow does not declare."""
    known = known_op(name)
    if known is None:
        return None
    return paragraphs(
        code_block(name),
        installed_description(name) or f"An op of IREE {iree_release()}.",
        _listed("Operands and results", [known.types] if known.types not in (None, "->") else []),
        _listed("Attributes", known.attributes.split()),
        _listed("Regions", known.regions.split()),
    )


def document_attribute(name: str) -> str | None:
    """For `#dialect.attribute` and `!dialect.type`."""
    body = body_of(name)
    if body is None:
        return None
    return paragraphs(
        code_block(name),
        f"{'An attribute' if name[0] == '#' else 'A type'} of IREE {iree_release()}.",
        _listed("Fields", list(dict.fromkeys(words_of(body)))),
        _listed("Cases", cases_of(body.pattern)),
    )


def _explain_attribute(place: Place) -> Explanation:
    start, end = max(place.offset - _LONGEST_NAME, 0), place.offset + _LONGEST_NAME
    for match in _DIALECT_NAME.finditer(place.file.text, start, end):
        if match.start() <= place.offset < match.end() and (text := document_attribute(match[0])):
            return Span(*match.span()), text
    return None


def _listed(title: str, items: list[str]) -> str | None:
    more = f" and {len(items) - _MOST_CASES} more" if len(items) > _MOST_CASES else ""
    return f"{title}: {', '.join(map(code, items[:_MOST_CASES]))}{more}" if items else None
