"""Writes files: the user's, and those of the cache, where halflow keeps what it can make again."""

from __future__ import annotations

import contextlib
import errno
import hashlib
import os
import shutil
from pathlib import Path

_DIGEST_LENGTH = 32
_MOST_CACHED = 4096


def write_atomically(path: Path, content: bytes) -> None:
    """Gives a file new content, or leaves it as it was. Its mode, its owner and the links to it are kept."""
    if path.exists() and not path.is_file():  # a device or a pipe
        path.write_bytes(content)
        return
    target = path.resolve()
    old = target.stat() if target.exists() else None
    if old and not os.access(target, os.W_OK):
        raise PermissionError(errno.EACCES, "the file is write-protected")
    draft = target.with_name(f".halflow-{os.urandom(4).hex()}.tmp")
    try:
        if old and (old.st_nlink > 1 or not os.access(target.parent, os.W_OK)):
            _overwrite(target, content, old.st_size)
            return
        draft.write_bytes(content)
        if old and (old.st_uid, old.st_gid) != ((new := draft.stat()).st_uid, new.st_gid):
            _overwrite(target, content, old.st_size)
            return
        if old:
            shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _overwrite(path: Path, content: bytes, old_size: int) -> None:
    """For a file that another cannot stand in for. It grows first, so that a full disk stops this before any loss."""
    append(path, content[old_size:])
    with path.open("r+b") as file:
        file.write(content)
        file.truncate()


def append(path: Path, content: bytes) -> None:
    """Adds all of it, or nothing."""
    old_size = path.stat().st_size if path.exists() else 0
    try:
        with path.open("ab") as file:
            file.write(content)
    except BaseException:
        with contextlib.suppress(OSError):
            os.truncate(path, old_size)
        raise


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
