"""A value's bytes, in a form that can be sent between processes."""

from __future__ import annotations

import math

from msgspec import Struct


class TensorBytes(Struct, frozen=True):
    """Row-major and little-endian. Integers narrower than a byte take one each; 8-bit floats are widened to f32."""

    shape: tuple[int, ...]
    element: str  # as MLIR spells it
    data: bytes

    @property
    def count(self) -> int:
        return math.prod(self.shape)
