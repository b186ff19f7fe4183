"""IREE's own microkernels, which a data-tiled kernel calls and IREE links in as bitcode."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import TypeVar

from llvmlite import ir

from halflow_compiler.lower.core import access, constants
from halflow_compiler.lower.core.context import Lowering
from halflow_compiler.lower.core.registry import unsupported
from halflow_compiler.lower.dialects.calls import BUILT_IN
from halflow_compiler.lower.llvm import memory, scalars
from halflow_compiler.lower.llvm.values import INT32, Buffer, Index, known, number_in
from halflow_parser.ir.tree import Op
from halflow_parser.ir.types import BF16, F16, F32, I8, I16, I32, FloatType, IntegerType, Type

T = TypeVar("T")

# By the low byte of the flags.
_PRODUCT_TYPES: dict[int, tuple[Type, Type, Type]] = {
    1: (F32, F32, F32),
    2: (I8, I8, I32),
    3: (F16, F16, F32),
    4: (F16, F16, F16),
    5: (BF16, BF16, F32),
    6: (BF16, BF16, BF16),
    7: (I16, I16, I32),
    8: (I16, IntegerType(4, "ui"), I32),
    9: (I16, I8, I32),
    10: (I8, IntegerType(4), I32),
}
_PACKED_TYPES = {1: I32, 2: I8, 3: I32, 4: I16, 5: I16}  # only their width matters
_ACCUMULATES, _ROUNDS_ONCE = 0x100, 0x400
_TRANSPOSES_INNER, _TRANSPOSES_OUTER = 0x100, 0x200


def _read(cx: Lowering, op: Op, arguments: Sequence[ir.Value], types: dict[int, T]) -> tuple[list[Index], int, T]:
    """The arguments before the flags, the flags, and the types that those select."""
    flags = number_in(arguments[-2])
    if not isinstance(flags, int) or flags & 0xFF not in types:
        raise unsupported(op, "unless its flags are a constant that names known element types")
    is_integer = (isinstance(value.type, ir.IntType) for value in arguments)
    widened = [known(cx.b.resize(v, 64, signed=True)) if it else v for v, it in zip(arguments, is_integer, strict=True)]
    return widened[:-2], flags, types[flags & 0xFF]


def _tiles(cx: Lowering, element: Type, pointer: Index, offset: Index, stride: Index, sizes: Sequence[Index]) -> Buffer:
    """Four dimensions, of which all but the first are dense."""
    return Buffer(element, pointer, offset, tuple(sizes), (stride, *memory.dense_strides(cx.b, sizes[1:])))


def _multiply(cx: Lowering, op: Op, arguments: Sequence[ir.Value]) -> None:
    b, (numbers, flags, (left_type, right_type, result_type)) = cx.b, _read(cx, op, arguments, _PRODUCT_TYPES)
    m, n, k, m0, n0, k0 = numbers[9:]
    left = _tiles(cx, left_type, numbers[0], numbers[1], numbers[2], [m, k, m0, k0])
    right = _tiles(cx, right_type, numbers[3], numbers[4], numbers[5], [n, k, n0, k0])
    result = _tiles(cx, result_type, numbers[6], numbers[7], numbers[8], [m, n, m0, n0])
    wide = F32 if isinstance(result_type, FloatType) else I32
    carried = wide if flags & _ROUNDS_ONCE else result_type

    def load(buffer: Buffer, at: Sequence[Index], type_: Type) -> ir.Value:
        is_signed = not str(buffer.element).startswith("u")
        return scalars.cast(b, access.load(cx, op, buffer, at, fits=True), buffer.element, type_, is_signed)

    with ExitStack() as nest:
        i, j, i0, j0 = at = [nest.enter_context(b.loop(0, size)).index for size in result.sizes]
        start = load(result, at, carried) if flags & _ACCUMULATES else constants.scalar_constant(carried, 0)
        with b.loop(0, k, carried=[start]) as outer:
            with b.loop(0, k0, carried=outer.carried) as inner:
                factors = (
                    load(side, [p, outer.index, p0, inner.index], wide)
                    for side, p, p0 in ((left, i, i0), (right, j, j0))
                )
                product = scalars.combine(b, "mul", wide, *factors)
                total = scalars.combine(b, "add", wide, scalars.convert(b, inner.carried[0], carried, wide), product)
                inner.carried = [scalars.convert(b, total, wide, carried)]
            outer.carried = inner.results
        access.store(cx, op, result, at, scalars.convert(b, outer.results[0], carried, result_type), fits=True)


def _each_packed(cx: Lowering, nest: ExitStack, packed: Buffer, flags: int) -> tuple[list[Index], list[Index]]:
    """Opens loops over the tiles. Gives the indices in them and in the matrix."""
    at: list[Index] = [nest.enter_context(cx.b.loop(0, size)).index for size in packed.sizes]
    outer = [1, 0] if flags & _TRANSPOSES_OUTER else [0, 1]
    inner = [3, 2] if flags & _TRANSPOSES_INNER else [2, 3]
    pairs = zip(outer, inner, strict=True)
    return at, [cx.b.plus(cx.b.times(at[tile], packed.sizes[within]), at[within]) for tile, within in pairs]


def _is_inside(cx: Lowering, matrix: Buffer, place: Sequence[Index]) -> ir.Value:
    return cx.b.and_(*(cx.b.compare("<", index, size) for index, size in zip(place, matrix.sizes, strict=True)))


def _pack(cx: Lowering, op: Op, arguments: Sequence[ir.Value]) -> None:
    b, (numbers, flags, element) = cx.b, _read(cx, op, arguments, _PACKED_TYPES)
    matrix = Buffer(element, numbers[0], numbers[1], tuple(numbers[8:10]), tuple(numbers[2:4]))
    packed = _tiles(cx, element, numbers[4], numbers[5], numbers[6], numbers[10:14])
    padding = b.resize(arguments[14], element.width)
    with ExitStack() as nest:
        at, place = _each_packed(cx, nest, packed, flags)
        (value,) = b.choose(
            _is_inside(cx, matrix, place), lambda: [access.load(cx, op, matrix, place, fits=True)], lambda: [padding]
        )
        access.store(cx, op, packed, at, value, fits=True)


def _unpack(cx: Lowering, op: Op, arguments: Sequence[ir.Value]) -> None:
    numbers, flags, element = _read(cx, op, arguments, _PACKED_TYPES)
    packed = _tiles(cx, element, numbers[0], numbers[1], numbers[2], numbers[8:12])
    matrix = Buffer(element, numbers[4], numbers[5], tuple(numbers[12:14]), tuple(numbers[6:8]))
    with ExitStack() as nest:
        at, place = _each_packed(cx, nest, packed, flags)
        with cx.b.if_then(_is_inside(cx, matrix, place)):
            access.store(cx, op, matrix, place, access.load(cx, op, packed, at, fits=True), fits=True)


def _register(symbol: str, argument_count: int, emit: Callable[[Lowering, Op, Sequence[ir.Value]], None]) -> None:
    def call(cx: Lowering, op: Op, arguments: list[ir.Value]) -> ir.Value:
        if len(arguments) != argument_count:
            raise unsupported(op, f"of `{symbol}` with {len(arguments)} arguments, where it takes {argument_count}")
        cx.unit.is_tensor_code = False
        emit(cx, op, arguments)
        return INT32(0)

    BUILT_IN[symbol] = call


_register("iree_uk_mmt4d", 17, _multiply)
_register("iree_uk_pack", 17, _pack)
_register("iree_uk_unpack", 16, _unpack)
