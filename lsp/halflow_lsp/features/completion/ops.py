"""Completes op names, with the rest of the op as a snippet, and whole dispatches."""

from __future__ import annotations

from collections.abc import Iterator

from lsprotocol.types import CompletionItem
from lsprotocol.types import CompletionItemKind as Kind

from halflow_compiler.model.executables import EXECUTABLES, MODULE
from halflow_lsp.features.completion.request import Request
from halflow_lsp.features.completion.snippets import DISPATCH_TEMPLATES
from halflow_parser.ir.tree import DOCUMENT
from halflow_parser.ops.definitions import all_definitions, find_definition
from halflow_parser.syntax.snippets import snippet_of


def op_names(request: Request) -> Iterator[CompletionItem]:
    file = request.file
    # The rest of an op that is already written is kept.
    is_new = not file.text[request.end : file.lines.line_end(file.lines.line_of(request.end))].strip(" \t}")
    if request.text_before.rstrip().endswith((",", "(", "[", ":", ">{")):
        return  # an op goes on over this line
    for definition in all_definitions():
        if request.match["results"] is None or definition.signature.results:
            snippet = definition.name + snippet_of(definition) if is_new else None
            yield request.item(definition.name, Kind.Keyword, definition.summary, snippet=snippet)
    if is_new and request.has_snippets and request.match["results"] is None and _is_in_host_module(request):
        for label, (summary, snippet) in DISPATCH_TEMPLATES.items():
            yield request.item(label, Kind.Snippet, summary, snippet=snippet)


def _is_in_host_module(request: Request) -> bool:
    op = request.op
    holder = op if op.parent is None or op.region_at(request.start - op.start) else op.parent
    return holder.name in (DOCUMENT, MODULE) and holder.enclosing(*EXECUTABLES) is None


def enum_cases(request: Request) -> Iterator[CompletionItem]:
    """For an op that starts with one, as `arith.cmpi slt` does."""
    definition = find_definition(request.match["op"])
    for attribute, cases in definition.enums.items() if definition else ():
        if definition and f"${attribute}" in (definition.format or "").split()[0]:
            yield from (request.item(case, Kind.EnumMember, attribute) for case in cases.split())
