"""Reads values in the spelling of `iree-run-module`, and a little more freely."""

from __future__ import annotations

import contextlib
import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO, TypeVar

import numpy as np

from halflow_parser.ir.types import F32, I1, ComplexType, FloatType, IntegerType, Type, bit_width
from halflow_runner.discovery.runnables import spell_type
from halflow_runner.protocol.failures import RunRefusal
from halflow_runner.protocol.limits import buffer_limit, describe_excess
from halflow_runner.protocol.requests import Input
from halflow_runner.protocol.tensors import TensorBytes
from halflow_runner.values import arrays
from halflow_runner.values.arrays import Array, Elements

_BARE_NUMBER = re.compile(r"[^=x]*|[-+]?0x[\da-f.]+(p[-+]?\d+)?", re.IGNORECASE)
_READS_ON = re.compile(r"\+(?![\d.]+(?:e[-+]?\d+)?(?:$|[\s,])|(?:inf|infinity|nan)(?:$|[\s,])|0x)", re.IGNORECASE)
_SEPARATORS = str.maketrans(dict.fromkeys(",;[]()", " "))
_WORDS = {"true": "1", "false": "0"}
_MOST_DIMENSIONS = 32
_LONGEST_QUOTE = 40

Given = TypeVar("Given", bound=Input)


class ValueReader:
    """Remembers its place in each file: `@` reads from the start, and `+` reads on."""

    def __init__(self, directory: Path) -> None:
        self.files: set[Path] = set()  # all that were looked for
        self.doubts: list[str] = []  # about values that IREE takes, and so we do
        self._directory = directory
        self._positions: dict[Path, int] = {}
        self._read_on: set[Path] = set()  # the raw files that hold several values

    def anew(self) -> ValueReader:
        """One that starts each file again, and adds to the same files and doubts."""
        other = ValueReader(self._directory)
        other.files, other.doubts = self.files, self.doubts
        return other

    def spread(self, values: Sequence[Given]) -> list[tuple[int, Given | str]]:
        """The values with their positions, where `*x.npy` has become `+x.npy` for each array left in it."""
        texts = [_unquote(value) if isinstance(value, str) else "" for value in values]
        contents = (_unquote(text.partition("=")[2]) for text in texts)
        self._read_on |= {self._path(content) for content in contents if _READS_ON.match(content)}
        probe, spread = self.anew(), list[tuple[int, Given | str]]()
        for position, (value, text) in enumerate(zip(values, texts, strict=True)):
            if text.startswith("*"):
                spread += [(position, f"+{text[1:]}") for _ in probe._arrays_left(text)]
                continue
            if text.endswith(".npy") and any(later.startswith("*") for later in texts[position:]):
                probe.read(text, F32)
            spread.append((position, value))
        return spread

    def read(self, value: Input, scalar_type: Type) -> Array:
        """A bare number gets `scalar_type`. A splat is not expanded."""
        if isinstance(value, TensorBytes):
            return arrays.from_tensor(value)
        text = _unquote(value)
        if text.startswith("@") or (text.startswith("+") and text.endswith(".npy")):
            return self._read_npy(text)
        if text.endswith((".npy", ".bin")) and "=" not in text:
            raise RunRefusal(f"{quote(text)} is not a value; did you mean `@{text}`?")
        if _is_bare_number(text):
            return _read_scalar("0" if text == "(null)" else text, scalar_type)
        head, _, content = text.removeprefix("&").partition("=")
        (shape, element), content = read_type(head), _unquote(content)
        if not content.startswith("@") and not _READS_ON.match(content):
            return Array(_read_elements(content, shape, element, self.doubts), element)
        if not content.endswith(".npy"):
            return self._read_raw(content, shape, element)
        array = self._read_npy(content)
        if array.data.shape != shape or not can_stand_for(array.element, element):
            raise RunRefusal(f"{content[1:]} holds {array.type}, not {spell_type(shape, element)}")
        return converted(array, element)

    def _path(self, reference: str) -> Path:
        return self._directory / _unquote(reference[1:])

    @contextlib.contextmanager
    def _opened(self, reference: str) -> Iterator[tuple[BinaryIO, int]]:
        """The file at the place to read from, and how many bytes are left."""
        path = self._path(reference)
        self.files.add(path.absolute())
        try:
            if not path.is_file():
                raise RunRefusal(f"there is no file {path}")
            with path.open("rb") as file:
                start = file.seek(0 if reference.startswith("@") else self._positions.get(path, 0))
                yield file, path.stat().st_size - start
                self._positions[path] = file.tell()
        except OSError as error:
            raise RunRefusal(f"cannot read {path}: {error.strerror}") from None

    def _arrays_left(self, reference: str) -> Iterator[Array]:
        while True:
            with self._opened(reference) as (_, left):
                if not left:
                    return
            yield self._read_npy(reference)

    def _read_npy(self, reference: str) -> Array:
        path = self._path(reference)
        if path.suffix != ".npy":
            raise RunRefusal(f"only a .npy file has a type of its own; give this one's, as in 4xf32={reference}")
        with self._opened(reference) as (file, left):
            if not left and file.tell():
                raise RunRefusal(f"{path.name} holds no more arrays")
            try:
                data = np.lib.format.read_array(file, allow_pickle=False)
            except Exception as error:  # numpy raises whatever its header parser hits, and MemoryError for a huge shape
                reason = "it holds Python objects, which are never unpickled" if "pickle" in str(error) else error
                raise RunRefusal(f"{path.name} is not a usable .npy file: {reason}") from None
        element = arrays.element_of_dtype(data.dtype)
        return Array(data.astype(arrays.dtype_of(element), copy=False), element)

    def _read_raw(self, reference: str, shape: tuple[int, ...], element: Type) -> Array:
        path, size = self._path(reference), arrays.stored_size(element, math.prod(shape))
        with self._opened(reference) as (file, left):
            if left < size or (left > size and path not in self._read_on):
                found = f"{left} bytes{' left' if file.tell() else ''}"
                raise RunRefusal(f"{path.name} has {found}, but {spell_type(shape, element)} takes {size}")
            return arrays.load(np.fromfile(file, np.uint8, size), element, shape)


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


def _unquote(text: str) -> str:
    text = text.strip()
    return text[1:-1].strip() if len(text) > 1 and text[0] == text[-1] and text[0] in "\"'" else text


def quote(text: str) -> str:
    return f"`{text if len(text) <= _LONGEST_QUOTE else text[:_LONGEST_QUOTE] + '...'}`"


def read_type(head: str) -> tuple[tuple[int, ...], Type]:
    """The shape and the element type in `2x4xf32`."""
    parts = re.fullmatch(r"((?:[0-9]{1,20}x)*+)([a-z].*)", "".join(head.split()))
    if parts is None:
        raise RunRefusal(f"{quote(head)} is not a shape and a type, such as 2x4xf32; each size must be a number")
    shape, element = tuple(map(int, parts[1].split("x")[:-1])), arrays.element_named(parts[2])
    if len(shape) > _MOST_DIMENSIONS:
        raise RunRefusal(f"a value may have {_MOST_DIMENSIONS} dimensions, not {len(shape)}")
    size = math.prod(size or 1 for size in shape) * arrays.dtype_of(element).itemsize
    if size > buffer_limit():
        raise RunRefusal(f"{spell_type(shape, element)} takes {describe_excess(size)}")
    return shape, element


def split_words(content: str) -> list[str]:
    return content.translate(_SEPARATORS).split()


def _read_scalar(text: str, type_: Type) -> Array:
    if not 1 <= len(split_words(text)) <= (2 if isinstance(type_, ComplexType) else 1):
        raise RunRefusal(f"{quote(text)} is neither one number nor a typed value, such as 4xf32=1 2 3 4")
    return Array(read_numbers(split_words(text), type_).reshape(()), type_, is_scalar=True)


def _read_elements(content: str, shape: tuple[int, ...], element: Type, doubts: list[str]) -> Elements:
    words, count = split_words(content), math.prod(shape)
    numbers = read_numbers(words, element) if words else np.zeros(1, arrays.dtype_of(element))
    if numbers.size == 1:
        return np.broadcast_to(numbers.reshape(()), shape)
    if numbers.size != count:
        raise RunRefusal(f"{spell_type(shape, element)} has {count} elements, but {numbers.size} are given")
    if doubt := _contradicting_brackets(content, len(words) // max(count, 1), shape, element):
        doubts.append(doubt)
    return numbers.reshape(shape)


def _contradicting_brackets(content: str, words_each: int, shape: tuple[int, ...], element: Type) -> str | None:
    """Each pair should hold one row, or one block of rows. IREE ignores them, and so hides a transposed value."""
    sizes = {math.prod(shape[first:]) for first in range(len(shape) + isinstance(element, ComplexType))} or {1}
    starts, words = [], 0
    for part in re.split(r"([\[\]])", content):
        if part == "[":
            starts.append(words)
        elif part != "]":
            words += len(split_words(part))
        elif starts and (held := (words - starts.pop()) // max(words_each, 1)) not in sizes:
            return f"brackets hold {held} elements, but a row of {spell_type(shape, element)} has {shape[-1]}"
    return None


def read_numbers(words: list[str], element: Type) -> Elements:
    dtype = arrays.dtype_of(element)
    if isinstance(element, ComplexType):
        if all(re.fullmatch(f"[0-9a-fA-F]{{{2 * dtype.itemsize}}}", word) for word in words):
            return np.frombuffer(bytes.fromhex("".join(words)), dtype)  # as IREE spells them
        words = [*words, "0"] if len(words) == 1 else words
        if len(words) % 2:
            raise RunRefusal("each complex number is a real and an imaginary part, as in (1,2)")
        return read_numbers(words, element.part).view(dtype)
    if isinstance(element, FloatType):
        return _read_floats(words, element)
    bits = np.array([_read_integer(word, element) % 2**64 for word in words], np.uint64)
    return arrays.extend(bits.astype(dtype), element)


def _read_floats(words: list[str], element: FloatType) -> Elements:
    try:
        written = np.array(words, np.float64)
    except ValueError:
        written = np.array([_read_float(word) for word in words], np.float64)
    with np.errstate(all="ignore"):
        numbers = written.astype(arrays.dtype_of(element))
        kept = np.abs(numbers.astype(np.float64))
        # The narrowest types have no infinity, and stop at their largest number.
        suspects = np.flatnonzero(~np.isfinite(kept) | (np.abs(written) > 1.5 * kept + 1))
    if lost := next((words[n] for n in suspects if "n" not in words[n].lower()), None):  # not `inf` or `nan`
        raise RunRefusal(f"{quote(lost)} does not fit in {element}")
    return numbers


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
    is_signed = isinstance(element, IntegerType) and element.prefix == "si"
    if not lowest <= number < 2 ** (width - is_signed):
        raise RunRefusal(f"{quote(word)} does not fit in {element}{', which is 0 or 1' if element == I1 else ''}")
    return number
