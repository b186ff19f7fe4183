from __future__ import annotations

import contextlib
from collections.abc import Iterator
from pathlib import Path

from halflow_compiler.abi.library import Link, LinkedObject
from halflow_compiler.abi.locating import source_name
from halflow_compiler.checks.abi.c.boundary import check_objects
from halflow_compiler.checks.wording import nearest_name
from halflow_compiler.diagnostics import Diagnostic, Edit, Fix, Severity, rule
from halflow_parser.ir.tree import Op

RULE = rule(
    "abi/object-missing",
    Severity.ERROR,
    "An object file is not beside the MLIR file, in its parent folders, in the working directory or on the search "
    "path, and there is no source to build it from. IREE itself tries only the working directory and each "
    "`--iree-hal-executable-object-search-path`. Correct the path, or name the folder in `halflow.toml`. It is a "
    "warning when there is a source that halflow does not compile, such as a shader.",
)


@check_objects
def object_missing(_unit: Op, link: Link) -> Iterator[Diagnostic]:
    for linked in link.objects:
        found, reference = linked.whereabouts, linked.reference
        if not reference.path or reference.data or found.path or linked.built:
            continue
        if found.source:
            message = f"`{reference.path}` is not yet built from {found.source.name}, which halflow does not compile"
            advice = "build it; until then nothing is compared with it"
            yield RULE.at(reference.location, message, help=advice, severity=Severity.WARNING)
            continue
        nearest = _nearest_object(Path(reference.path), _neighbours(linked))
        can_edit = nearest is not None and reference.location.text == reference.path
        advice = "build it, or add its folder to the object search path"
        if link.is_cpu and Path(reference.path).suffix == ".o":
            advice = (
                f"write {source_name(reference.path)}, for which `halflow header --stubs` gives a start; or {advice}"
            )
        yield RULE.at(
            reference.location,
            f"cannot find the object `{reference.path}`, or a source to build it from",
            help=f"did you mean `{nearest}`?" if nearest else advice,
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


def _nearest_object(written: Path, files: list[Path]) -> str | None:
    paths = {file.stem: file.as_posix() for file in files if file.suffix == written.suffix and '"' not in file.name}
    stem = nearest_name(written.stem, paths)
    return paths[stem] if stem else None
