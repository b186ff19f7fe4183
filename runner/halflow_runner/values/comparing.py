"""Compares a value with what was expected of it."""

from __future__ import annotations

import numpy as np
from msgspec import Struct

from halflow_parser.ir.types import ComplexType, Type
from halflow_runner.protocol.tensors import RELATIVE_TOLERANCE, absolute_tolerance
from halflow_runner.values.arrays import Array, Elements
from halflow_runner.values.reading import can_stand_for, converted
from halflow_runner.values.showing import spell_element, spell_position


class Tolerance(Struct, frozen=True):
    """Two floats agree within `absolute + relative * |expected|`."""

    absolute: float = 0.0
    relative: float = 0.0


def tolerance_for(element: Type) -> Tolerance:
    return Tolerance(absolute_tolerance(str(element)), RELATIVE_TOLERANCE)


def are_alike(actual: Array, expected: Array) -> bool:
    return actual.data.shape == expected.data.shape and can_stand_for(expected.element, actual.element)


def first_difference(
    actual: Array, expected: Array, tolerance: Tolerance, shape: tuple[int, ...] | None = None
) -> str | None:
    """None when they agree. NaN agrees with NaN. `shape` is for positions, if the arrays are the start of a tensor."""
    if not are_alike(actual, expected):
        return f"it is {actual.type}, expected {expected.type}"
    expected = converted(expected, actual.element)
    differing = np.flatnonzero(_differ(actual, expected, tolerance))
    if not differing.size:
        return None
    position = int(differing[0])
    got, wanted = spell_element(actual, position), spell_element(expected, position)
    if got == wanted:
        got, wanted = str(actual.data.flat[position]), str(expected.data.flat[position])
    if not actual.data.ndim:
        return f"it is {got}, expected {wanted}"
    others = f" ({differing.size} of {actual.data.size} elements differ)" if differing.size > 1 else ""
    return f"element {spell_position(position, shape or actual.data.shape)} is {got}, expected {wanted}{others}"


def _differ(actual: Array, expected: Array, tolerance: Tolerance) -> Elements:
    if not actual.is_float:
        return np.asarray(actual.data != expected.data)
    got, wanted = _exact(actual), _exact(expected)
    with np.errstate(all="ignore"):
        return ~np.asarray(np.isclose(got, wanted, tolerance.relative, tolerance.absolute, equal_nan=True))


def largest_difference(actual: Array, expected: Array) -> float:
    """Infinite where only one of the two is finite."""
    got, wanted = _exact(actual), _exact(converted(expected, actual.element))
    with np.errstate(all="ignore"):
        same = (got == wanted) | (np.isnan(got) & np.isnan(wanted))
        gaps = np.where(same, 0, np.abs(got - wanted))
    return float(np.where(np.isnan(gaps), np.inf, gaps).max(initial=0))


def _exact(array: Array) -> Elements:
    return array.data.astype(np.complex128 if isinstance(array.element, ComplexType) else np.float64)
