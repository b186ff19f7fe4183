"""Inlay hints that give each operand and result of a dispatch its slot."""

from __future__ import annotations

from collections.abc import Iterator

from lsprotocol import types

from halflow_compiler.model.dispatches import Dispatch, dispatch_of
from halflow_compiler.model.executables import Kind
from halflow_lsp.names import stretches
from halflow_lsp.open_file import OpenFile
from halflow_lsp.server import Server
from halflow_parser.ir import Span, Use


def register(server: Server) -> None:
    server.hooks.inlay_hints.append(
        lambda file, span: _hints(file, span) if server.editor_settings.slot_hints else (),
    )


def slots_of_operands(dispatch: Dispatch) -> dict[Use, str]:
    """`constant 0`, `binding 2, tied`."""
    slots = {use: f"constant {slot}" for slot, use in enumerate(dispatch.constants)}
    for binding in dispatch.bindings:
        if binding.operand is not None:
            slots[binding.operand] = f"binding {binding.slot}{', tied' if binding.is_tied else ''}"
    return slots


def _hints(file: OpenFile, span: Span) -> Iterator[types.InlayHint]:
    ops = dict.fromkeys(op for document in file.analysis.file.documents for op, _ in stretches(document, span))
    for dispatch in filter(None, map(dispatch_of, ops)):
        if dispatch.is_complete and dispatch.op.name != Kind.REGION:
            yield from (hint for offset, hint in _hints_on(file, dispatch) if span.start <= offset <= span.end)


def _hints_on(file: OpenFile, dispatch: Dispatch) -> Iterator[tuple[int, types.InlayHint]]:
    places = [(use.location.span.start, f"{slot}:") for use, slot in slots_of_operands(dispatch).items()]
    # The members of `%r:2` share one name, and so one hint.
    results: dict[int, list[str]] = {}
    for result in dispatch.results:
        if result.tied_to is None and result.value.name:
            results.setdefault(result.value.location.span.start, []).append(str(result.slot))
    places += [(start, f"binding{'s' * (len(slots) > 1)} {', '.join(slots)}:") for start, slots in results.items()]
    for offset, label in sorted(places):
        yield offset, types.InlayHint(file.position(offset), label, types.InlayHintKind.Parameter, padding_right=True)
