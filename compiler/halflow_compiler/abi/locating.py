"""Finds an object file and its C source on disk."""

from __future__ import annotations

import contextlib
import re
from pathlib import Path

from msgspec import Struct

from halflow_compiler.settings import Settings

_SOURCE_SUFFIX = ".c"
_ARCHITECTURE_SUFFIX = re.compile(r"[_.-](x86[_-]?64|x86(_32)?|x64|amd64|aarch64|arm(_?(32|64))?|riscv(_?(32|64))?)$")


class Whereabouts(Struct, frozen=True):
    path: Path | None  # the object, if it exists
    source: Path | None  # its C source, if that exists
    is_stale: bool  # both exist, and the source is newer
    consulted: tuple[Path, ...]  # the answer changes only when one of these appears, changes or vanishes

    @property
    def needs_build(self) -> bool:
        return self.source is not None and (self.path is None or self.is_stale)


def search_folders(mlir_path: Path | None, settings: Settings) -> list[Path]:
    """IREE tries the working directory and the search path. The file's own folders, which it never tries, stand in
    for a working directory that an editor cannot know.
    """
    folders = list(mlir_path.absolute().parents) if mlir_path else []
    with contextlib.suppress(OSError):
        folders.append(Path.cwd())
    return list(dict.fromkeys([*folders, *settings.object_search_paths]))


def locate(written: str, mlir_path: Path | None, settings: Settings) -> Whereabouts:
    """Looks for the object whose path the MLIR file spells as `written`."""
    if not Path(written).name:
        return Whereabouts(None, None, False, ())
    places = list(dict.fromkeys(folder / written for folder in search_folders(mlir_path, settings)))
    path, tried_objects = _first_file(places)
    source, tried_sources = _first_file(_source_places(written, [path] if path else places, mlir_path, settings))
    is_stale = path is not None and source is not None and _modified(source) > _modified(path)
    return Whereabouts(path, source, is_stale, (*tried_objects, *tried_sources))


def _source_places(written: str, objects: list[Path], mlir_path: Path | None, settings: Settings) -> list[Path]:
    named = [source for spelled, source in settings.object_sources if spelled == written]
    if named or Path(written).suffix not in (".o", ".obj"):
        return named
    stem = Path(written).stem
    names = [name + _SOURCE_SUFFIX for name in (stem, _ARCHITECTURE_SUFFIX.sub("", stem))]
    beside_mlir = [mlir_path.absolute().parent] if mlir_path else []
    folders = [*(path.parent for path in objects), *beside_mlir]
    return list(dict.fromkeys(folder / name for folder in folders for name in names))


def _first_file(places: list[Path]) -> tuple[Path | None, list[Path]]:
    for position, place in enumerate(places):
        with contextlib.suppress(OSError, ValueError):
            if place.is_file():
                return place, places[: position + 1]
    return None, places


def _modified(path: Path) -> int:
    try:
        return path.stat().st_mtime_ns
    except OSError:
        return 0
