"""What the text of a C or C++ source says without a compiler: the headers that it includes, and what it defines."""

from __future__ import annotations

import contextlib
import functools
import os
import re
from pathlib import Path

from msgspec import Struct

from halflow_compiler.diagnostics import FilePosition
from halflow_compiler.settings import Settings
from halflow_parser.text.reading import UnreadableError, read_source

Identity = tuple[int, int, int, int] | None

_COMMENT_OR_STRING = re.compile(r"""//[^\n]*|/\*.*?(?:\*/|\Z)|("(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)')""", re.DOTALL)
_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*(["<])([^">\n\0]+)', re.MULTILINE)
_MOST_HEADERS = 2000


class WrittenFunction(Struct, frozen=True):
    position: FilePosition
    hiding_word: FilePosition | None  # the `static` or `inline` that keeps it from the linker
    word: str = ""


def identity(path: Path) -> Identity:
    """Changes whenever the file does."""
    try:
        status = path.stat()
    except (OSError, ValueError):
        return None
    return status.st_size, status.st_ino, status.st_mtime_ns, status.st_ctime_ns


def header_places(source: Path, settings: Settings) -> dict[Path, bool]:
    """Each place where a compiler looks for one of the source's headers, and whether it finds it there.

    Conditions are not evaluated, and the system's folders are left out.
    """
    folders = [Path(flag[2:]) for flag in settings.c_flags if flag.startswith("-I")]
    places: dict[Path, bool] = {}
    files = [source]
    for file in files:
        for opener, name in _includes(file, identity(file)) if len(files) < _MOST_HEADERS else ():
            for folder in [file.parent, *folders] if opener == '"' else folders:
                place = Path(os.path.normpath(folder / name))
                if place not in places:
                    places[place] = is_file(place)
                    files += [place] * places[place]
                if places[place]:
                    break
    return places


def is_file(path: Path) -> bool:
    with contextlib.suppress(OSError, ValueError):
        return path.is_file()
    return False


def written_function(source: Path, name: str) -> WrittenFunction | None:
    """The definition of a function, also in a file that does not compile, or whose compiler has dropped it."""
    code = _code(source)
    found = re.search(rf"(?<![\w.>]){re.escape(name)}\s*\((?:[^(){{}};]|\([^(){{}};]*\))*+\)[\w\s]*\{{", code)
    if found is None:
        return None
    # A function is also static when an earlier prototype says so.
    for mention in re.finditer(rf"(?<![\w.>]){re.escape(name)}\s*\(", code[: found.end()]):
        start = max(code.rfind(mark, 0, mention.start()) for mark in ";{}") + 1
        words = {word[0]: start + word.start() for word in re.finditer(r"\w+", code[start : mention.start()])}
        word = "static" if "static" in words else "inline" if "inline" in words and "extern" not in words else None
        if word and "=" not in code[start : mention.start()]:
            return WrittenFunction(_position(source, code, found.start()), _position(source, code, words[word]), word)
    return WrittenFunction(_position(source, code, found.start()), None)


def _position(source: Path, code: str, offset: int) -> FilePosition:
    return FilePosition(source, code.count("\n", 0, offset) + 1, offset - code.rfind("\n", 0, offset))


@functools.lru_cache(maxsize=4096)
def _includes(file: Path, _identity: Identity) -> list[tuple[str, str]]:
    return _INCLUDE.findall(_code(file))


def _code(file: Path) -> str:
    """The text, with blanks for its comments."""
    try:
        text = read_source(file).text
    except UnreadableError:
        return ""
    return _COMMENT_OR_STRING.sub(lambda match: match[1] or re.sub(r"[^\n]", " ", match[0]), text)
