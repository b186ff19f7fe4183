"""Fits the user's constants and bindings to a kernel that runs alone."""

from __future__ import annotations

from halflow_compiler.checks.wording import listed
from halflow_compiler.model.footprints import storage_bits
from halflow_compiler.model.interface import Interface
from halflow_parser.ir.types import F32, F64, I8, I64, FloatType, IndexType, MemRefType, ShapedType, Type, VectorType
from halflow_runner.discovery.runnables import spell_type
from halflow_runner.protocol.failures import RunRefusal
from halflow_runner.protocol.requests import Input
from halflow_runner.values.arrays import Array
from halflow_runner.values.reading import ValueReader, can_stand_for, converted, quote

# Bits below these are a denormal number, which nobody means.
_LEAST_NORMAL_BITS = {"f16": 1 << 10, "bf16": 1 << 7, "f32": 1 << 23}


def read_constant(interface: Interface, slot: int, text: str, reader: ValueReader) -> int | float:
    """`5` is an integer; `5.0` and `f32=5` are floats."""
    is_bits = text.strip().lower().startswith("0x")
    try:
        array = reader.read(text, I64 if is_bits or text.strip().lstrip("+-").isdigit() else F64)
        if array.data.ndim or array.data.dtype.kind == "c":
            raise RunRefusal(f"{quote(text)} is not one number")
        number = float(array.data) if array.is_float else int(array.data)
        if slot < interface.constant_count:
            _check_constant(interface, slot, number, reader, is_bits=is_bits)
    except RunRefusal as error:
        raise RunRefusal(f"constant {slot}: {error}") from None
    return number


def _check_constant(
    interface: Interface, slot: int, number: int | float, reader: ValueReader, *, is_bits: bool
) -> None:
    word = interface.constant_type(slot)
    is_packed_float = isinstance(number, float) and not isinstance(word, FloatType)
    reader.read(repr(number), F32 if is_packed_float else word)  # refuses one that is too large
    for value in (read.meaning for read in interface.reads_of(slot)):
        if is_packed_float and number and isinstance(value.type, IndexType):
            raise RunRefusal(f"{number} is a float, but the kernel reads {value.name} as an index")
        least = 0 if is_bits or is_packed_float or word == value.type else _LEAST_NORMAL_BITS.get(str(value.type), 0)
        if 0 < abs(number) < least:
            advice = f"write {number}.0" if value.type == F32 else "give the number's bits in hex"
            raise RunRefusal(f"the kernel reads the bits of {number} as the {value.type} {value.name}; {advice}")


def read_binding(interface: Interface, slot: int, value: Input, reader: ValueReader) -> Array:
    """Bytes fit any binding. So does a value that is not typed in by a user."""
    try:
        array = reader.read(value, F32)
        if array.is_scalar:
            raise RunRefusal("a bare number is given; a buffer needs its shape and type, as in 8xf32=1")
        views = [type_ for each in interface.subspans_of(slot) if isinstance(type_ := each.value.type, ShapedType)]
        is_bytes = can_stand_for(array.element, I8)
        return _fit(array, views) if views and isinstance(value, str) and not is_bytes else array
    except RunRefusal as error:
        raise RunRefusal(f"binding {slot}: {error}") from None


def _fit(given: Array, views: list[ShapedType]) -> Array:
    seen = listed(dict.fromkeys(spell_type(view.shape, view.element) for view in views))
    if any(_hides_its_type(view.element, given.element) for view in views):
        return given
    fitting = [view for view in views if can_stand_for(given.element, view.element)]
    if not fitting:
        raise RunRefusal(f"{given.type} is given, but the kernel sees {seen}, which has another element type")
    (view, *others), shape = views, given.data.shape
    is_dense = not isinstance(view, MemRefType) or view.layout is None
    rows = zip(view.shape[1:], shape[1:], strict=False)
    if is_dense and not others and view.rank == len(shape) and any(size not in (None, found) for size, found in rows):
        raise RunRefusal(f"{given.type} is given, but the kernel sees {seen}, whose rows have another length")
    return given if any(view.element == given.element for view in views) else converted(given, fitting[0].element)


def _hides_its_type(seen: Type, given: Type) -> bool:
    """Late in IREE's pipeline, a kernel sees bytes, whole vectors, or integers in place of narrow floats."""
    is_emulated = isinstance(given, FloatType) and not isinstance(seen, FloatType) and given.width < 32
    return seen == I8 or isinstance(seen, VectorType) or (is_emulated and storage_bits(seen) == storage_bits(given))
