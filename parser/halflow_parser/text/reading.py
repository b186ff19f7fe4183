"""Decodes files as people save them, and writes them back the same way."""

from __future__ import annotations

import codecs
import mmap
import os
import shutil
import stat
from pathlib import Path
from typing import BinaryIO

from msgspec import Struct

from halflow_parser import limits

_BYTECODE = b"ML\xefR"
# UTF-32 comes first, as its little-endian mark starts with that of UTF-16.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
_SAMPLE = 4096
_LEAST_MAPPED = 1 << 24

BYTECODE_MESSAGE = "this is MLIR bytecode; turn it into text with `iree-opt FILE -o FILE.mlir`"


class UnreadableError(Exception):
    """The message names the file and the cause."""


class SourceText(Struct, frozen=True):
    text: str  # with the file's own line ends, and without a byte order mark
    encoding: str = "utf-8"
    mark: bytes = b""


def read_source(path: Path, *, may_map: bool = False) -> SourceText:
    """Mapping a large file saves a copy. It is not for a server, which would die if the file shrank just then."""
    try:
        with path.open("rb") as file:
            status = os.fstat(file.fileno())
            size = status.st_size if stat.S_ISREG(status.st_mode) else 0
            data: bytes | mmap.mmap | None = None
            if size <= limits.FILE_BYTES:
                data = _mapped(file) if may_map and size >= _LEAST_MAPPED else None
                data = data or file.read(size + 1 if size else limits.FILE_BYTES + 1)
    except OSError as error:
        raise UnreadableError(f"{path}: {error.strerror or error}") from None
    if data is None or len(data) > limits.FILE_BYTES:
        raise UnreadableError(f"{path}: larger than the limit of {limits.FILE_BYTES >> 20} MB")
    try:
        return decode(data)
    except UnreadableError as error:
        raise UnreadableError(f"{path}: {error}") from None


def _mapped(file: BinaryIO) -> mmap.mmap | None:
    try:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    except (OSError, ValueError):  # not every file system can
        return None


def decode(data: bytes | mmap.mmap) -> SourceText:
    sample = data[:_SAMPLE]
    if sample.startswith(_BYTECODE):
        raise UnreadableError(BYTECODE_MESSAGE)
    mark = next((mark for mark in _MARKS if sample.startswith(mark)), b"")
    encoding = _MARKS.get(mark) or _unmarked_encoding(sample)
    body = memoryview(data)[len(mark) :]
    try:
        return SourceText(str(body, encoding), encoding, mark)
    except UnicodeDecodeError as error:
        if encoding != "utf-8":
            raise UnreadableError(f"not valid {encoding} at byte {error.start + len(mark)}") from None
        # Every byte is a Latin-1 character, so the file can be written back unchanged.
        return SourceText(str(body, "latin-1"), "latin-1", mark)


def _unmarked_encoding(sample: bytes) -> str:
    if b"\0" not in sample:
        return "utf-8"
    for encoding, high_bytes, low_bytes in (
        ("utf-16-le", sample[1::2], sample[::2]),
        ("utf-16-be", sample[::2], sample[1::2]),
    ):
        if high_bytes.count(0) > len(high_bytes) * 0.8 and low_bytes.count(0) < len(low_bytes) * 0.05:
            return encoding
    raise UnreadableError("this is a binary file, not MLIR text")


def write_source(path: Path, source: SourceText) -> None:
    """Replaces the file in one step, keeping its mode and any link to it."""
    target = path.resolve()
    draft = target.with_name(f".{target.name}.{os.getpid()}.tmp")
    try:
        draft.write_bytes(source.mark + source.text.encode(source.encoding))
        shutil.copymode(target, draft)
        draft.replace(target)
    except (OSError, UnicodeEncodeError) as error:
        draft.unlink(missing_ok=True)
        raise UnreadableError(f"{path}: cannot be written: {getattr(error, 'strerror', None) or error}") from None


def looks_like_bytecode(text: str) -> bool:
    """For text that an editor has decoded, replacing the byte that is not UTF-8."""
    return text.startswith("ML") and text[3:4] == "R" and not text[2].isascii()
