"""Reads the archives of `--parameters`: IREE's `.irpa`, and `.safetensors`. Their bytes stay in the file."""

from __future__ import annotations

import functools
import json
import mmap
import struct
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import Struct

from halflow_runner.protocol.failures import RunRefusal
from halflow_runner.protocol.limits import buffer_limit, describe_excess

# Magic, version, size, next header, flags, entry count, then the offset and length of entries, names and data.
_IRPA_HEADER = struct.Struct("<4sHH10Q")
# Size, type, flags, the offset and length of its name and its metadata, alignment.
_IRPA_ENTRY = struct.Struct("<QI6Q")
_IRPA_SPLAT, _IRPA_DATA = struct.Struct("<Q16sB"), struct.Struct("<2Q")
_SKIP, _SPLAT, _DATA = range(3)
_ENTRY_ALIGNMENT = 16


class _Splat(Struct, frozen=True):
    pattern: bytes
    length: int


class _Archive(Struct, frozen=True):
    scope: str
    path: Path
    version: tuple[int, int]  # so that a changed file is read again, and its program compiled again


class Parameters(Struct, frozen=True):
    archives: tuple[_Archive, ...]

    def __call__(self, scope: str, key: str) -> memoryview | None:
        entries = (_entries(archive).get(key) for archive in self.archives if archive.scope == scope)
        entry = next((each for each in entries if each is not None), None)
        if not isinstance(entry, _Splat):
            return entry
        if entry.length > buffer_limit():
            raise RunRefusal(f"the parameter `{key}` takes {describe_excess(entry.length)}")
        return memoryview(entry.pattern * -(-entry.length // len(entry.pattern)))[: entry.length]


def open_parameters(flags: Sequence[str], directory: Path) -> Parameters | None:
    """Each flag is `FILE` or `scope=FILE`. Raises RunRefusal."""
    archives = []
    for flag in flags:
        scope, _, file = flag.partition("=") if "=" in flag else ("", "", flag)
        if not (path := directory / file).is_file():
            raise RunRefusal(f"there is no parameter file {path}")
        archives.append(_Archive(scope, path, (path.stat().st_mtime_ns, path.stat().st_size)))
        _entries(archives[-1])
    return Parameters(tuple(archives)) if archives else None


@functools.lru_cache(maxsize=16)
def _entries(archive: _Archive) -> dict[str, memoryview | _Splat]:
    path = archive.path
    read = {".irpa": _read_irpa, ".safetensors": _read_safetensors}.get(path.suffix)
    if read is None:
        advice = "iree-convert-parameters makes an .irpa of it"
        raise RunRefusal(f"halflow reads parameters from .irpa and .safetensors files, not {path.name}; {advice}")
    try:
        with path.open("rb") as file:
            return dict(read(memoryview(mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ))))
    except OSError as error:
        raise RunRefusal(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError, struct.error) as error:
        raise RunRefusal(f"{path.name} is not a usable {path.suffix} file: {error}") from None


def _part(data: memoryview, start: int, length: int) -> memoryview:
    if min(start, length) < 0 or start + length > len(data):
        raise ValueError("it is shorter than its index says")
    return data[start : start + length]


def _read_safetensors(data: memoryview) -> Iterator[tuple[str, memoryview | _Splat]]:
    (length,) = struct.unpack_from("<Q", data)
    for name, entry in json.loads(bytes(_part(data, 8, length))).items():
        if name != "__metadata__":
            start, end = entry["data_offsets"]
            yield name, _part(data[8 + length :], start, end - start)


def _read_irpa(data: memoryview) -> Iterator[tuple[str, memoryview | _Splat]]:
    """A file may hold several archives, each with offsets from its own header."""
    while True:
        magic, version, _, _, following, _, count, *bounds = _IRPA_HEADER.unpack_from(data)
        if magic != b"IRPA" or version:
            raise ValueError("it does not start with the header of version 0")
        entries, names, storage = (_part(data, *bounds[at : at + 2]) for at in (0, 2, 4))
        for _ in range(count):
            size, kind, _, name_start, name_length, *_ = _IRPA_ENTRY.unpack_from(entries)
            name = str(_part(names, name_start, name_length), "utf-8")
            if kind == _DATA:
                yield name, _part(storage, *_IRPA_DATA.unpack_from(entries, _IRPA_ENTRY.size))
            elif kind == _SPLAT:
                length, pattern, pattern_length = _IRPA_SPLAT.unpack_from(entries, _IRPA_ENTRY.size)
                yield name, _Splat(pattern[: pattern_length or 1], length)
            elif kind != _SKIP:
                raise ValueError(f"`{name}` is kept in another file")
            entries = entries[-(-max(size, _IRPA_ENTRY.size) // _ENTRY_ALIGNMENT) * _ENTRY_ALIGNMENT :]
        if not following:
            return
        data = data[following:]
