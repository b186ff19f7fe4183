"""llvmlite's builder, with folded index arithmetic, vectors, intrinsics and structured control flow."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from llvmlite import ir

from halflow_compiler.backend.native import ALIGNMENT
from halflow_compiler.lower.llvm.instructions import QuickBuilder
from halflow_compiler.lower.llvm.values import (
    BIT,
    BYTE,
    INT32,
    POINTER,
    VOID,
    WORD,
    Index,
    Splat,
    constant,
    lane_type,
    number_in,
    vector_constant,
    widened,
    width_of,
    word,
)

_SPARE_WORDS = 16
_IEEE_MODE, _FLUSHING_MODE = 0x1F80, 0x9FC0  # of the register MXCSR


class Loop:
    """Inside the `with`, read `index` and `carried` and assign the next pass's `carried`. After it, read `results`."""

    def __init__(self, index: ir.Value, carried: Sequence[ir.Value]) -> None:
        self.index = index
        self.carried = list(carried)
        self.results = list(carried)


def mangle(type_: ir.Type) -> str:
    """A type as the name of an intrinsic spells it."""
    if isinstance(type_, ir.VectorType):
        return f"v{type_.count}{mangle(type_.element)}"
    return "p0" if isinstance(type_, ir.PointerType) else str(type_.intrinsic_name)


class Builder(QuickBuilder):
    """Builds one function. Its first block is kept for stack slots and other values that the whole body may use."""

    def __init__(self, function: ir.Function) -> None:
        self.prologue = ir.IRBuilder(function.append_basic_block())
        body = function.append_basic_block()
        self.prologue.position_before(self.prologue.branch(body))
        super().__init__(body)
        self.float_flags: tuple[str, ...] = ()  # added to each float op of `arith`
        self.loop_depth = 0
        self.has_loops = False
        self._spare_scratch: dict[int, list[ir.Value]] = {}
        self._outgoing: list[ir.Value | None] = []

    def plus(self, left: Index, right: Index) -> Index:
        if isinstance(left, int) and isinstance(right, int):
            return left + right
        if _is(left, 0) or _is(right, 0):
            return right if _is(left, 0) else left
        return self.add(*self.words(left, right))

    def minus(self, left: Index, right: Index) -> Index:
        if left is right:
            return 0
        return self.plus(left, -right) if isinstance(right, int) else self.sub(*self.words(left, right))

    def times(self, left: Index, right: Index) -> Index:
        if isinstance(left, int) and isinstance(right, int):
            return left * right
        if _is(left, 0) or _is(right, 0):
            return 0
        if _is(left, 1) or _is(right, 1):
            return right if _is(left, 1) else left
        return self.mul(*self.words(left, right))

    def quotient(self, left: Index, right: Index) -> Index:
        """Of numbers that are not negative, as are `remainder` and `ceil_quotient`."""
        if isinstance(left, int) and isinstance(right, int) and right:
            return left // right
        if isinstance(right, int) and right.bit_count() == 1:  # without optimization, LLVM would really divide
            return left if right == 1 else self.lshr(*self.words(left, right.bit_length() - 1))
        return self.udiv(*self.words(left, right))

    def remainder(self, left: Index, right: Index) -> Index:
        if isinstance(left, int) and isinstance(right, int) and right:
            return left % right
        return 0 if _is(right, 1) else self.urem(*self.words(left, right))

    def ceil_quotient(self, left: Index, right: Index) -> Index:
        return self.quotient(self.plus(left, self.minus(right, 1)), right)

    def least(self, left: Index, right: Index) -> Index:
        if isinstance(left, int) and isinstance(right, int):
            return min(left, right)
        return self._extreme("<", *self.words(left, right))

    def greatest(self, left: Index, right: Index) -> Index:
        if isinstance(left, int) and isinstance(right, int):
            return max(left, right)
        return self._extreme(">", *self.words(left, right))

    def _extreme(self, comparison: str, left: ir.Value, right: ir.Value) -> ir.Value:
        return self.select(self.icmp_signed(comparison, left, right), left, right)

    def pick(self, position: Index, choices: Sequence[Index], otherwise: Index) -> Index:
        """`choices[position]`, or `otherwise` if there is no such choice."""
        if isinstance(position, int):
            return choices[position] if 0 <= position < len(choices) else otherwise
        for number, choice in enumerate(choices):
            otherwise = self.select(self.compare("==", position, number), word(choice), word(otherwise))
        return otherwise

    def product(self, factors: Iterable[Index]) -> Index:
        return functools.reduce(self.times, factors, 1)

    def compare(self, comparison: str, left: Index, right: Index) -> ir.Value:
        """Signed; `comparison` is `<`, `==` and so on."""
        return self.icmp_signed(comparison, *self.words(left, right))

    def words(self, *indices: Index) -> list[ir.Value]:
        """Indices as LLVM values. One of them may be a vector, which makes vectors of the rest."""
        return self.broadcast([word(index) for index in indices])

    def splat(self, value: ir.Value, width: int | None) -> ir.Value:
        """A scalar in each of `width` lanes. A vector stays as it is, as does a scalar when `width` is None."""
        if width is None or width_of(value) is not None:
            return value
        if isinstance(value, ir.Constant):
            return Splat(value, width)
        empty = ir.Constant(ir.VectorType(value.type, width), ir.Undefined)
        first = self.insert_element(empty, value, ir.Constant(INT32, 0))
        return self.shuffle(first, [0] * width)

    def broadcast(self, values: Sequence[ir.Value]) -> list[ir.Value]:
        width = next((value.type.count for value in values if isinstance(value.type, ir.VectorType)), None)
        return list(values) if width is None else [self.splat(value, width) for value in values]

    def shuffle(self, vector: ir.Value, lanes: Sequence[int], second: ir.Value | None = None) -> ir.Value:
        other = ir.Constant(vector.type, ir.Undefined) if second is None else second
        return self.shuffle_vector(vector, other, vector_constant(INT32, lanes))

    def any_lane(self, condition: ir.Value) -> ir.Value:
        return condition if width_of(condition) is None else self.intrinsic("vector.reduce.or", condition, result=BIT)

    def resize(self, value: ir.Value, bits: int, signed: bool = False) -> ir.Value:
        """Extends or truncates an integer, or each lane of a vector."""
        target = widened(ir.IntType(bits), width_of(value))
        if isinstance(number := number_in(value), int) and bits >= (width := lane_type(value.type).width):
            half = 1 << (width - 1)
            return constant(
                target, (number + half) % (2 * half) - half if signed or bits == width else number % (2 * half)
            )
        if bits < lane_type(value.type).width:
            return self.trunc(value, target)
        return self.sext(value, target) if signed else self.zext(value, target)

    def call_symbol(
        self, name: str, result: ir.Type, arguments: Sequence[ir.Value], flags: Sequence[str] = ()
    ) -> ir.Value:
        """Calls a function, and declares it at its first use."""
        callee = self.module.globals.get(name)
        if callee is None:
            callee = ir.Function(self.module, ir.FunctionType(result, [value.type for value in arguments]), name)
        return self.call_pointer(callee, result, arguments, flags)

    def intrinsic(
        self,
        name: str,
        *arguments: ir.Value,
        result: ir.Type | None = None,
        overloads: Sequence[ir.Type] = (),
        flags: Sequence[str] = (),
    ) -> ir.Value:
        """Calls `llvm.NAME`. The result and the overloaded type are the first argument's, unless given."""
        suffix = ".".join(map(mangle, overloads or [arguments[0].type]))
        result = arguments[0].type if result is None else result
        return self.call_symbol(f"llvm.{name}.{suffix}", result, arguments, flags)

    def stack(self, type_: ir.Type, count: int = 1, align: int = 16) -> ir.Value:
        """A slot that lasts as long as the function, however often this point is passed."""
        slot = self.prologue.alloca(type_, ir.Constant(INT32, count))
        slot.type, slot.align = ir.PointerType(), align
        return slot

    @contextmanager
    def scratch(self, size: int) -> Iterator[ir.Value]:
        """Aligned bytes of the stack, which later code may have again."""
        spare = self._spare_scratch.setdefault(size, [])
        slot = spare.pop() if spare else self.stack(BYTE, size, ALIGNMENT)
        yield slot
        spare.append(slot)

    def field(self, struct: ir.Value, layout: ir.LiteralStructType, position: int) -> ir.Value:
        return self.element_address(layout, struct, constant(INT32, 0), constant(INT32, position))

    def spill(self, values: Sequence[ir.Value]) -> ir.Value:
        """The address of a struct of the values."""
        layout = ir.LiteralStructType([value.type for value in values])
        struct = self.stack(layout, align=64)
        for position, value in enumerate(values):
            self.store(value, self.field(struct, layout, position), align=1)
        return struct

    def publish(self, value: ir.Value, pointer: ir.Value) -> None:
        """Stores a word for a signal handler, which LLVM must not optimize away."""
        self._insert(ir.StoreAtomicInstr(self.block, value, pointer, "monotonic", 8))

    def write_words(self, words: Sequence[ir.Value]) -> ir.Value:
        """Puts words or pointers into an array that the function reuses for each call to the runner."""
        if len(words) > len(self._outgoing):
            length = len(words) + _SPARE_WORDS
            self._outgoing = [self.stack(WORD, length), *[None] * (length - 1)]
        for position, value in enumerate(words):
            if self._outgoing[position] is None:
                self._outgoing[position] = self.prologue.gep(self._outgoing[0], [word(position)], source_etype=WORD)
            self.store(value, self._outgoing[position])
        return self._outgoing[0] if words else ir.Constant(POINTER, None)

    def read_word(self, array: ir.Value, position: int, type_: ir.Type = WORD) -> ir.Value:
        return self.load(self.advance(array, WORD, position), typ=type_)

    def advance(self, pointer: ir.Value, type_: ir.Type, count: Index) -> ir.Value:
        """The address `count` values of a type further on. A vector of counts gives a vector of addresses."""
        return pointer if _is(count, 0) else self.element_address(type_, pointer, word(count))

    @contextmanager
    def fast_math(self, *flags: str) -> Iterator[None]:
        outer, self.float_flags = self.float_flags, flags
        yield
        self.float_flags = outer

    @contextmanager
    def keeping_denormals(self) -> Iterator[None]:
        """The runner flushes them to zero in all other code."""
        self._set_float_mode(_IEEE_MODE)
        yield
        self._set_float_mode(_FLUSHING_MODE)

    def _set_float_mode(self, mode: int) -> None:
        slot = self.write_words([word(mode)])
        self.call_symbol("llvm.x86.sse.ldmxcsr", VOID, [slot])

    @contextmanager
    def loop(self, start: Index, end: Index, step: Index = 1, carried: Sequence[ir.Value] = ()) -> Iterator[Loop]:
        """`for index in range(start, end, step)`, with a positive step."""
        type_ = next((bound.type for bound in (start, end, step) if not isinstance(bound, int)), WORD)
        start, end, step = (constant(type_, n) if isinstance(n, int) else n for n in (start, end, step))
        before, header, body, after = self.block, *(self.append_basic_block() for _ in range(3))
        self.branch(header)
        self.go_on_in(header)
        phis = [self.phi(value.type) for value in (start, *carried)]
        feed(phis, [start, *carried], before)
        self.cbranch(self.icmp_signed("<", phis[0], end), body, after)
        loop = Loop(phis[0], phis[1:])
        with self.detour(body, after), self.repeating():
            yield loop
            feed(phis, [self.add(loop.index, step, flags=["nsw"]), *loop.carried], self.block)
            self.branch(header)

    @contextmanager
    def repeating(self) -> Iterator[None]:
        """Marks code that may run many times."""
        self.has_loops = True
        self.loop_depth += 1
        yield
        self.loop_depth -= 1

    def choose(
        self, condition: ir.Value, then: Callable[[], Sequence[ir.Value]], otherwise: Callable[[], Sequence[ir.Value]]
    ) -> list[ir.Value]:
        """An if-else with results. Without results, use llvmlite's `if_then` and `if_else`."""
        blocks = [self.append_basic_block(), self.append_basic_block()]
        self.cbranch(condition, *blocks)
        return self.merge(zip(blocks, (then, otherwise), strict=True))

    def merge(self, arms: Iterable[tuple[ir.Block, Callable[[], Sequence[ir.Value]]]]) -> list[ir.Value]:
        """Emits each arm into its block, and joins their results."""
        after = self.append_basic_block()
        ends = []
        for block, emit in arms:
            self.position_at_end(block)
            ends.append((emit(), self.block))
            self.branch(after)
        self.position_at_end(after)
        phis = [self.phi(value.type) for value in ends[0][0]]
        for values, block in ends:
            feed(phis, values, block)
        return phis


def feed(phis: Sequence[ir.PhiInstr], values: Sequence[ir.Value], block: ir.Block) -> None:
    for phi, value in zip(phis, values, strict=True):
        phi.add_incoming(value, block)


def _is(index: Index, number: int) -> bool:
    return isinstance(index, int) and index == number
