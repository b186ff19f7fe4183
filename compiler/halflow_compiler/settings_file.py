"""Finds and reads `halflow.toml`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import msgspec

from halflow_compiler.settings import HARMLESS_C_FLAG, Settings
from halflow_parser.text.reading import UnreadableError, read_source

FILE_NAME = "halflow.toml"
FORMAT_VERSION = 1


class SettingsError(Exception):
    """The message names the file, the key and what it takes."""


class _Stored(msgspec.Struct, rename="kebab"):
    version: int = FORMAT_VERSION
    ignore: list[str] = []
    iree_verifier: bool | None = None
    object_search_paths: list[str] = []
    object_sources: dict[str, str] = {}
    c_flags: list[str] = []
    timeout: Annotated[float, msgspec.Meta(gt=0, le=1e6)] = Settings().timeout
    threads: Annotated[int, msgspec.Meta(ge=1, le=1024)] | None = None


def find_settings_file(path: Path) -> Path | None:
    """The nearest `halflow.toml` in the file's folder or above it."""
    for folder in path.absolute().parents:
        try:
            if (folder / FILE_NAME).is_file():
                return folder / FILE_NAME
        except (OSError, ValueError):
            continue
    return None


def load_settings(path: Path | None) -> Settings:
    """The settings for an MLIR file; the defaults for an untitled one."""
    found = find_settings_file(path) if path else None
    if found is None:
        return Settings()
    stored, folder = _read(found), found.parent
    return Settings(
        ignore=tuple(stored.ignore),
        iree_verifier=stored.iree_verifier,
        object_search_paths=tuple(folder / entry for entry in stored.object_search_paths),
        object_sources=tuple((name, folder / source) for name, source in stored.object_sources.items()),
        c_flags=tuple(f"-I{folder / flag[2:]}" if flag.startswith("-I") else flag for flag in stored.c_flags),
        timeout=stored.timeout,
        threads=stored.threads,
    )


def _read(path: Path) -> _Stored:
    import tomllib

    try:
        table = {key.replace("_", "-"): value for key, value in tomllib.loads(read_source(path).text).items()}
        if isinstance(version := table.get("version"), int) and version > FORMAT_VERSION:
            raise SettingsError(f"{path}: version {version} needs a newer halflow; this one reads {FORMAT_VERSION}")
        _refuse_unknown_keys(path, table)
        stored = msgspec.convert(table, _Stored)
    except UnreadableError as error:
        raise SettingsError(str(error)) from None
    except (tomllib.TOMLDecodeError, msgspec.ValidationError, RecursionError) as error:
        raise SettingsError(f"{path}: {str(error).replace('`$.', '`')}") from None
    for flag in stored.c_flags:
        if not HARMLESS_C_FLAG.fullmatch(flag):
            raise SettingsError(f"{path}: `c-flags` takes only -I, -D, -U, -O, -std= and -m flags, not `{flag}`")
    return stored


def _refuse_unknown_keys(path: Path, table: dict[str, object]) -> None:
    import difflib

    known = _Stored.__struct_encode_fields__
    for key in table:
        if key not in known:
            nearest = difflib.get_close_matches(key, known, n=1)
            advice = f"did you mean `{nearest[0]}`?" if nearest else f"the settings are {', '.join(known)}"
            raise SettingsError(f"{path}: unknown setting `{key}`; {advice}")
