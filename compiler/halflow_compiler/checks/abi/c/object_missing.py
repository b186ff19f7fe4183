from __future__ import annotations

import contextlib
from collections.abc import Iterator
from pathlib import Path

from halflow_compiler.abi.library import Link, LinkedObject
from halflow_compiler.checks.abi.c.boundary import check_objects
from halflow_compiler.checks.wording import nearest_name
from halflow_compiler.diagnostics import Diagnostic, Edit, Fix, Severity, rule
from halflow_parser.ir.tree import Op

RULE = rule(
    "abi/object-missing",
    Severity.ERROR,
    "An object file is not beside the MLIR file, in its parent folders, in the working directory or on the search "
    "path, and there is no source to build it from. IREE itself tries only the working directory and each "
    "`--iree-hal-executable-object-search-path`. Correct the path, or name the folder in `halflow.toml`.",
)
_OTHER_SOURCES = {
    ".o": (".cc", ".cpp", ".cxx", ".s", ".S", ".rs", ".zig"),
    ".bc": (".c", ".cc", ".cpp", ".cu", ".ll"),
    ".spv": (".glsl", ".comp", ".hlsl", ".slang"),
    ".ptx": (".cu",),
    ".co": (".cu", ".hip"),
    ".hsaco": (".cu", ".hip"),
}


@check_objects
def object_missing(_unit: Op, link: Link) -> Iterator[Diagnostic]:
    for linked in link.objects:
        found, reference = linked.whereabouts, linked.reference
        if not reference.path or reference.data or found.path or found.source:
            continue
        neighbours = _neighbours(linked)
        if source := _other_source(Path(reference.path), neighbours):
            message = f"`{reference.path}` is not yet built from {source.name}, which halflow does not compile"
            yield RULE.at(reference.location, message, severity=Severity.INFORMATION)
            continue
        nearest = _nearest_object(Path(reference.path), neighbours)
        can_edit = nearest is not None and reference.location.text == reference.path
        yield RULE.at(
            reference.location,
            f"cannot find the object `{reference.path}`, or a source to build it from",
            help=f"did you mean `{nearest}`?" if nearest else "build it, or add its folder to the object search path",
            fixes=[Fix(f"Change to {nearest}", (Edit(reference.location, nearest),))] if nearest and can_edit else [],
        )


def _neighbours(linked: LinkedObject) -> list[Path]:
    """The files in the MLIR file's folder and in the one that the path names there, relative to the former."""
    written, tried = Path(linked.reference.path), linked.whereabouts.consulted
    if not tried or written.is_absolute():
        return []
    home, found = tried[0].parents[len(written.parts) - 1], []
    for folder in dict.fromkeys((Path(), written.parent)):
        with contextlib.suppress(OSError, ValueError):
            found += [folder / file.name for file in sorted((home / folder).iterdir())]
    return found


def _other_source(written: Path, files: list[Path]) -> Path | None:
    """`kernels.cu` for `kernels_sm_52.ptx`."""
    sources = (file for file in files if file.suffix in _OTHER_SOURCES.get(written.suffix, ()))
    return next((file for file in sources if f"{written.stem}_".startswith(f"{file.stem}_")), None)


def _nearest_object(written: Path, files: list[Path]) -> str | None:
    paths = {file.stem: file.as_posix() for file in files if file.suffix == written.suffix and '"' not in file.name}
    stem = nearest_name(written.stem, paths)
    return paths[stem] if stem else None
