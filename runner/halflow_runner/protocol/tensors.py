"""A value's bytes, in a form that can be sent between processes and read without numpy."""

from __future__ import annotations

import io
import math
import re
import struct

from msgspec import Struct

_FLOAT_CODES = {"f16": "e", "f32": "f", "f64": "d"}
_INTEGER_CODES = {1: "b", 2: "h", 4: "i", 8: "q"}
_COMPLEX_PARTS = {"complex<f32>": "f32", "complex<f64>": "f64"}

RELATIVE_TOLERANCE = 1e-5


def absolute_tolerance(element: str) -> float:
    """That of `iree-run-module --expected_output`, for a float type."""
    return {"f16": 1e-3, "bf16": 1e-2}.get(element, 1e-4)


def is_close(actual: float, expected: float, element: str) -> bool:
    """Whether an element meets its expectation."""
    if actual == expected or (math.isnan(actual) and math.isnan(expected)):
        return True
    is_float = element.startswith(("f", "bf", "complex")) and math.isfinite(expected)
    return is_float and abs(actual - expected) <= absolute_tolerance(element) + RELATIVE_TOLERANCE * abs(expected)


class TensorBytes(Struct, frozen=True):
    """Row-major and little-endian. Integers narrower than a byte take one each; 8-bit floats are widened to f32."""

    shape: tuple[int, ...]
    element: str  # as MLIR spells it
    data: bytes

    @property
    def count(self) -> int:
        return math.prod(self.shape)

    def numbers(self, start: int = 0, stop: int | None = None) -> list[float]:
        """A range of the elements. Of a complex number, its magnitude."""
        size = self._item_size
        data = self.data[start * size : None if stop is None else stop * size]
        if part := _COMPLEX_PARTS.get(self.element):
            return [math.hypot(*pair) for pair in struct.iter_unpack(f"<2{_FLOAT_CODES[part]}", data)]
        if self.element == "bf16":
            data, size = _widen_bf16(data), 4
        return list(struct.unpack(f"<{len(data) // size}{self._struct_code}", data))

    def to_npy(self) -> bytes:
        """The contents of a `.npy` file. That format has no bf16, which is widened to f32."""
        import numpy as np  # the server and the command line need it for nothing else

        data, size = (_widen_bf16(self.data), 4) if self.element == "bf16" else (self.data, self._item_size)
        file = io.BytesIO()
        np.save(file, np.frombuffer(data, f"<{self._npy_kind}{size}").reshape(self.shape))
        return file.getvalue()

    @property
    def _item_size(self) -> int:
        if self.element.startswith("f") and self.element not in _FLOAT_CODES:
            return 4
        digits = re.search(r"\d+", self.element)
        bits = (int(digits[0]) if digits else 64) * (2 if self.element in _COMPLEX_PARTS else 1)
        return 1 << (max(bits, 8) - 1).bit_length() - 3

    @property
    def _npy_kind(self) -> str:
        if self.element == "i1":
            return "b"
        return {"c": "c", "f": "f", "b": "f", "u": "u"}.get(self.element[0], "i")

    @property
    def _struct_code(self) -> str:
        if self._npy_kind == "f":
            return _FLOAT_CODES.get(self.element, "f")
        code = _INTEGER_CODES[self._item_size]
        return code.upper() if self._npy_kind == "u" else code


def _widen_bf16(data: bytes) -> bytes:
    wide = bytearray(2 * len(data))
    wide[2::4], wide[3::4] = data[0::2], data[1::2]
    return bytes(wide)
