"""A value as a numpy array with its MLIR element type."""

from __future__ import annotations

import functools
import io
import re
from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from halflow_compiler.backend.native import storage_bits
from halflow_parser.ir.types import BF16, F16, F32, F64, I1, INDEX, ComplexType, FloatType, IntegerType, Type, bit_width
from halflow_runner.discovery.runnables import spell_type
from halflow_runner.protocol.failures import RunRefusal
from halflow_runner.protocol.tensors import TensorBytes

Elements = NDArray[Any]

_NAMED: dict[str, Type] = {
    "index": INDEX,
    "bf16": BF16,
    "f16": F16,
    "f32": F32,
    "f64": F64,
    "cf64": ComplexType(F32),
    "cf128": ComplexType(F64),
    "complex<f32>": ComplexType(F32),
    "complex<f64>": ComplexType(F64),
}


class Array(Struct, frozen=True, eq=False):
    data: Elements
    element: Type
    is_scalar: bool = False

    @property
    def type(self) -> str:
        return spell_type(self.data.shape, self.element)

    @property
    def is_float(self) -> bool:
        return isinstance(self.element, FloatType | ComplexType)

    @property
    def byte_size(self) -> int:
        return stored_size(self.element, self.data.size)

    def widened(self) -> Elements:
        """Narrow floats as f32, which numpy computes with quickly."""
        is_narrow = isinstance(self.element, FloatType) and self.element.width < 32
        return self.data.astype(np.float32) if is_narrow else self.data

    def to_tensor(self) -> TensorBytes:
        is_tiny = isinstance(self.element, FloatType) and self.element.width < 16
        return TensorBytes(self.data.shape, str(self.element), (self.widened() if is_tiny else self.data).tobytes())


def from_tensor(tensor: TensorBytes) -> Array:
    element = element_named(tensor.element)
    is_tiny = isinstance(element, FloatType) and element.width < 16
    data = np.frombuffer(tensor.data, np.float32 if is_tiny else dtype_of(element)).reshape(tensor.shape)
    return Array(data.astype(dtype_of(element), copy=False), element)


def element_named(name: str) -> Type:
    if name in _NAMED:
        return _NAMED[name]
    if (integer := re.fullmatch(r"([su]?i)([1-9]\d?)", name)) and int(integer[2]) <= 64:
        return IntegerType(int(integer[2]), integer[1])
    if tiny := re.fullmatch(r"f([468])E\w+", name):
        return FloatType(name, int(tiny[1]))
    raise RunRefusal(f"`{name}` is not an element type, such as f32, bf16, i8 or ui32")


def element_of_dtype(dtype: np.dtype[Any]) -> Type:
    bits = 8 * dtype.itemsize
    if dtype.name.startswith(("float8_", "float6_", "float4_")):
        return element_named(f"f{dtype.name[5]}{dtype.name[7:].upper()}")
    names = {"bool": "i1", "bfloat": "bf16", "int": f"i{bits}", "uint": f"ui{bits}", "float": f"f{bits}"}
    name = (names | {"complex": f"cf{bits}"}).get(dtype.name.rstrip("0123456789"))
    if name is None:
        raise RunRefusal(f"an array of {dtype.name} holds no numbers that MLIR has a type for")
    return element_named(name)


@functools.cache
def dtype_of(element: Type) -> np.dtype[Any]:
    size = max(storage_bits(element) // 8, 1)
    if element == I1:
        return np.dtype(np.bool_)
    if element in (F16, F32, F64):
        return np.dtype(f"f{size}")
    if element in (ComplexType(F32), ComplexType(F64)):
        return np.dtype(f"c{size}")
    if element == INDEX or (isinstance(element, IntegerType) and size <= 8):
        return np.dtype(f"{'u' if is_unsigned(element) else 'i'}{size}")
    if isinstance(element, FloatType):
        import ml_dtypes

        name = "bfloat16" if element == BF16 else f"float{element.width}_{element.name[2:].lower()}"
        scalar: type[np.generic] | None = getattr(ml_dtypes, name, None)
        if scalar is not None:
            return np.dtype(scalar)
    raise RunRefusal(f"values of type {element} cannot be passed or shown")


def is_unsigned(element: Type) -> bool:
    return isinstance(element, IntegerType) and (element.prefix == "ui" or element.width == 1)


def stored_size(element: Type, count: int) -> int:
    return -(-count * storage_bits(element) // 8)


def store(array: Array, memory: NDArray[np.uint8]) -> None:
    """Writes the elements as generated code reads them."""
    bits = storage_bits(array.element)
    if bits >= 8:
        memory.view(array.data.dtype).reshape(array.data.shape)[...] = array.data
        return
    fields = np.ascontiguousarray(array.data).reshape(-1, 1).view(np.uint8)
    memory[:] = np.packbits(np.unpackbits(fields, axis=1, count=bits, bitorder="little"), bitorder="little")


def raw_bytes(array: Array) -> NDArray[np.uint8]:
    memory = np.empty(array.byte_size, np.uint8)
    store(array, memory)
    return memory


def npy_bytes(array: Array) -> bytes:
    """That format lacks bf16 and the narrower floats, which are widened to f32."""
    file = io.BytesIO()
    np.save(file, np.asarray(array.data if array.element == F16 else array.widened(), order="C"))
    return file.getvalue()


def load(memory: NDArray[np.uint8], element: Type, shape: tuple[int, ...]) -> Array:
    """A view of the memory, unless elements must be unpacked."""
    bits, dtype = storage_bits(element), dtype_of(element)
    if bits < 8:
        fields = np.unpackbits(memory, count=bits * int(np.prod(shape)), bitorder="little").reshape(-1, bits)
        memory = np.packbits(fields, axis=1, bitorder="little").ravel()
    data = (memory & 1 if element == I1 else memory).view(dtype)
    return Array(extend(data, element).reshape(shape), element)


def extend(data: Elements, element: Type) -> Elements:
    """Gives integers of an odd width, such as i4, their sign in the wider type that holds them."""
    spare = 8 * data.itemsize - (bit_width(element) or 64)
    return (data << spare) >> spare if spare and data.dtype.kind in "iu" else data


def to_words(scalar: Array) -> list[int]:
    parts = scalar.data.reshape(1).view(f"u{scalar.data.itemsize // (1 + isinstance(scalar.element, ComplexType))}")
    return [int(part) % 2 ** (bit_width(scalar.element) or 64) for part in parts]


def from_words(words: list[int], type_: Type) -> Array:
    size = dtype_of(type_).itemsize // len(words)
    parts = np.array(words, np.int64).astype(f"u{size}")
    return Array(extend(parts.view(dtype_of(type_)), type_).reshape(()), type_, is_scalar=True)
