"""Small pieces of wording that several features share."""

from __future__ import annotations

import re
from collections.abc import Iterable

from halflow_compiler.checks.wording import count
from halflow_compiler.model.executables import Export
from halflow_compiler.model.functions import signature_of
from halflow_compiler.model.layouts import PipelineLayout, read_layout
from halflow_lsp.presentation import markdown
from halflow_parser.ir.attributes import SymbolRef
from halflow_parser.ir.tree import ALIAS, Op, Value
from halflow_parser.ir.types import UNKNOWN, Type
from halflow_parser.ops.definitions import OpDefinition
from halflow_parser.syntax.snippets import snippet_of

_LONGEST_EXCERPT = 800


def summarize_layout(layout: PipelineLayout) -> str:
    return f"{count(layout.constants, 'push constant')}, {count(len(layout.bindings), 'binding')}"


def summarize(op: Op) -> str | None:
    """A few words on a symbol or an alias."""
    if layout := read_layout(op.attributes.get("value" if op.name == ALIAS else "layout")):
        return summarize_layout(layout)
    if signature := signature_of(op):
        return str(signature)
    return None if op.name == ALIAS else op.name


def document_op(definition: OpDefinition) -> str:
    form = re.sub(r"\$\{\d+[:|]([^{}|,]*)[^{}]*\}|\$\d+", r"\1", snippet_of(definition)).replace("\\", "")
    return markdown.paragraphs(markdown.code_block(definition.name + form), definition.summary)


def typed(name: str, type_: Type) -> str:
    """`%x: f32`, or as much of it as is known."""
    return ": ".join(filter(None, [name, "" if type_ == UNKNOWN else str(type_)]))


def declare(value: Value) -> str:
    return typed(value.name, value.type)


def spell_sizes(sizes: Iterable[object]) -> str:
    return " \N{MULTIPLICATION SIGN} ".join(map(str, sizes))


def title_of(export: Export) -> str:
    """`@kernels::@x86_64::@saxpy`, where it has such a path."""
    if export.path:
        return str(SymbolRef(export.path))
    return export.label if export.name else export.op.name


def excerpt(op: Op) -> str:
    """An op's text up to its first region, without its indentation, and cut if it is long."""
    start, text = op.start, op.document.text
    length = min(op.regions[0].start if op.regions else op.length, op.length)
    lines = text[start : start + min(length, _LONGEST_EXCERPT)].strip().splitlines() or [""]
    indent = min((len(line) - len(line.lstrip()) for line in lines[1:] if line.strip()), default=0)
    hanging = "" if lines[-1].lstrip().startswith(tuple(")]}>")) else "  "
    shown = [lines[0], *(hanging + line[indent:] for line in lines[1:])]
    return "\n".join(shown) + "…" * (length > _LONGEST_EXCERPT)
