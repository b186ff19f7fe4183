"""Decodes files as people save them, and writes them back the same way."""

from __future__ import annotations

import codecs
import json
import mmap
import os
import stat
from pathlib import Path
from typing import BinaryIO

from msgspec import Struct

from halflow_parser import limits
from halflow_parser.files import write_atomically

_BYTECODE = b"ML\xefR"
_SAMPLE = 4096
_LEAST_MAPPED = 1 << 24

BYTECODE_MESSAGE = "this is MLIR bytecode; turn it into text with `iree-opt FILE -o FILE.mlir`"


class UnreadableError(Exception):
    """The message names the file and the cause."""


class SourceText(Struct, frozen=True):
    text: str  # with the file's own line ends, and without a byte order mark
    encoding: str = "utf-8"
    start: bytes = b""  # the first bytes, which show the byte order


def read_source(path: Path, *, may_map: bool = False, to_rewrite: bool = False) -> SourceText:
    """Mapping a large file saves a copy. It is not for a server, which would die if the file shrank just then.

    Text that is read `to_rewrite` keeps the bytes that its encoding has no character for, and cannot be printed.
    """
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
        return decode(data, "surrogateescape" if to_rewrite else "replace")
    except UnreadableError as error:
        raise UnreadableError(f"{path}: {error}") from None


def _mapped(file: BinaryIO) -> mmap.mmap | None:
    try:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    except (OSError, ValueError):  # not every file system can
        return None


def decode(data: bytes | mmap.mmap, errors: str = "replace") -> SourceText:
    start = data[:4]
    if start == _BYTECODE:
        raise UnreadableError(BYTECODE_MESSAGE)
    encoding = json.detect_encoding(start)  # MLIR, like JSON, starts with ASCII
    try:
        text = str(data, encoding, errors if encoding.startswith("utf-8") else "strict")
    except UnicodeDecodeError as error:
        raise UnreadableError(f"not valid {error.encoding} at byte {error.start}") from None
    if "\0" in text[:_SAMPLE]:
        raise UnreadableError("this is a binary file, not MLIR text")
    return SourceText(text, encoding, start)


def write_source(path: Path, source: SourceText) -> None:
    text, encoding = source.text, source.encoding
    if source.start.startswith((codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)):  # Python would write its own byte order
        text, encoding = f"\ufeff{text}", f"{encoding}-be"
    try:
        write_atomically(path, text.encode(encoding, "surrogateescape"))
    except (OSError, UnicodeEncodeError) as error:
        raise UnreadableError(f"{path}: cannot be written: {getattr(error, 'strerror', None) or error}") from None


def looks_like_bytecode(text: str) -> bool:
    """For text that an editor has decoded, replacing the byte that is not UTF-8."""
    return text.startswith("ML") and text[3:4] == "R" and not text[2].isascii()
