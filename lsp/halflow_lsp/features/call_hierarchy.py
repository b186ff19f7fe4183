"""Who calls or dispatches a function, and what it calls or dispatches. An export counts as its function."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from lsprotocol import types

from halflow_compiler.model.dispatches import dispatch_of, dispatches_of
from halflow_compiler.model.executables import EXPORTS, Export, export_of, exports_running
from halflow_compiler.model.functions import CALLS, FUNCTIONS, callee_of
from halflow_lsp.documents.names import definition_of, occurrences, op_at
from halflow_lsp.documents.open_file import OpenFile
from halflow_lsp.features.navigation import name_under
from halflow_lsp.features.outline import kind_of, label_of
from halflow_lsp.presentation.descriptions import summarize, title_of
from halflow_lsp.server.core import Server
from halflow_parser.ir.symbols import is_symbol_table
from halflow_parser.ir.tree import Op


def register(server: Server) -> None:
    server.answer(types.TEXT_DOCUMENT_PREPARE_CALL_HIERARCHY, prepare)
    server.answer_in_background(types.CALL_HIERARCHY_INCOMING_CALLS, incoming)
    server.answer_in_background(types.CALL_HIERARCHY_OUTGOING_CALLS, outgoing)


def prepare(file: OpenFile, params: types.CallHierarchyPrepareParams) -> list[types.CallHierarchyItem] | None:
    node = _node_at(file, params.position)
    return [_item(file, node)] if node else None


def incoming(file: OpenFile, params: types.CallHierarchyIncomingCallsParams) -> list[types.CallHierarchyIncomingCall]:
    if (node := _node_at(file, params.item.selection_range.start)) is None:
        return []
    uses = file.while_current(occurrences(node)) if node.symbol else ()
    sites = [name.op for name in uses if name.op.name in CALLS]
    sites += [dispatch.op for export in _exports_of(node) for dispatch in dispatches_of(export)]
    callers = ((caller, site) for site in sites if (caller := _node_around(site)))
    return [types.CallHierarchyIncomingCall(item, ranges) for item, ranges in _grouped(file, callers)]


def outgoing(file: OpenFile, params: types.CallHierarchyOutgoingCallsParams) -> list[types.CallHierarchyOutgoingCall]:
    node = _node_at(file, params.item.selection_range.start)
    callees = ((callee, site) for site in file.while_current(node.walk() if node else ()) for callee in _callees(site))
    return [types.CallHierarchyOutgoingCall(item, ranges) for item, ranges in _grouped(file, callees)]


def _node_at(file: OpenFile, position: types.Position) -> Op | None:
    name, offset = name_under(file, position), file.offset(position)
    target = name.target if name else None
    is_callable = isinstance(target, Op) and target.name in (*FUNCTIONS, *EXPORTS)
    return _node_around(target if isinstance(target, Op) and is_callable else op_at(file.document_at(offset), offset))


def _node_around(op: Op) -> Op | None:
    """The function, export or initializer that an op is, or is in."""
    members = (each for each in (op, *op.ancestors()) if each.parent and is_symbol_table(each.parent))
    member = next(members, None)
    if member is not None and member.name in EXPORTS and (export := export_of(member)):
        return export.function or member
    is_code = member is not None and (member.name in FUNCTIONS or (member.regions and not is_symbol_table(member)))
    return member if is_code else None


def _exports_of(node: Op) -> list[Export]:
    exports = [export_of(node)] if node.name in EXPORTS else exports_running(node)
    return [export for export in exports if export and export.path and node in (export.op, export.function)]


def _callees(site: Op) -> list[Op]:
    if site.name in CALLS:
        return list(filter(None, [callee_of(site)]))
    dispatch = dispatch_of(site)
    return [export.function or export.op for export in dispatch.exports if export.path] if dispatch else []


def _grouped(
    file: OpenFile, pairs: Iterable[tuple[Op, Op]]
) -> Iterator[tuple[types.CallHierarchyItem, list[types.Range]]]:
    """Each node once, with all its sites."""
    ranges: dict[Op, list[types.Range]] = {}
    for node, site in pairs:
        place = site.attribute_location("callee" if site.name in CALLS else "entry_points")
        ranges.setdefault(node, []).append(file.range(place))
    return ((_item(file, node), places) for node, places in ranges.items())


def _item(file: OpenFile, node: Op) -> types.CallHierarchyItem:
    detail = ", ".join(map(title_of, _exports_of(node))) or summarize(node)
    whole, name = file.range(node.extent), file.range(definition_of(node))
    label = label_of(node) if node.symbol else node.name
    return types.CallHierarchyItem(label, kind_of(node), file.uri, whole, name, detail=detail)
