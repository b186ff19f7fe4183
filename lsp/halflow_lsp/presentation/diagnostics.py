"""Diagnostics and their places in LSP's classes, for the answers that hold them."""

from __future__ import annotations

import functools

from lsprotocol import converters, types

from halflow_compiler.diagnostics import Diagnostic, FilePosition
from halflow_lsp.documents.open_file import OpenFile
from halflow_lsp.presentation.published import Page
from halflow_parser.ir.tree import Location, Span

_converter = functools.cache(converters.get_converter)


def page_of(file: OpenFile) -> Page:
    return Page(file.uri, file.lines, file.encoding)


def to_lsp(file: OpenFile, diagnostic: Diagnostic | Diagnostic[Span]) -> types.Diagnostic:
    return _converter().structure(page_of(file).diagnostic(diagnostic), types.Diagnostic)


def location_of(file: OpenFile, place: Location | Span | FilePosition) -> types.Location:
    return _converter().structure(page_of(file).location(place), types.Location)
