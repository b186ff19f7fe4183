"""Compiles C sources into a cache, and turns object references into files that can be linked.

A cached object is named by the hash of its own bytes, and an entry names it together with the identity of every file
that went into it. Both are renamed into place, so a reader sees a whole build or none, and damage shows as a miss.
"""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

import msgspec

from halflow_compiler.abi.locating import locate, search_folders
from halflow_compiler.abi.objects import ObjectReference
from halflow_compiler.diagnostics import FilePosition
from halflow_compiler.settings import HARMLESS_C_FLAG, Settings
from halflow_parser.files import cache_folder, digest, write_atomically

# What IREE's embedded linker needs of an object: position independence, and no calls that the compiler adds itself.
_FLAGS = ("-O2", "-g", "-fPIC", "-ffreestanding", "-fno-stack-protector", "-fno-math-errno")
_COMPILER_ERROR = re.compile(r"^(.+?):(\d+):(\d+): (?:fatal )?error: (.*)$", re.MULTILINE)
_COMPILE_SECONDS = 30


class ObjectError(Exception):
    """An object cannot be had. The message is for the user."""

    def __init__(self, message: str, position: FilePosition | None = None) -> None:
        super().__init__(message)
        self.position = position  # of the C compiler's first error
        self.reference: ObjectReference | None = None  # set by `linkable_files`


class Build(msgspec.Struct, frozen=True):
    path: Path
    inputs: tuple[Path, ...]  # the source and the headers that it includes, but for the system's


class _Entry(msgspec.Struct):
    digest: str
    inputs: dict[str, str]  # path to digest


def linkable_files(references: Iterable[ObjectReference], mlir_path: Path | None, settings: Settings) -> list[Path]:
    """A file for each reference: found, written out from `data`, or built when missing or older than its source."""
    files = []
    for reference in references:
        try:
            files.append(_linkable_file(reference, mlir_path, settings))
        except ObjectError as error:
            error.reference = reference
            raise
    return list(dict.fromkeys(files))


def _linkable_file(reference: ObjectReference, mlir_path: Path | None, settings: Settings) -> Path:
    if reference.data is not None:
        content = reference.embedded_bytes()
        if content is None:
            raise ObjectError(f"the data embedded for `{reference.path}` is elided or malformed")
        suffix = Path(reference.path).suffix
        return _store(content, suffix if suffix in (".a", ".so", ".bc") else ".o")
    if not reference.path:
        raise ObjectError("this list of objects cannot be read")
    found = locate(reference.path, mlir_path, settings)
    if found.source is not None and found.needs_build:
        return build(found.source, settings).path
    if found.path is None:
        folders = ", ".join(map(str, search_folders(mlir_path, settings)))
        raise ObjectError(f"neither `{reference.path}` nor a C source for it is in any of: {folders}")
    return found.path


def build(source: Path, settings: Settings) -> Build:
    """Compiles a C file for this machine, unless the cache has it."""
    if not settings.is_trusted:
        raise ObjectError(f"{source.name} is not compiled in an untrusted workspace")
    compiler = shutil.which(settings.c_compiler)
    if compiler is None:
        raise ObjectError(
            f"{source.name} must be compiled, but there is no C compiler `{settings.c_compiler}`; "
            "install gcc or clang, or build the object yourself"
        )
    command = [
        compiler,
        *_FLAGS,
        *filter(HARMLESS_C_FLAG.fullmatch, settings.c_flags),
        "-x",
        "c",
        str(source.absolute()),
    ]
    entry_path = cache_folder("objects") / f"{digest(os.fsencode(chr(0).join(command)))}.json"
    return _cached(entry_path) or _compile(command, source.absolute(), entry_path)


def _cached(entry_path: Path) -> Build | None:
    try:
        entry = msgspec.json.decode(entry_path.read_bytes(), type=_Entry)
        path = entry_path.with_name(f"{entry.digest}.o")
        expected = {**entry.inputs, str(path): entry.digest}
        is_fresh = all(digest(Path(name).read_bytes()) == known for name, known in expected.items())
    except (OSError, ValueError, msgspec.MsgspecError):
        return None
    return Build(path, tuple(map(Path, entry.inputs))) if is_fresh else None


def _compile(command: list[str], source: Path, entry_path: Path) -> Build:
    try:
        with tempfile.TemporaryDirectory(prefix="halflow-") as scratch:
            # Read first: if the source is saved while it compiles, the entry is then stale and not wrong.
            inputs = {str(source): digest(source.read_bytes())}
            output, rule = Path(scratch, "object.o"), Path(scratch, "object.d")
            _run_compiler([*command, "-c", "-o", str(output), "-MMD", "-MT", "object", "-MF", str(rule)], source)
            for header in _prerequisites(os.fsdecode(rule.read_bytes()), source.parent):
                inputs.setdefault(str(header), digest(header.read_bytes()))
            path = _store(output.read_bytes(), ".o")
    except OSError as error:
        raise ObjectError(f"cannot compile {source.name}: {error}") from error
    with contextlib.suppress(OSError, UnicodeError):
        write_atomically(entry_path, msgspec.json.encode(_Entry(path.stem, inputs)))
    return Build(path, tuple(map(Path, inputs)))


def _run_compiler(command: list[str], source: Path) -> None:
    with subprocess.Popen(
        command,
        cwd=source.parent,
        env={**os.environ, "LC_ALL": "C"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    ) as compiler:
        try:
            output = os.fsdecode(compiler.communicate(timeout=_COMPILE_SECONDS)[0]).strip()
        except subprocess.TimeoutExpired:
            raise ObjectError(f"compiling {source.name} took more than {_COMPILE_SECONDS} s") from None
        finally:
            if compiler.returncode is None:
                _kill_with_children(compiler)
    if compiler.returncode == 0:
        return
    if first := _COMPILER_ERROR.search(output):
        position = FilePosition(source.parent / first[1], int(first[2]), int(first[3]))
        raise ObjectError(f"{source.name} does not compile: {position.path.name}:{position.line}: {first[4]}", position)
    raise ObjectError(f"{source.name} does not compile: {output.splitlines()[0] if output else 'no message'}")


def _kill_with_children(compiler: subprocess.Popen[bytes]) -> None:
    """`cc` is only a driver: the process that hangs is one that it started."""
    if sys.platform == "win32":
        compiler.kill()
    else:
        os.killpg(compiler.pid, signal.SIGKILL)


def _prerequisites(rule: str, folder: Path) -> list[Path]:
    words = re.findall(r"(?:\\[ #]|[^\s\\])+", rule.partition(":")[2])
    return [folder / re.sub(r"\\([ #])", r"\1", word).replace("$$", "$") for word in words]


def _store(content: bytes, suffix: str) -> Path:
    path = cache_folder("objects") / f"{digest(content)}{suffix}"
    with contextlib.suppress(OSError):
        if path.read_bytes() == content:
            return path
    try:
        write_atomically(path, content)
    except OSError as error:
        raise ObjectError(f"cannot write to {path.parent}: {error.strerror}; set XDG_CACHE_HOME") from error
    return path
