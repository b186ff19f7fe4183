"""The containers and functions of a dump, as places in the log, so that one dump can be put inside another."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator

from msgspec import Struct, structs

from halflow_compiler.model.entry_points import entry_signature
from halflow_compiler.model.errors import LoweringError
from halflow_compiler.model.executables import EXECUTABLES, EXPORTS, MODULE, VARIANT, export_of
from halflow_compiler.model.functions import FUNCTIONS, body_of, is_private, signature_of
from halflow_compiler.model.interface import STREAM_SUBSPAN, SUBSPAN
from halflow_compiler.model.layouts import layout_of
from halflow_parser.incremental.source import parse
from halflow_parser.ir.tree import ALIAS, RESOURCES, Op, Span
from halflow_runner.discovery.dumps import Dump

FILE = "file"
BINARY = "hal.executable.binary"

_CONTAINERS = (MODULE, VARIANT, *EXECUTABLES)
_LEAVES = (*FUNCTIONS, *EXPORTS, BINARY, "util.initializer")
_ALIAS_NAME = re.compile(r"[#!][\w$]+(?![\w$.])")


class Part(Struct, frozen=True, eq=False):
    kind: str  # the op's name, or FILE
    symbol: str | None
    column: int  # where its text starts in its dump
    pieces: tuple[Span | Part, ...]  # its own text in the log, between the parts inside it
    functions: frozenset[str]  # those that it is or holds
    is_entry: bool = False  # a public function
    is_kernel: bool = False  # a function that needs no executable to be run as one
    interface: object = None  # of a function: while this stays equal, so does the meaning of its inputs. None: unknown
    aliases: dict[str, Span] = {}  # of a FILE: the definition of each, and that of its resources

    @property
    def parts(self) -> list[Part]:
        return [piece for piece in self.pieces if isinstance(piece, Part)]

    @property
    def start(self) -> int:
        """In the log."""
        return next(piece.start for piece in self.pieces if not isinstance(piece, Part))

    def paths(self, above: tuple[Part, ...] = ()) -> Iterator[tuple[Part, ...]]:
        """The way down to itself, and to each part inside it."""
        yield (*above, self)
        for part in self.parts:
            yield from part.paths((*above, self))


def read_outline(log: str, dump: Dump) -> Part:
    document, origin = parse(log[slice(*dump.body)]), dump.body.start

    def place(op: Op) -> Span:
        return Span(origin + op.start, origin + op.start + op.length)

    def outline(op: Op, span: Span, kind: str) -> Part:
        inner = [each for each in op.children if each.name in (*_CONTAINERS, *_LEAVES)] if kind not in _LEAVES else []
        parts = [outline(each, place(each), each.name) for each in inner]
        edges = [span.start, *(edge for each in inner for edge in place(each)), span.end]
        gaps = [Span(start, end) for start, end in zip(edges[::2], edges[1::2], strict=True)]
        pieces = (*(piece for pair in zip(gaps, parts, strict=False) for piece in pair), gaps[-1])
        column = span.start - log.rfind("\n", 0, span.start) - 1
        if kind not in FUNCTIONS or not body_of(op):
            return Part(kind, op.symbol, column, pieces, frozenset[str]().union(*(part.functions for part in parts)))
        is_kernel = export_of(op) is not None
        return Part(
            kind, op.symbol, column, pieces, frozenset([op.symbol or ""]), not is_private(op), is_kernel, _interface(op)
        )

    aliases = {op.symbol or RESOURCES: place(op) for op in document.children if op.name in (ALIAS, RESOURCES)}
    ops = [op for op in document.children if op.name not in (ALIAS, RESOURCES) and (op.understood or op.regions)]
    whole = Span(place(ops[0]).start, place(ops[-1]).end) if ops else Span(origin, origin)
    return structs.replace(outline(document, whole, FILE), aliases=aliases)


def _interface(function: Op) -> object:
    """Once a kernel has a layout, passes may view its bindings as they like, but for giving an encoding its shape."""
    subspans = [op for op in function.walk() if op.name in (SUBSPAN, STREAM_SUBSPAN) and op.results]
    if subspans and subspans[0].name == SUBSPAN:
        layout = layout_of(subspans[0])
        encoded = {op.integer("binding") for op in subspans if "encoding" in str(op.result.type)}
        return layout and (layout.constants, len(layout.bindings)), frozenset(encoded)
    if function.enclosing(VARIANT) or signature_of(function) is None:
        return None
    with contextlib.suppress(LoweringError):
        return str(entry_signature(function).parameters)
    return str(signature_of(function)), frozenset(str(op.result.type) for op in subspans) if subspans else None


def replaced(path: tuple[Part, ...], new: Part) -> tuple[Part, ...]:
    """The same way down in a tree that has `new` in place of the last part."""
    result = [new]
    for outer, old in zip(path[-2::-1], path[::-1], strict=False):
        pieces = tuple(result[0] if piece is old else piece for piece in outer.pieces)
        functions = frozenset[str]().union(*(piece.functions for piece in pieces if isinstance(piece, Part)))
        result.insert(0, structs.replace(outer, pieces=pieces, functions=functions))
    return tuple(result)


def chunks_of(log: str, part: Part, column: int = 0, without: tuple[str, ...] = ()) -> Iterator[tuple[int, str]]:
    """Its text, indented for the column, in pieces that each have their offset in the log."""
    for piece in part.pieces:
        if not isinstance(piece, Part):
            yield piece.start, log[slice(*piece)].replace("\n" + " " * part.column, "\n" + " " * column)
        elif piece.kind not in without:
            yield from chunks_of(log, piece, column + (0 if part.kind == FILE else 2), without)


def names_in(text: str) -> set[str]:
    """Those that may be aliases."""
    return set(_ALIAS_NAME.findall(text))


def with_aliases(log: str, file: Part, chunks: list[tuple[int, str]]) -> list[tuple[int, str]]:
    """Adds the definitions that the chunks need."""
    needed: set[str] = set()
    pending = [text for _, text in chunks] if file.aliases else []
    for text in pending:
        names = (names_in(text) & file.aliases.keys()) - needed
        needed |= names
        pending += [log[slice(*file.aliases[name])] for name in names]
    before = [(span.start, f"{log[slice(*span)]}\n") for span in sorted(file.aliases[name] for name in needed)]
    resources = file.aliases.get(RESOURCES) if any("dense_resource" in text for text in pending) else None
    return [*before, *chunks, *([(resources.start, f"\n{log[slice(*resources)]}")] if resources else [])]
