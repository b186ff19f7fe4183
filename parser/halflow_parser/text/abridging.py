"""Reads a model's file without its weights, which are fetched when they are decoded.

As text they would take twice their size in memory, and filling that takes longer than parsing all the rest.
"""

from __future__ import annotations

import bisect
import mmap
import os
import re
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from halflow_parser import limits
from halflow_parser.text.excerpts import Excerpt

_LEAST_FILE_BYTES = 1 << 24
_KEPT_BYTES = 1 << 17  # of each string: enough for the parser and the checks to take it for weights
# Only in these places is a string sure to be read as an excerpt: a global, a constant and a resource.
_BEFORE_WEIGHTS = re.compile(
    rb'[ \t]*+(?:(?:util\.global [^"\n\r]{0,1000}=|%[\w$.-]++ = [\w.]++) dense<|[\w$.]++: )(?="0x)'
)


class _Omission(NamedTuple):
    offset: int  # in the abridged text
    string: range  # the bytes of the file, quotes included; all but the first `_KEPT_BYTES` and the last are left out

    @property
    def length(self) -> int:
        return len(self.string) - _KEPT_BYTES - 1


class Abridged(str):
    """Its lines have the numbers that they have in the file. It can be neither edited nor sent anywhere."""

    _descriptor: int
    _omissions: list[_Omission]

    def excerpt(self, start: int, end: int) -> Excerpt:
        index = bisect.bisect_right(self._omissions, start, key=lambda omission: omission.offset)
        if index == len(self._omissions) or (omission := self._omissions[index]).offset > end:
            return Excerpt(self, start, end)
        shift = omission.string.start + _KEPT_BYTES - omission.offset
        return Excerpt(_Stored(self), start + shift, end + shift + omission.length)

    def whole_offset(self, offset: int) -> int:
        return offset + sum(omission.length for omission in self._omissions if omission.offset <= offset)

    def whole(self) -> str:
        parts, done = [], 0
        for offset, string in self._omissions:
            parts += [self[done:offset], _Stored(self)[string.start + _KEPT_BYTES : string.stop - 1]]
            done = offset
        return "".join([*parts, self[done:]])


class _Stored:
    """The bytes of the file, as characters."""

    def __init__(self, owner: Abridged) -> None:
        self._owner = owner

    def __getitem__(self, part: slice) -> str:
        return os.pread(self._owner._descriptor, max(part.stop - part.start, 0), part.start).decode("latin-1")


def read_abridged(path: Path) -> Abridged | None:
    """None unless the file is large, is plain UTF-8 and has weights. `read_source` then reads it, or says why not."""
    try:
        if not hasattr(os, "pread") or not _LEAST_FILE_BYTES <= path.stat().st_size <= limits.FILE_BYTES:
            return None
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            parts, omissions, done, length = [], [], 0, 0
            for string in _weights_in(data):
                kept = data[string.start : string.start + _KEPT_BYTES].decode("ascii")
                parts.append(data[done : string.start].decode() + kept)
                done, length = string.stop - 1, length + len(parts[-1])
                omissions.append(_Omission(length, string))
            if not omissions or parts[0].startswith("\ufeff") or "\0" in parts[0]:
                return None
            text = Abridged("".join([*parts, data[done:].decode()]))
            text._omissions, text._descriptor = omissions, os.dup(file.fileno())
    except (OSError, ValueError):
        return None
    weakref.finalize(text, os.close, text._descriptor)
    return text


def _weights_in(data: mmap.mmap) -> Iterator[range]:
    start = 0
    while start < len(data):
        end = data.find(b"\n", start) % (len(data) + 1)  # the last line may have no end
        if end - start > _KEPT_BYTES and (before := _BEFORE_WEIGHTS.match(data, start)):
            closing = data.find(b'"', before.end() + 1, end)
            if closing - before.end() > _KEPT_BYTES and data[closing - 1] != ord("\\"):
                yield range(before.end(), closing + 1)
        start = end + 1
