"""Completes values, blocks, symbols and aliases."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import islice

from lsprotocol.types import CompletionItem
from lsprotocol.types import CompletionItemKind as Kind

from halflow_compiler.model.dispatches import DISPATCHES
from halflow_compiler.model.executables import EXECUTABLES, executable_of
from halflow_compiler.model.functions import CALLS, FUNCTIONS
from halflow_compiler.model.layouts import read_layout
from halflow_compiler.model.targets import read_target
from halflow_lsp.documents.names import resolve_symbol
from halflow_lsp.features.call_site import call_site_at
from halflow_lsp.features.completion.request import Request
from halflow_lsp.features.completion.snippets import ATTRIBUTES, TYPES
from halflow_lsp.presentation.descriptions import excerpt, summarize, title_of
from halflow_lsp.presentation.markdown import code_block
from halflow_parser.ir.symbols import is_symbol_table, nearest_table, symbols_of
from halflow_parser.ir.tree import Op
from halflow_parser.ir.types import INDEX, UNKNOWN, Type
from halflow_parser.ops.vocabulary import known_names
from halflow_parser.syntax.names import values_in_scope

_MOST_ITEMS = 2000


def values(request: Request) -> Iterator[CompletionItem]:
    """Those of the type that is wanted come first, and among them the nearest."""
    lead = request.text_before.rstrip(" \t")
    if lead.endswith(("\n", "\r")) and not lead.rstrip().endswith((",", "(", "[")):
        return  # the name of a new result
    fits = _wanted(request)
    visible = {value.name: value for value in islice(values_in_scope(request.op, request.start), _MOST_ITEMS)}
    for distance, value in enumerate(visible.values()):
        rank = distance + (0 if fits(value.type) else _MOST_ITEMS)
        yield request.item(value.name, Kind.Variable, None if value.type == UNKNOWN else str(value.type), rank=rank)


def _wanted(request: Request) -> Callable[[Type], bool]:
    if (site := call_site_at(request.file, request.start)) and site.parameter:
        return site.parameter.accepts
    start, lead = request.start - request.op.start, request.text_before
    use = next((use for use in request.op.uses if use.start == start), None)
    if use is not None and use.type != UNKNOWN:
        return lambda type_: type_ == use.type
    is_in_list = lead.rfind("[") > lead.rfind("]") or lead.rstrip().endswith(("offset(", ">{", " to", " step"))
    return lambda type_: type_ == INDEX or not is_in_list


def blocks(request: Request) -> Iterator[CompletionItem]:
    op = request.op
    region = op.region_at(request.start - op.start) or (op.block.region if op.block else None)
    for block in region.blocks[1:] if region else ():
        yield request.item(block.label, Kind.Reference, f"({', '.join(str(value.type) for value in block.arguments)})")


def symbols(request: Request) -> Iterator[CompletionItem]:
    op = request.op
    table = op if is_symbol_table(op) else nearest_table(op)
    members = [member for member in symbols_of(table).values() if member is not op]
    if request.op_name in DISPATCHES:
        yield from islice(_exports(request, members), _MOST_ITEMS)
        return
    if request.op_name.endswith((".func", "executable", ".variant", ".source", ".global")):
        return  # a new name
    written, _, _ = request.word.rpartition("::")
    if written:
        outer = resolve_symbol(op, written[1:].split("::@"))
        members = list(symbols_of(outer).values()) if outer else []
    elif request.op_name in CALLS:
        members = [member for member in members if member.name in FUNCTIONS]
    for member in members[:_MOST_ITEMS]:
        label = f"{written}::@{member.symbol}" if written else f"@{member.symbol}"
        yield request.item(label, Kind.Function if member.name in FUNCTIONS else Kind.Module, summarize(member))


def _exports(request: Request, members: list[Op]) -> Iterator[CompletionItem]:
    written = request.word.rpartition("::")[0]
    for export in (export for op in members if op.name in EXECUTABLES for export in executable_of(op).exports):
        if title_of(export).startswith(f"{written}::" if written else ""):
            yield request.item(title_of(export), Kind.Function, summarize(export.op))


def aliases(request: Request) -> Iterator[CompletionItem]:
    """Only layouts in `layout(`, and only targets in `target(`."""
    sigil, clause = request.word[:1] or "#", request.match["clause"]
    read = {"layout": read_layout, "target": read_target}.get(clause)
    for name, alias in islice(request.op.document.aliases.items(), _MOST_ITEMS):
        if name.startswith(sigil) and alias is not request.op and (not read or read(alias.attributes.get("value"))):
            yield request.item(name, Kind.Constant, summarize(alias), rank=0, documentation=code_block(excerpt(alias)))
    snippets = ATTRIBUTES if sigil == "#" else TYPES
    for name, snippet in snippets.items():
        if not clause or (name in ("#hal.pipeline.layout", "#hal.executable.target") and name.endswith(clause)):
            yield request.item(name, Kind.Struct, rank=1, snippet=name + snippet)
    if not clause:
        yield from (request.item(name, Kind.Struct, rank=2) for name in known_names(sigil) if name not in snippets)
