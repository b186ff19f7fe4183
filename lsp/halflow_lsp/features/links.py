"""Links on the paths in `loc(...)`, and on those of objects, which open the C source where there is one."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from lsprotocol import types

from halflow_compiler.abi.locating import locate
from halflow_compiler.abi.objects import ObjectReference, declared_objects
from halflow_compiler.model.executables import module_members
from halflow_lsp.documents.open_file import OpenFile
from halflow_lsp.features.source_locations import source_locations
from halflow_lsp.server.core import Server
from halflow_parser.ir.tree import ALIAS, Op, Span

_LONGEST_ALIAS = 65536


def register(server: Server) -> None:
    server.answer_in_background(types.TEXT_DOCUMENT_DOCUMENT_LINK, lambda file, _params: links(file, server.folders))


def links(file: OpenFile, folders: list[Path]) -> list[types.DocumentLink]:
    found: dict[Span, types.DocumentLink] = {}
    for span, place in source_locations(file, Span(0, len(file.text)), folders):
        found[span] = types.DocumentLink(file.range(span), f"{place.path.as_uri()}#L{place.line},{place.column}")
    for document in file.documents_to_search():
        for unit in file.while_current(module_members(document)):
            for reference in declared_objects(unit):
                whereabouts = locate(reference.path, file.path, file.settings)
                if target := whereabouts.source or whereabouts.path:
                    for span in _spellings(file, reference):
                        found[span] = types.DocumentLink(file.range(span), target.as_uri())
    return [found[span] for span in sorted(found)]


def _spellings(file: OpenFile, reference: ObjectReference) -> Iterator[Span]:
    """Where the path is written: on the op, or else in aliases."""
    location = reference.location
    if location.end - location.start == len(reference.path) and location.text == reference.path:
        yield location.span
        return
    aliases: list[Op] = [op for op in reference.op.document.aliases.values() if op.name == ALIAS]
    for alias in aliases:
        start = file.text.find(f'"{reference.path}"', alias.start, alias.start + min(alias.length, _LONGEST_ALIAS)) + 1
        if start:
            yield Span(start, start + len(reference.path))
