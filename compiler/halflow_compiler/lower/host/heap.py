"""The records that handles point to. Those that no global holds are freed when the call ends."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from llvmlite import ir

from halflow_compiler.backend import native
from halflow_compiler.lower.core.context import Lowering
from halflow_compiler.lower.core.registry import unsupported
from halflow_compiler.lower.llvm.values import INT32, POINTER, VOID, WORD, Index, word

NULL = ir.Constant(POINTER, None)

# The words of every record: the one made before it, the one that owns its memory, and the memory that it owns.
_EARLIER, ROOT, BLOCK, IS_KEPT, FIELDS = range(5)
_LONGEST_READ = 16  # words that may be read through a null handle

_NEWEST, _NOTHING = "heap.newest", "heap.nothing"


def new(cx: Lowering, length: Index) -> ir.Value:
    """A cleared record of so many words, which is its own root."""
    if cx.unit.kernel is not None:
        raise unsupported(cx.op, "inside an executable")
    b, size, newest = cx.b, word(cx.b.times(length, 8)), _variable(cx, _NEWEST, POINTER)
    record = b.call_symbol(native.ALLOCATE, POINTER, [size])
    b.call_symbol("memset", POINTER, [record, INT32(0), size])
    put(cx, record, _EARLIER, b.load(newest, typ=POINTER), record)
    b.store(record, newest)
    return record


def put(cx: Lowering, record: ir.Value, first: int, *values: Index) -> None:
    for position, value in enumerate(values, first):
        cx.b.store(word(value), cx.b.advance(record, WORD, position))


def number(cx: Lowering, record: ir.Value, field: int) -> ir.Value:
    return cx.b.read_word(record, field)


def pointer(cx: Lowering, record: ir.Value, field: int) -> ir.Value:
    return cx.b.read_word(record, field, POINTER)


def is_null(cx: Lowering, handle: ir.Value) -> ir.Value:
    return cx.b.icmp_unsigned("==", handle, NULL)


def or_nothing(cx: Lowering, handle: ir.Value) -> ir.Value:
    """A null handle becomes a record of zeros: an empty buffer, or a fence that is reached."""
    return cx.b.select(is_null(cx, handle), _variable(cx, _NOTHING, ir.ArrayType(WORD, _LONGEST_READ)), handle)


def as_word(cx: Lowering, handle: ir.Value) -> ir.Value:
    return cx.b.ptrtoint(handle, WORD)


def is_used(cx: Lowering) -> bool:
    return _NEWEST in cx.unit.module.globals


def _variable(cx: Lowering, name: str, type_: ir.Type) -> ir.Value:
    if name not in cx.unit.module.globals:
        variable = ir.GlobalVariable(cx.unit.module, type_, name)
        variable.type, variable.linkage, variable.initializer = POINTER, "internal", ir.Constant(type_, None)
    return cx.unit.module.globals[name]


@contextmanager
def each_linked(cx: Lowering, first: ir.Value, link: int) -> Iterator[ir.Value]:
    """Loops over a chain of records. The body may free the one that it gets."""
    b = cx.b
    before, header, body, after = b.block, *(b.append_basic_block() for _ in range(3))
    b.branch(header)
    b.position_at_end(header)
    record = b.phi(POINTER)
    record.add_incoming(first, before)
    b.cbranch(is_null(cx, record), after, body)
    b.position_at_end(body)
    following = pointer(cx, record, link)
    yield record
    record.add_incoming(following, b.block)
    b.branch(header)
    b.position_at_end(after)


def _drain(cx: Lowering, visit: Callable[[ir.Value], None]) -> None:
    newest = _variable(cx, _NEWEST, POINTER)
    first = cx.b.load(newest, typ=POINTER)
    cx.b.store(NULL, newest)
    with each_linked(cx, first, _EARLIER) as record:
        visit(record)


def keep_for_good(cx: Lowering) -> None:
    """All that has been made so far."""
    _drain(cx, lambda record: put(cx, record, IS_KEPT, 1))


def keep(cx: Lowering, handles: Sequence[ir.Value]) -> None:
    """Spares them, and their memory, the next sweep."""
    for handle in handles:
        with cx.b.if_then(cx.b.not_(is_null(cx, handle))):
            put(cx, handle, IS_KEPT, 1)
            put(cx, pointer(cx, handle, ROOT), IS_KEPT, 1)


def sweep(cx: Lowering) -> None:
    b, newest = cx.b, _variable(cx, _NEWEST, POINTER)

    def visit(record: ir.Value) -> None:
        with b.if_else(b.compare("!=", number(cx, record, IS_KEPT), 0)) as (kept, dropped):
            with kept:
                put(cx, record, IS_KEPT, 0)
                put(cx, record, _EARLIER, b.load(newest, typ=POINTER))
                b.store(record, newest)
            with dropped:
                b.call_symbol(native.RELEASE, VOID, [pointer(cx, record, BLOCK)])
                b.call_symbol(native.RELEASE, VOID, [record])

    _drain(cx, visit)
