"""Compares a value with what was expected of it."""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np
from msgspec import Struct

from halflow_parser.ir.types import I1, ComplexType, Type
from halflow_runner.protocol.failures import RunRefusal
from halflow_runner.protocol.tensors import TensorBytes
from halflow_runner.values.arrays import Array, Elements
from halflow_runner.values.reading import can_stand_for, converted, quote
from halflow_runner.values.showing import spell_element, spell_position

_ABSOLUTE = {"f16": 1e-3, "bf16": 1e-2}


class Tolerance(Struct, frozen=True):
    """Two floats agree within `absolute + relative * |expected|`, and NaN agrees with NaN."""

    absolute: float | Elements = 0.0  # one number, or one for each element
    relative: float = 0.0
    is_bitwise: bool = False  # so that -0 is not 0


def tolerance_for(element: Type, flags: Mapping[str, str] = {}) -> Tolerance:
    """That of `iree-run-module --expected_output`, given its flags."""
    mode = flags.get("equality_mode", "approximate")
    if mode not in ("approximate", "exact"):
        raise RunRefusal(f"--equality_mode takes approximate or exact, not {quote(mode)}")
    bounds = {flag: _read_bound(flag, text) for flag, text in flags.items() if flag != "equality_mode"}
    name = str(element.part if isinstance(element, ComplexType) else element)
    absolute = bounds.get(f"expected_{name}_threshold", _ABSOLUTE.get(name, 1e-4))
    return Tolerance(absolute, bounds.get("expected_rtol", 1e-5), is_bitwise=mode == "exact")


def _read_bound(flag: str, text: str) -> float:
    try:
        bound = float(text)
    except ValueError:
        bound = math.nan
    if not bound >= 0:
        raise RunRefusal(f"--{flag} takes a number that is not negative, not {quote(text)}")
    return bound


def are_alike(actual: Array, expected: Array) -> bool:
    return actual.data.shape == expected.data.shape and can_stand_for(expected.element, actual.element)


def first_difference(
    actual: Array, expected: Array, tolerance: Tolerance, shape: tuple[int, ...] | None = None
) -> str | None:
    """None when they agree. `shape` is for positions, if the arrays are the start of a tensor."""
    if not are_alike(actual, expected):
        return f"it is {actual.type}, expected {expected.type}"
    expected = converted(expected, actual.element)
    positions = np.flatnonzero(differing(actual, expected, tolerance))
    if not positions.size:
        return None
    position = int(positions[0])
    got, wanted = spell_element(actual, position), spell_element(expected, position)
    if got == wanted:
        got, wanted = str(actual.data.flat[position]), str(expected.data.flat[position])
    if got == wanted:
        wanted = "a NaN with other bits"
    if not actual.data.ndim:
        return f"it is {got}, expected {wanted}"
    others = f" ({positions.size} of {actual.data.size} elements differ)" if positions.size > 1 else ""
    return f"element {spell_position(position, shape or actual.data.shape)} is {got}, expected {wanted}{others}"


def differing(actual: Array, expected: Array, tolerance: Tolerance) -> Elements:
    """For two values that are alike: true at each element that does not agree."""
    expected = converted(expected, actual.element)
    if not actual.is_float:
        return np.asarray(actual.data != expected.data)
    if tolerance.is_bitwise:
        bits = f"V{actual.data.itemsize}"
        return np.asarray(actual.data.view(bits) != expected.data.view(bits))
    with np.errstate(all="ignore"):
        close = np.isclose(exact(actual), exact(expected), tolerance.relative, tolerance.absolute, equal_nan=True)
    return ~np.asarray(close)


def difference_mask(actual: Array, expected: Array, tolerance: Tolerance) -> TensorBytes | None:
    return Array(differing(actual, expected, tolerance), I1).to_tensor() if are_alike(actual, expected) else None


def gaps(actual: Array, expected: Array) -> Elements:
    """How far each element is off. Infinite where only one of the two is finite."""
    expected = converted(expected, actual.element)
    got, wanted = exact(actual), exact(expected)
    with np.errstate(all="ignore"):
        found = np.where((got == wanted) | (np.isnan(got) & np.isnan(wanted)), 0, np.abs(got - wanted))
    if not actual.is_float:  # large integers that differ may be the same float
        found = np.maximum(found, actual.data != expected.data)
    return np.where(np.isnan(found), np.inf, found)


def largest_difference(actual: Array, expected: Array) -> float:
    return float(gaps(actual, expected).max(initial=0))


def exact(array: Array) -> Elements:
    return array.data.astype(np.complex128 if isinstance(array.element, ComplexType) else np.float64)
