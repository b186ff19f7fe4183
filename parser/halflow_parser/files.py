"""Writes files: the user's, and those of the cache, where halflow keeps what it can make again."""

from __future__ import annotations

import contextlib
import hashlib
import os
import shutil
from pathlib import Path

_DIGEST_LENGTH = 32
_MOST_CACHED = 4096


def write_atomically(path: Path, content: bytes) -> None:
    """Replaces a file in one step, keeping its mode and any symbolic link to it."""
    target = path.resolve()
    draft = target.with_name(f".{target.name}.{os.urandom(4).hex()}.tmp")
    try:
        draft.write_bytes(content)
        with contextlib.suppress(FileNotFoundError):
            shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:_DIGEST_LENGTH]


def cache_folder(name: str) -> Path:
    """A folder of the user's cache. If it cannot be made, writing to it will say why."""
    # A relative path would put the cache in the workspace, whose files are not trusted.
    bases = Path(os.environ.get("XDG_CACHE_HOME", "")), Path(os.path.expanduser("~/.cache"))  # noqa: PTH111  Path's raises without a home
    folder = next(filter(Path.is_absolute, bases), Path(os.devnull)) / "halflow" / name
    with contextlib.suppress(OSError):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def recall(folder: str, key: bytes) -> bytes | None:
    """What `remember` stored under a key, unless it has been damaged since."""
    try:
        entry = (cache_folder(folder) / digest(key)).read_bytes()
    except OSError:
        return None
    content = entry[_DIGEST_LENGTH:]
    return content if entry[:_DIGEST_LENGTH] == digest(content).encode() else None


def remember(folder: str, key: bytes, content: bytes) -> None:
    with contextlib.suppress(OSError):  # without a cache, things only take longer
        path = cache_folder(folder) / digest(key)
        write_atomically(path, digest(content).encode() + content)
        if path.name.startswith("00"):  # one write in 256
            for old in sorted(path.parent.iterdir(), key=lambda entry: entry.stat().st_mtime)[:-_MOST_CACHED]:
                old.unlink()
