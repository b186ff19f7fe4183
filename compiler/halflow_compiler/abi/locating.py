"""Finds an object file and its source on disk."""

from __future__ import annotations

import contextlib
import re
from pathlib import Path

from msgspec import Struct

from halflow_compiler.abi.sources import WrittenFunction, header_places, identity, is_file, written_function
from halflow_compiler.settings import Settings

LANGUAGES = {".c": "c", ".cc": "c++", ".cpp": "c++", ".cxx": "c++"}
"""The sources that halflow compiles, by suffix."""

_NATIVE_SOURCES = (*LANGUAGES, ".s", ".S", ".rs", ".zig")
_SOURCES_OF_OBJECTS = {
    ".o": _NATIVE_SOURCES,
    ".obj": _NATIVE_SOURCES,
    ".bc": (*LANGUAGES, ".cu", ".ll"),
    ".spv": (".glsl", ".comp", ".hlsl", ".slang", ".spvasm"),
    ".ptx": (".cu",),
    ".co": (".cu", ".hip", ".cl"),
    ".hsaco": (".cu", ".hip", ".cl"),
}
_ARCHITECTURE_SUFFIX = re.compile(
    r"[_.-](x86[_-]?64|x86(_32)?|x64|amd64|aarch64|arm(_?(32|64))?|riscv(_?(32|64))?|sm_?\d+\w?|gfx\w+|comp|glsl)$"
)


class Whereabouts(Struct, frozen=True):
    path: Path | None = None  # the object, if it exists
    source: Path | None = None  # its source, if that exists
    newer: Path | None = None  # the source, or one of its headers, that has changed since the object was made
    consulted: tuple[Path, ...] = ()  # the answer changes only when one of these appears, changes or vanishes
    headers: tuple[Path, ...] = ()  # that the source includes, but for the system's
    is_obvious: bool = False  # there is no object, and the source is beside the MLIR file

    @property
    def needs_build(self) -> bool:
        return self.source is not None and (self.path is None or self.newer is not None)

    @property
    def c_source(self) -> Path | None:
        """The source, if it is C or C++."""
        return self.source if self.source and self.source.suffix in LANGUAGES else None

    def written_function(self, name: str) -> WrittenFunction | None:
        """In the C source or one of its headers."""
        files = (self.c_source, *self.headers) if self.c_source else ()
        return next(filter(None, (written_function(file, name) for file in files)), None)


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
        return Whereabouts()
    places = list(dict.fromkeys(folder / written for folder in search_folders(mlir_path, settings)))
    tried: list[Path] = []
    path = _first_file(places, tried)
    named = [source for spelled, source in settings.object_sources if spelled == written]
    home = [places[0].parent, mlir_path.absolute().parent] if mlir_path else []
    source = _first_file(named or _sources_in(home, written), tried)
    if source is None and not named:
        source = _first_file(_sources_in([place.parent for place in ([path] if path else places)], written), tried)
    elif path and not named and path.parent not in home and _first_file(_sources_in([path.parent], written), tried):
        path = None  # another kernel of the same name, with a source of its own
    headers = header_places(source, settings) if source else {}
    included = tuple(header for header, exists in headers.items() if exists)
    inputs = filter(None, [source, *included])
    newer = next((file for file in inputs if _modified(file) > _modified(path)), None) if path else None
    is_obvious = path is None and source is not None and source.parent in home
    return Whereabouts(path, source, newer, tuple(dict.fromkeys([*tried, *headers])), included, is_obvious)


def _sources_in(folders: list[Path], written: str) -> list[Path]:
    stem, suffixes = Path(written).stem, _SOURCES_OF_OBJECTS.get(Path(written).suffix, ())
    names = [name + suffix for name in (stem, _ARCHITECTURE_SUFFIX.sub("", stem)) for suffix in suffixes]
    return list(dict.fromkeys(folder / name for folder in folders for name in names))


def source_name(written: str) -> str:
    """What a new C source for an object should be called."""
    return f"{_ARCHITECTURE_SUFFIX.sub('', Path(written).stem)}.c"


def _first_file(places: list[Path], tried: list[Path]) -> Path | None:
    for place in places:
        tried.append(place)
        if is_file(place):
            return place
    return None


def _modified(path: Path) -> int:
    return known[2] if (known := identity(path)) else 0
