"""Inlay hints that give each operand and result of a dispatch its slot."""

from __future__ import annotations

from collections.abc import Iterator

from lsprotocol import types

from halflow_compiler.model.dispatches import Dispatch, dispatches_in
from halflow_compiler.model.executables import Kind, module_members
from halflow_lsp.documents.open_file import OpenFile
from halflow_lsp.server.core import Server
from halflow_parser.ir.tree import Location, Op, Span, cached_on_op


def register(server: Server) -> None:
    server.hooks.inlay_hints.append(lambda file, span: _hints(file, span) if server.editor_settings.slot_hints else ())


def _hints(file: OpenFile, span: Span) -> Iterator[types.InlayHint]:
    for unit in (unit for document in file.documents_within(span) for unit in module_members(document)):
        if unit.start > span.end:
            return
        for place, label in _labels_in(unit) if unit.start + unit.length >= span.start else ():
            if span.start <= (offset := place.span.start) <= span.end:
                yield types.InlayHint(file.position(offset), label, types.InlayHintKind.Parameter, padding_right=True)


@cached_on_op
def _labels_in(unit: Op) -> list[tuple[Location, str]]:
    """Remembered, since Neovim asks about the whole file after each keystroke."""
    dispatches = (each for each in dispatches_in(unit) if each.is_complete and each.op.name != Kind.REGION)
    return [label for dispatch in dispatches for label in sorted(_labels(dispatch), key=lambda label: label[0].start)]


def _labels(dispatch: Dispatch) -> Iterator[tuple[Location, str]]:
    yield from ((use.location, f"constant {slot}:") for slot, use in enumerate(dispatch.constants))
    results: dict[Location, list[str]] = {}  # the members of `%r:2` share one name, and so one hint
    for binding in dispatch.bindings:
        if binding.operand is not None:
            yield binding.operand.location, f"binding {binding.slot}{', tied' if binding.is_tied else ''}:"
        elif binding.result is not None and binding.result.name:
            results.setdefault(binding.result.location, []).append(str(binding.slot))
    yield from ((place, f"binding{'s' * (len(slots) > 1)} {', '.join(slots)}:") for place, slots in results.items())
