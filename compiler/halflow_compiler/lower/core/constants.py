"""Reads numbers and dense, hex and resource constants."""

from __future__ import annotations

import binascii
import contextlib
import ctypes
import math
import mmap
import re
from typing import Any

import numpy as np
from llvmlite import ir
from numpy.typing import NDArray

from halflow_compiler.backend.native import LoweringError, storage_bits
from halflow_compiler.lower.core.context import Lowering
from halflow_compiler.lower.core.registry import unsupported
from halflow_compiler.lower.llvm import memory
from halflow_compiler.lower.llvm.values import Buffer, Origin, Splat, UnsupportedTypeError, llvm_type
from halflow_compiler.model.parameters import ParameterName, parameter_named
from halflow_parser.ir.attributes import (
    ArrayAttr,
    Attribute,
    DenseAttr,
    DialectAttr,
    FloatAttr,
    IntegerAttr,
    OpaqueAttr,
    ResourceAttr,
    StringAttr,
    as_integer,
)
from halflow_parser.ir.tree import Op
from halflow_parser.ir.types import F32, F64, I1, ComplexType, FloatType, ShapedType, Type, VectorType, bit_width
from halflow_parser.syntax.attributes.parser import parse_piece
from halflow_parser.syntax.scanner import ParseError
from halflow_parser.text.editable import Excerpt

_WORDS = re.compile(r"[^\s\[\](),]+")
_RESOURCE_HEADER = 4
_DIGITS_AT_ONCE = 1 << 16
_MOST_SPLAT_BYTES = 2 << 30
_NUMPY_FLOATS = {"f16": "float16", "f32": "float32", "f64": "float64"}


def scalar_constant(type_: Type, number: int | float) -> ir.Constant:
    """A number of any scalar type."""
    if isinstance(type_, ComplexType):
        return ir.Constant.literal_struct([scalar_constant(type_.part, number), scalar_constant(type_.part, 0)])
    if isinstance(type_, FloatType):
        return from_bits(type_, int(float_bits(type_, [number])[0]))
    return from_bits(type_, int(number))


def neutral(kind: str, element: Type) -> ir.Constant:
    """What leaves any number as it is under a kind of `scalars.combine`."""
    top = 1 << ((bit_width(element) or 64) - 1)
    integers = {"mul": 1, "and": -1, "minui": -1, "minsi": top - 1, "maxsi": top}
    floats = {"minimumf": math.inf, "maximumf": -math.inf, "minnumf": math.nan, "maxnumf": math.nan}
    return scalar_constant(element, {**integers, **floats}.get(kind, 0))


def from_bits(type_: Type, bits: int) -> ir.Constant:
    if type_ in (F32, F64):
        return ir.Constant(llvm_type(type_), float(np.array(bits, _unsigned(type_)).view(_NUMPY_FLOATS[str(type_)])))
    half = 1 << (llvm_type(type_).width - 1)
    return ir.Constant(llvm_type(type_), (bits + half) % (2 * half) - half)


def register_constant(op: Op, attribute: Attribute | None, type_: Type) -> ir.Constant:
    """A scalar or a vector."""
    if isinstance(attribute, IntegerAttr) and not isinstance(type_, ShapedType):
        return from_bits(type_, attribute.value % 2**64)
    if isinstance(attribute, FloatAttr):
        return scalar_constant(type_, attribute.value)
    if not isinstance(type_, VectorType) or attribute is None:
        raise unsupported(op, f"with the value {attribute}")
    if (lane := splat_of(op, attribute)) is not None:
        return Splat(lane, llvm_type(type_).count)
    return ir.Constant(llvm_type(type_), [from_bits(type_.element, n) for n in _element_bits(op, attribute).tolist()])


def splat_of(op: Op, attribute: Attribute) -> ir.Constant | None:
    """The element of a constant that is written as one value."""
    literal = attribute.spelling if isinstance(attribute, DenseAttr) else ""
    if not isinstance(literal, str) or literal.lstrip()[:1] in ("[", '"', ""):
        return None
    element = _type_of(op, attribute).element
    parts = [from_bits(_part(element), bits) for bits in _read_numbers(op, literal, element).tolist()]
    return ir.Constant.literal_struct(parts) if isinstance(element, ComplexType) else parts[0]


def elements(op: Op, attribute: Attribute) -> NDArray[Any]:
    """A constant as it lies in memory: a flat array of unsigned integers, with narrow elements packed."""
    bits, width = _element_bits(op, attribute), storage_bits(_type_of(op, attribute).element)
    if width >= 8:
        return bits
    groups = np.pad(bits, (0, -len(bits) % (8 // width))).reshape(-1, 8 // width)
    packed: NDArray[Any] = np.bitwise_or.reduce(groups << np.arange(0, 8, width, dtype=np.uint8), axis=1)
    return packed


def constant_buffer(cx: Lowering, op: Op, attribute: Attribute) -> Buffer:
    type_, data = _type_of(op, attribute), serialize(cx, op, attribute)
    return memory.dense(cx.b, type_.element, cx.unit.constant(data), cx.sizes(type_, ()), Origin(data.nbytes))


def parameter_bytes(cx: Lowering, op: Op, name: ParameterName) -> NDArray[np.uint8]:
    find = cx.options.parameters
    if (data := find(name.scope, name.key) if find else None) is None:
        flag = f"--parameters={f'{name.scope}=' if name.scope else ''}FILE"
        message = f"the parameter {name} is {'in no archive that was given' if find else 'not given'}"
        raise LoweringError(op.location, message, help=f"name its .irpa or .safetensors file with {flag}")
    return np.frombuffer(data, np.uint8)


def serialize(cx: Lowering, op: Op, attribute: Attribute) -> NDArray[np.uint8]:
    """The bytes that IREE stores for an attribute."""
    if isinstance(attribute, StringAttr):
        return np.frombuffer(attribute.value.encode(), np.uint8)
    if not isinstance(attribute, DialectAttr):
        return elements(op, attribute).reshape(-1).view(np.uint8)
    if attribute.name == "util.composite":
        parts = [serialize(cx, op, part) for part in _parts_of(op, attribute)]
        return np.concatenate([np.zeros(0, np.uint8), *parts]) if len(parts) != 1 else parts[0]
    type_ = _type_of(op, attribute)
    size = -(-(type_.element_count or 0) * storage_bits(type_.element) // 8)
    if name := parameter_named(attribute):
        if (data := parameter_bytes(cx, op, name)).size < size:
            raise LoweringError(op.location, f"the parameter {name} has {data.size} bytes, but {type_} takes {size}")
        return data[:size]
    if attribute.name not in ("util.byte_pattern", "util.uninitialized"):
        raise unsupported(op, f"with the value {str(attribute)[:80]}")
    if size > _MOST_SPLAT_BYTES:
        raise unsupported(op, f"with a repeated value that fills more than {_MOST_SPLAT_BYTES >> 30} GiB")
    return np.full(size, (as_integer(next(iter(attribute.positional), None)) or 0) % 256, np.uint8)


def _parts_of(op: Op, composite: DialectAttr) -> tuple[Attribute, ...]:
    """IREE prints a comma after the last, which makes the body no ordinary attribute."""
    parts = composite.positional[-1] if composite.positional else None
    if isinstance(parts, OpaqueAttr):
        aliases = {name: alias.attributes["value"] for name, alias in op.document.aliases.items() if alias.attributes}
        with contextlib.suppress(ParseError):
            parts = parse_piece("attribute", parts.text[parts.text.find("[") :].rstrip(" \t\r\n,]") + "]", aliases)
    if not isinstance(parts, ArrayAttr):
        raise unsupported(op, "with a `#util.composite` whose parts cannot be read")
    return parts.items


def _type_of(op: Op, attribute: Attribute) -> ShapedType:
    type_ = attribute.type if isinstance(attribute, DenseAttr | ResourceAttr | DialectAttr) else None
    if not isinstance(type_, ShapedType) or type_.element_count is None:
        raise unsupported(op, f"with the value {str(attribute)[:80]}")
    llvm_type(type_.element)
    return type_


def _element_bits(op: Op, attribute: Attribute) -> NDArray[Any]:
    """One unsigned integer for each element, or two for a complex one."""
    type_ = _type_of(op, attribute)
    count, parts = type_.element_count or 0, 2 if isinstance(type_.element, ComplexType) else 1
    literal = attribute.spelling if isinstance(attribute, DenseAttr) else ""
    if isinstance(attribute, DialectAttr):
        raise unsupported(op, f"with the value {str(attribute)[:80]}")
    if isinstance(attribute, ResourceAttr):
        bits = _from_bytes(op, _resource(op, attribute.name), type_)
    elif literal[:1] == '"':
        bits = _from_bytes(op, _from_hex(op, literal, len('"0x'), len(literal) - 1), type_)
    else:
        bits = _read_numbers(op, str(literal), type_.element)
    if len(bits) == parts:
        if count * bits.nbytes > _MOST_SPLAT_BYTES:
            raise unsupported(op, f"with a repeated value that fills more than {_MOST_SPLAT_BYTES >> 30} GiB")
        bits = np.tile(bits, count)
    if len(bits) != count * parts:
        raise LoweringError(op.location, f"this constant has {len(bits) // parts} elements, but {type_} has {count}")
    return bits


def _resource(op: Op, name: str) -> memoryview:
    blob = op.document.resources.get(name)
    if blob is None:
        reason = "was elided when the file was printed" if name == "__elided__" else f"`{name}` is not in the file"
        advice = "print the file again without the `--mlir-elide-...` flags"
        raise LoweringError(op.location, f"the data of this constant {reason}", help=advice)
    return _from_hex(op, blob, len("0x") + 2 * _RESOURCE_HEADER, len(blob))


def _from_hex(op: Op, text: str | Excerpt, start: int, end: int) -> memoryview:
    try:
        if end - start <= _DIGITS_AT_ONCE:
            return memoryview(binascii.unhexlify(text[start:end]))
        return _from_long_hex(text, start, end)
    except ValueError:
        raise LoweringError(op.location, "the data of this constant is not hexadecimal") from None


def _from_long_hex(text: str | Excerpt, start: int, end: int) -> memoryview:
    """In pieces, straight to pages that code can use: each copy of a model's weights costs as much as decoding them."""
    pages = mmap.mmap(-1, (end - start) // 2, mmap.MAP_PRIVATE | mmap.MAP_POPULATE)
    for at in range(start, end, _DIGITS_AT_ONCE):
        pages.write(binascii.unhexlify(text[at : min(at + _DIGITS_AT_ONCE, end)]))
    if pages.tell() < len(pages):
        raise ValueError("the file has shrunk")
    # All runs of the program share them, so a kernel's stray write must fail as it does for a short constant.
    ctypes.CDLL(None).mprotect(
        ctypes.byref(ctypes.c_char.from_buffer(pages)), ctypes.c_size_t(len(pages)), mmap.PROT_READ
    )
    return memoryview(pages).toreadonly()


def _from_bytes(op: Op, data: memoryview, type_: ShapedType) -> NDArray[Any]:
    dtype, count = _unsigned(type_.element), type_.element_count or 0
    if len(data) % dtype.itemsize:
        raise LoweringError(op.location, f"{len(data)} bytes are not a whole number of {type_.element} elements")
    bits = np.frombuffer(data, dtype)
    width = bit_width(type_.element) or 8
    if width >= 8:
        return bits
    is_splat = len(bits) == 1 and (type_.element != I1 or bits[0] in (0, 0xFF))
    if len(bits) != count and not is_splat and len(bits) == math.ceil(count * width / 8):
        bits = (bits[:, None] >> np.arange(0, 8, width, dtype=np.uint8)).reshape(-1)[:count]
    return np.asarray(bits & np.uint8(2**width - 1))


def _read_numbers(op: Op, literal: str, element: Type) -> NDArray[Any]:
    part, words = _part(element), _WORDS.findall(literal)
    try:
        if not isinstance(part, FloatType):
            modulus = 2 ** (bit_width(part) or 64)
            return np.array([_read_integer(word) % modulus for word in words], _unsigned(part))
        bits = float_bits(part, [0.0 if "x" in word else float(word) for word in words])
        for position, word in enumerate(words) if "x" in literal else ():
            if "x" in word:
                bits[position] = int(word, 16)
    except (ValueError, OverflowError):
        raise LoweringError(op.location, f"this constant holds something that is not a number of type {part}") from None
    return bits


def _read_integer(word: str) -> int:
    return int(word == "true") if word in ("true", "false") else int(word, 16 if "x" in word else 10)


def float_bits(type_: FloatType, numbers: list[float]) -> NDArray[Any]:
    with np.errstate(over="ignore"):
        return np.array(numbers, np.float64).astype(_numpy_float(type_)).view(_unsigned(type_))


def _numpy_float(type_: FloatType) -> Any:
    if type_.name in _NUMPY_FLOATS:
        return _NUMPY_FLOATS[type_.name]
    import ml_dtypes  # takes 20 ms, and few programs need it

    name = "bfloat16" if type_.name == "bf16" else f"float{type_.width}_{type_.name[2:].lower()}"
    if not hasattr(ml_dtypes, name):
        raise UnsupportedTypeError(type_)
    return getattr(ml_dtypes, name)


def _part(element: Type) -> Type:
    return element.part if isinstance(element, ComplexType) else element


def _unsigned(element: Type) -> np.dtype[Any]:
    return np.dtype(f"<u{max(storage_bits(_part(element)) // 8, 1)}")
