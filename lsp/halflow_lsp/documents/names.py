"""The index behind all navigation: each name in the text, and what it stands for.

Names are read from the text and not from the ops, so that those in a half-typed op count too. Nothing is stored:
a name is resolved through the IR when it is asked for, and the uses of a thing are the places that spell its name
and resolve to it.
"""

from __future__ import annotations

import bisect
import itertools
import re
from collections.abc import Iterator
from enum import StrEnum

from msgspec import Struct

from halflow_compiler.model.executables import EXPORTS, MODULE, export_of
from halflow_parser.ir.symbols import is_symbol_table, symbols_of
from halflow_parser.ir.tree import UNDEFINED, Block, Op, Span, Value, cached_on_op
from halflow_parser.syntax.names import values_in_scope
from halflow_parser.syntax.scanner import STRING_TEXT, SUFFIX_TEXT, SYMBOL_TEXT

Target = Value | Block | Op

_TOKEN = re.compile(
    rf"""(?=[%^@\#!"/sa])(?: (?P<value>%{SUFFIX_TEXT}) (?:\#\d+)?
       | (?P<block>\^{SUFFIX_TEXT})
       | (?P<symbol>{SYMBOL_TEXT})
       | (?P<alias>[\#!][A-Za-z_][\w$.-]*+)(?!<)
       | \b(?:sym_name\s*=\s*|as\s*\(\s*) (?P<string>{STRING_TEXT})
       | (?P<quote>") | //[^\r\n]* )""",
    re.VERBOSE | re.ASCII,
)
_SHORT_STRING = re.compile(r'(?:[^"\\\r\n]|\\.){0,4096}+"')
_LINE_END = re.compile(r"[\r\n]|\Z")


class NameKind(StrEnum):
    VALUE = "value"
    BLOCK = "block"
    SYMBOL = "symbol"
    ALIAS = "alias"


class Name(Struct, frozen=True, eq=False):
    kind: NameKind
    span: Span  # with its sigil
    spelling: str
    op: Op  # the op in whose own text it stands
    target: Target | None  # None if it is not defined
    is_definition: bool = False
    member: str = ""  # the `#1` of `%x#1`

    @property
    def bare(self) -> str:
        """Without sigil and quotes."""
        return self.spelling[1:].strip('"')


def op_at(root: Op, offset: int) -> Op:
    """The innermost op whose text holds the offset or ends at it; `root` itself if there is none."""
    return root.descendant_at(offset) or root


def name_at(root: Op, offset: int) -> Name | None:
    """The name under a cursor, which may stand just behind it."""
    for place in (offset, offset - 1):
        if name := next(names_within(op_at(root, place), Span(place, place + 1)), None):
            return name
    return None


def names_within(root: Op, span: Span) -> Iterator[Name]:
    """The names in an op and the ops inside it that touch a span, in the order of the text."""
    for op, stretch in stretches(root, span):
        for name in names_in(op, stretch):
            if name.span.start >= span.end:
                return
            if name.span.end + len(name.member) > span.start:
                yield name


def stretches(root: Op, span: Span) -> Iterator[tuple[Op, Span]]:
    """Cuts the text at the borders of ops. Gives each piece that touches the span, with the op that owns it."""
    stack = [_pieces(root, root.start, span)]
    while stack:
        piece = next(stack[-1], None)
        if piece is None:
            stack.pop()
        elif piece[2]:
            stack.append(_pieces(piece[0], piece[1].start, span))
        elif piece[1].start < min(piece[1].end, span.end) and piece[1].end > span.start:
            yield piece[:2]


def definition_of(target: Target) -> Span:
    """The name that defines something."""
    if isinstance(target, Value):
        start = target.location.span.start
        return Span(start, start + len(target.name.partition("#")[0]))
    if isinstance(target, Block):
        origin = target.region.op.start
        return Span(origin + target.start, origin + target.start + len(target.label))
    own = (name for op, stretch in _own_stretches(target) for name in names_in(op, stretch))
    return next((name.span for name in own if name.is_definition and name.target is target), target.location.span)


def occurrences(target: Target) -> Iterator[Name]:
    """The definition and the uses of something, in the order of the text unless a symbol is also spelled in quotes."""
    scope, spellings = _reach(target)
    text, (start, end) = scope.document.text, scope.extent.span
    for spelling in spellings:
        position = start
        while (found := text.find(spelling, position, end)) >= 0:
            op, stretch = next(stretches(scope, Span(found, found + 1)))
            yield from (
                name for name in names_in(op, stretch) if name.spelling == spelling and _stands_for(name, target)
            )
            position = stretch.end


def resolve_symbol(user: Op, path: list[str]) -> Op | None:
    """Wider than MLIR's rule, since attributes on a module and in aliases name symbols inside the module."""
    tables = [op for op in (*user.ancestors(), user) if op.is_opaque or is_symbol_table(op)]
    found = next(filter(None, (symbols_of(table).get(path[0]) for table in tables)), None)
    if found is None and user.parent is not None and user.parent.parent is None:
        modules = (op for op in user.parent.children if op.name == MODULE)
        found = next(filter(None, (symbols_of(module).get(path[0]) for module in modules)), None)
    for step in path[1:]:
        found = symbols_of(found).get(step) if found else None
    return found


def _pieces(op: Op, origin: int, span: Span) -> Iterator[tuple[Op, Span, bool]]:
    """The op's own text and, marked True, its children, from the last child that starts before the span."""
    children = op.children
    first = max(bisect.bisect_right(children, span.start - origin, key=lambda child: child.offset) - 1, 0)
    position = origin + children[first].offset if first else origin
    for index in range(first, len(children)):
        child = children[index]
        start = origin + child.offset
        yield op, Span(position, start), False
        if start >= span.end:
            return
        position = start + child.length
        yield child, Span(start, position), True
    yield op, Span(position, origin + op.length), False


def _own_stretches(op: Op) -> Iterator[tuple[Op, Span]]:
    return ((op, span) for _, span, is_child in _pieces(op, op.start, op.extent.span) if not is_child)


def _tokens(text: str, position: int, end: int) -> Iterator[re.Match[str]]:
    while token := _TOKEN.search(text, position, end):
        position = token.end()
        if token.lastgroup == "quote":
            position = _string_end(text, position, end)
        elif token.lastgroup is not None:
            yield token


def _string_end(text: str, position: int, end: int) -> int:
    if short := _SHORT_STRING.match(text, position, end):
        return short.end()
    if text.startswith("0x", position):  # may be hundreds of megabytes, too slow for a regex
        return text.find('"', position, end) + 1 or end
    line_end = _LINE_END.search(text, position, end)
    return line_end.start() if line_end else end


def names_in(op: Op, stretch: Span) -> Iterator[Name]:
    text, origin = op.document.text, op.start
    path: list[str] = []
    path_end = -1
    for token in _tokens(text, *stretch):
        group = token.lastgroup or ""
        span, spelling = Span(*token.span(group)), token[group]
        if group == "value":
            yield Name(
                NameKind.VALUE,
                span,
                spelling,
                op,
                *_value(op, token[0], span.start - origin),
                token[0][len(spelling) :],
            )
        elif group == "block":
            yield Name(NameKind.BLOCK, span, spelling, op, *_block(op, spelling, span.start - origin))
        elif group == "alias":
            if (alias := op.document.aliases.get(spelling)) or "." not in spelling:
                yield Name(NameKind.ALIAS, span, spelling, op, alias, span.start == origin and op.symbol == spelling)
        elif group == "string":
            if spelling[1:-1] == op.symbol:
                yield Name(NameKind.SYMBOL, span, spelling, op, op, True)
        else:
            is_first = path_end < 0 and stretch.start == origin and not op.is_generic
            is_nested = path_end >= 0 and span.start - path_end < 16 and text[path_end : span.start].strip() == "::"
            path, path_end = [*(path if is_nested else ()), spelling[1:].strip('"')], span.end
            yield Name(NameKind.SYMBOL, span, spelling, op, *_symbol(op, path, is_first))


def _value(op: Op, spelling: str, start: int) -> tuple[Value | None, bool]:
    index = bisect.bisect_left(op.uses, start, key=lambda use: use.start)
    use = op.uses[index] if index < len(op.uses) and op.uses[index].start == start else None
    if use is None:
        result = next((value for value in op.results if value.start == start), None)
        if defined := result or (_arguments_by_start(op).get(start) if op.regions else None):
            return defined, True
        # A tied result repeats the name of an operand, or of an argument.
        use = next((use for use in op.uses if use.name == spelling), None)
    if use is not None and use.value is not UNDEFINED:
        return use.value, False
    own = op.regions[0].entry.arguments if op.regions else []
    visible = itertools.chain(own, values_in_scope(op, op.start + start))
    return next((value for value in visible if value.name in (spelling, f"{spelling}#0")), None), False


@cached_on_op
def _arguments_by_start(op: Op) -> dict[int, Value]:
    return {
        value.start: value for region in reversed(op.regions) for block in region.blocks for value in block.arguments
    }


def _block(op: Op, label: str, start: int) -> tuple[Block | None, bool]:
    region = op.region_at(start) or (op.block.region if op.block else None)
    block = next((block for block in region.blocks if block.label == label), None) if region else None
    return block, block is not None and block.region.op is op and block.start == start


def _symbol(op: Op, path: list[str], is_first: bool) -> tuple[Op | None, bool]:
    # Of an op that is not understood, the parser only guesses that it defines its first symbol.
    if is_first and path[0] == op.symbol and (op.understood or resolve_symbol(op, path) is op):
        return op, True
    if op.name in EXPORTS and (export := export_of(op)) and path == [export.function_name]:
        return export.function, False
    return resolve_symbol(op, path), False


def _stands_for(name: Name, target: Target) -> bool:
    if isinstance(name.target, Value) and isinstance(target, Value):  # the members of `%x:2` share their name
        return (name.target.op, name.target.start) == (target.op, target.start)
    return name.target is target


def _reach(target: Target) -> tuple[Op, list[str]]:
    """The op inside which something can be named, and how its name may be spelled."""
    if isinstance(target, Value):
        return (target.op if target.block else target.op.parent or target.op), [target.name.partition("#")[0]]
    if isinstance(target, Block):
        return target.region.op, [target.label]
    name = target.symbol or ""
    if target.document.aliases.get(name) is target:
        return target.document, [name]
    # No path leads into a module without a name. Only the exports beside it see its functions.
    closed = next((op for op in target.ancestors() if op.name == MODULE and op.symbol is None), None)
    return (closed and closed.parent) or target.document, [f"@{name}", f'@"{name}"', f'"{name}"']
