"""Reads values in the spelling of `iree-run-module`, and a little more freely."""

from __future__ import annotations

import math
import re
from pathlib import Path

import numpy as np

from halflow_parser.ir.types import I1, ComplexType, FloatType, Type, bit_width
from halflow_runner.discovery.runnables import spell_type
from halflow_runner.protocol.failures import RunRefusal
from halflow_runner.protocol.limits import buffer_limit, describe_excess
from halflow_runner.protocol.requests import Input
from halflow_runner.protocol.tensors import TensorBytes
from halflow_runner.values import arrays
from halflow_runner.values.arrays import Array, Elements

_BARE_NUMBER = re.compile(r"[^=x]*|[-+]?0x[\da-f.]+(p[-+]?\d+)?", re.IGNORECASE)
_SEPARATORS = re.compile(r"[\s,;\[\]()]+")
_WORDS = {"true": "1", "false": "0"}
_MOST_DIMENSIONS = 32
_LONGEST_QUOTE = 40


class ValueReader:
    """Remembers its place in each `.npy` file, as `+x.npy` reads the array after the last."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._positions: dict[Path, int] = {}

    def read(self, value: Input, scalar_type: Type) -> Array:
        """A bare number gets `scalar_type`. A splat is not expanded."""
        if isinstance(value, TensorBytes):
            return arrays.from_tensor(value)
        text = _unquote(value)
        if text.startswith("@") or (text.startswith("+") and text.endswith(".npy")):
            return self._read_npy(text)
        if _is_bare_number(text):
            return _read_scalar(text, scalar_type)
        shape, element, content = _split(text)
        if not content.startswith("@"):
            return Array(_read_elements(content, shape, element), element)
        if not content.endswith(".npy"):
            return self._read_raw(content, shape, element)
        array = self._read_npy(content)
        if array.data.shape != shape or not can_stand_for(array.element, element):
            raise RunRefusal(f"{content[1:]} holds {array.type}, not {spell_type(shape, element)}")
        return converted(array, element)

    def _path(self, reference: str) -> Path:
        return self._directory / _unquote(reference[1:])

    def _read_npy(self, reference: str) -> Array:
        path = self._path(reference)
        if path.suffix != ".npy":
            raise RunRefusal(f"only a .npy file has a type of its own; give this one's, as in 4xf32={reference}")
        try:
            with _regular_file(path).open("rb") as file:
                file.seek(self._positions.get(path, 0) if reference.startswith("+") else 0)
                data = np.lib.format.read_array(file, allow_pickle=False)
                self._positions[path] = file.tell()
        except OSError as error:
            raise RunRefusal(f"cannot read {path}: {error.strerror}") from None
        except Exception as error:  # numpy raises whatever its header parser hits, and MemoryError for a huge shape
            reason = "it holds Python objects, which are never unpickled" if "pickle" in str(error) else error
            raise RunRefusal(f"{path.name} is not a usable .npy file: {reason}") from None
        element = arrays.element_of_dtype(data.dtype)
        return Array(data.astype(arrays.dtype_of(element), copy=False), element)

    def _read_raw(self, reference: str, shape: tuple[int, ...], element: Type) -> Array:
        path, size = self._path(reference), arrays.stored_size(element, math.prod(shape))
        try:
            found = _regular_file(path).stat().st_size
            if found != size:
                raise RunRefusal(f"{path.name} has {found} bytes, but {spell_type(shape, element)} takes {size}")
            return arrays.load(np.fromfile(path, np.uint8), element, shape)
        except OSError as error:
            raise RunRefusal(f"cannot read {path}: {error.strerror}") from None


def can_stand_for(given: Type, wanted: Type) -> bool:
    """Signedness does not count, as in IREE. A type that `.npy` lacks may come as the type that holds it."""
    have, need = arrays.dtype_of(given), arrays.dtype_of(wanted)
    if isinstance(wanted, FloatType):
        return have == need or (have == np.float32 and wanted.width < 32 and need != np.float16)
    return have == need or (have.kind in "iub" and need.kind in "iub" and have.itemsize == need.itemsize)


def converted(array: Array, element: Type) -> Array:
    if array.element == element:
        return array
    return Array(arrays.extend(array.data.astype(arrays.dtype_of(element), copy=False), element), element)


def _is_bare_number(text: str) -> bool:
    """`0xf32` could be a number, but IREE takes it for an empty tensor."""
    return bool(_BARE_NUMBER.fullmatch(text)) and not re.fullmatch(r"(?:0x)?(?:[su]?i\d+|b?f(?:16|32|64))", text)


def _regular_file(path: Path) -> Path:
    if not path.is_file():
        raise RunRefusal(f"there is no file {path}")
    return path


def _unquote(text: str) -> str:
    text = text.strip()
    return text[1:-1].strip() if len(text) > 1 and text[0] == text[-1] and text[0] in "\"'" else text


def quote(text: str) -> str:
    return f"`{text if len(text) <= _LONGEST_QUOTE else text[:_LONGEST_QUOTE] + '...'}`"


def _split(text: str) -> tuple[tuple[int, ...], Type, str]:
    head, _, content = text.removeprefix("&").partition("=")
    parts = re.fullmatch(r"((?:[0-9]{1,20}x)*+)([a-z].*)", "".join(head.split()))
    if parts is None:
        raise RunRefusal(f"{quote(head)} is not a shape and a type, such as 2x4xf32; each size must be a number")
    shape, element = tuple(map(int, parts[1].split("x")[:-1])), arrays.element_named(parts[2])
    if len(shape) > _MOST_DIMENSIONS:
        raise RunRefusal(f"a value may have {_MOST_DIMENSIONS} dimensions, not {len(shape)}")
    size = math.prod(size or 1 for size in shape) * arrays.dtype_of(element).itemsize
    if size > buffer_limit():
        raise RunRefusal(f"{spell_type(shape, element)} takes {describe_excess(size)}")
    return shape, element, _unquote(content)


def split_words(content: str) -> list[str]:
    return _SEPARATORS.sub(" ", content).split()


def _read_scalar(text: str, type_: Type) -> Array:
    if not 1 <= len(split_words(text)) <= (2 if isinstance(type_, ComplexType) else 1):
        raise RunRefusal(f"{quote(text)} is neither one number nor a typed value, such as 4xf32=1 2 3 4")
    return Array(read_numbers(split_words(text), type_).reshape(()), type_, is_scalar=True)


def _read_elements(content: str, shape: tuple[int, ...], element: Type) -> Elements:
    words, count = split_words(content), math.prod(shape)
    numbers = read_numbers(words, element) if words else np.zeros(1, arrays.dtype_of(element))
    if numbers.size == 1:
        return np.broadcast_to(numbers.reshape(()), shape)
    if numbers.size != count:
        raise RunRefusal(f"{spell_type(shape, element)} has {count} elements, but {numbers.size} are given")
    return numbers.reshape(shape)


def read_numbers(words: list[str], element: Type) -> Elements:
    dtype = arrays.dtype_of(element)
    if isinstance(element, ComplexType):
        words = [*words, "0"] if len(words) == 1 else words
        if len(words) % 2:
            raise RunRefusal("each complex number is a real and an imaginary part, as in (1,2)")
        return read_numbers(words, element.part).view(dtype)
    if isinstance(element, FloatType):
        with np.errstate(over="ignore"):
            return np.array([_read_float(word) for word in words], np.float64).astype(dtype)
    bits = np.array([_read_integer(word, element) % 2**64 for word in words], np.uint64)
    return arrays.extend(bits.astype(dtype), element)


def _read_float(word: str) -> float:
    try:
        return float.fromhex(word) if "x" in word.lower() else float(word)
    except (ValueError, OverflowError):
        raise RunRefusal(f"{quote(word)} is not a number") from None


def _read_integer(word: str, element: Type) -> int:
    word = _WORDS.get(word.lower(), word)
    try:
        number = int(word, 8 if re.fullmatch("[-+]?0[0-7]+", word) else 0)  # as C's strtol does
    except ValueError:
        real = _read_float(word)
        if not real.is_integer():
            raise RunRefusal(f"{quote(word)} is not a whole number, as {element} needs") from None
        number = int(real)
    width = bit_width(element) or 64
    lowest = 0 if arrays.is_unsigned(element) else -(2 ** (width - 1))
    if not lowest <= number < 2**width:
        raise RunRefusal(f"{quote(word)} does not fit in {element}{', which is 0 or 1' if element == I1 else ''}")
    return number
