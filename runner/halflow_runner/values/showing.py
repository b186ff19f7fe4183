"""Prints values as `iree-run-module` does, and sums them up."""

from __future__ import annotations

import math

import numpy as np

from halflow_parser.ir.types import I1, I32, ComplexType, FloatType, IntegerType, Type
from halflow_runner.protocol.outcomes import Shown, Statistics
from halflow_runner.protocol.requests import FileForm
from halflow_runner.values.arrays import Array, Elements, npy_bytes, raw_bytes

_LONGEST_SUMMARY = 42  # VS Code cuts inlay hints after 43 characters
_LONGEST_LISTED = 16
_BLOCK = 1 << 18  # elements summed up at a time, to stay in the cache


def show(array: Array, max_elements: int, max_bytes: int | None) -> Shown:
    statistics = None if array.is_scalar else measure(array)
    return Shown(
        type=array.type,
        text=spell(array, max_elements),
        summary=summarize(array, statistics),
        is_scalar=array.is_scalar,
        statistics=statistics,
        tensor=array.to_tensor() if max_bytes is None or array.data.nbytes <= max_bytes else None,
    )


def file_content(array: Array, form: FileForm, max_elements: int) -> bytes:
    if form == "text":
        return spell(array, max_elements).encode()
    return npy_bytes(array) if form == "npy" else raw_bytes(array).tobytes()


def spell(array: Array, max_elements: int) -> str:
    if array.is_scalar:
        return f"{_register_type(array)}={spell_numbers(array.data.reshape(1), array.element)[0].lower()}"
    words = spell_numbers(array.data.flat[:max_elements], array.element)
    if array.element == I1:
        words = [f"0{word}" for word in words]
    return f"{array.type}={_nest(words, 0, array.data.shape or (1,), max_elements)}"


def _register_type(scalar: Array) -> str:
    """IREE's virtual machine has no integers narrower than 32 bits."""
    return str(I32) if isinstance(scalar.element, IntegerType) and scalar.element.width < 32 else scalar.type


def _nest(words: list[str], start: int, shape: tuple[int, ...], max_rows: int) -> str:
    if len(shape) == 1:
        return " ".join(words[start : start + shape[0]]) + ("..." if start + shape[0] > len(words) else "")
    stride = math.prod(shape[1:])
    # IREE prints `[...]` for each row past the cut. We stop doing so where that alone would flood the screen.
    filled = -(-max(len(words) - start, 0) // max(stride, 1))
    rows = min(shape[0], filled + max_rows)
    inner_rows = max(max_rows // max(rows, 1), 1)
    text = "".join(f"[{_nest(words, start + row * stride, shape[1:], inner_rows)}]" for row in range(rows))
    return text + ("..." if rows < shape[0] else "")


def spell_numbers(numbers: Elements, element: Type) -> list[str]:
    if isinstance(element, ComplexType):
        return [f"({number.real:G},{number.imag:G})" for number in numbers.tolist()]
    if isinstance(element, FloatType):
        return [_spell_float(number) for number in numbers.astype(np.float64).tolist()]
    return [str(int(number)) for number in numbers.tolist()]


def _spell_float(number: float) -> str:
    return "-NAN" if math.isnan(number) and math.copysign(1, number) < 0 else f"{number:G}"


def spell_element(array: Array, position: int) -> str:
    """For messages, where the sign of a NaN would only distract."""
    return spell_numbers(array.data.flat[position : position + 1], array.element)[0].replace("-NAN", "NAN")


def spell_position(position: int, shape: tuple[int, ...]) -> str:
    """`5` in a vector, `[1, 1]` in a matrix."""
    return str(position if len(shape) < 2 else [int(index) for index in np.unravel_index(position, shape)])


def find_non_finite(array: Array) -> int | None:
    """The position of the first NaN or infinity."""
    if not array.is_float or (finite := np.isfinite(array.data)).all():
        return None
    return int(np.argmin(finite))


def measure(array: Array) -> Statistics:
    """Of complex numbers, the magnitudes."""
    flat = array.data.reshape(-1)
    lowest, highest, total, nans, infinities = math.inf, -math.inf, 0.0, 0, 0
    with np.errstate(all="ignore"):
        for start in range(0, flat.size, _BLOCK):
            block = Array(flat[start : start + _BLOCK], array.element).widened()
            block = np.abs(block) if block.dtype.kind == "c" else block
            low, high = float(block.min()), float(block.max())
            if not math.isfinite(high - low):
                nans += int(np.isnan(block).sum())
                infinities += int(np.isinf(block).sum())
                block = block[np.isfinite(block)]
                low, high = float(block.min(initial=math.inf)), float(block.max(initial=-math.inf))
            lowest, highest = min(lowest, low), max(highest, high)
            total += float(block.sum(dtype=np.float64))
    if finite := flat.size - nans - infinities:
        return Statistics(lowest, highest, total / finite, nans, infinities)
    return Statistics(None, None, None, nans, infinities)


def summarize(array: Array, statistics: Statistics | None = None) -> str:
    if array.is_scalar:
        return ("true" if array.data else "false") if array.element == I1 else spell_element(array, 0)
    if array.data.size <= _LONGEST_LISTED and len(text := spell(array, _LONGEST_LISTED)) <= _LONGEST_SUMMARY:
        return text
    found = statistics or measure(array)
    counts = [f"{count} {name}" for count, name in ((found.nan_count, "NaN"), (found.infinity_count, "inf")) if count]
    if found.minimum is None:
        return ", ".join([f"{array.type} {counts[0]}", *counts[1:]]) if counts else array.type
    if found.minimum == found.maximum and not counts and not isinstance(array.element, ComplexType):
        return f"{array.type}={spell_element(array, 0)} (all)"
    return " ".join([array.type, *(f"{count}," for count in counts), _spell_range(found)])


def _spell_range(found: Statistics) -> str:
    return f"{found.minimum:.4g}..{found.maximum:.4g} mean {found.mean:.3g}"
