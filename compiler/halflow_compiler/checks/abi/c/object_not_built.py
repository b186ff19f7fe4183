from __future__ import annotations

from collections.abc import Iterator

from halflow_compiler.abi.library import Link, LinkedObject
from halflow_compiler.checks.abi.c.boundary import check_objects
from halflow_compiler.diagnostics import Diagnostic, FilePosition, Related, Severity, rule
from halflow_parser.ir.tree import Op

RULE = rule(
    "abi/object-not-built",
    Severity.HINT,
    "An object is missing, or older than its source. halflow checks and runs a C source in its place, but "
    "`iree-compile` needs the object, and links an old one without a word. When the source cannot be compiled here, "
    "the report says why; `c_flags` in `halflow.toml` can add include folders.",
)


@check_objects
def object_not_built(_unit: Op, link: Link) -> Iterator[Diagnostic]:
    for linked in link.objects:
        source = linked.whereabouts.source
        if source is None or not linked.whereabouts.needs_build:
            continue
        state = (
            f"is older than {source.name}" if linked.whereabouts.is_stale else f"is not yet built from {source.name}"
        )
        failure = _failure(linked) if link.architecture in (None, "x86_64") else None
        yield RULE.at(
            linked.reference.location,
            f"{linked.name} {state}" + (f", and {failure}" if failure else ""),
            related=[Related((linked.built and linked.built.position) or FilePosition(source), "its source")],
            help="build it before iree-compile",
            severity=Severity.INFORMATION if failure or linked.whereabouts.is_stale else None,
        )


def _failure(linked: LinkedObject) -> str | None:
    return linked.built.problem if linked.built else None
