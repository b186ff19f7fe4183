from __future__ import annotations

import re
from collections.abc import Iterator

from halflow_compiler.abi.library import Link
from halflow_compiler.checks.abi.c.boundary import check_objects
from halflow_compiler.diagnostics import Diagnostic, FilePosition, Related, Severity, rule
from halflow_parser.ir.tree import Op

RULE = rule(
    "abi/object-not-built",
    Severity.HINT,
    "An object is missing, or older than its source or one of its headers. halflow checks and runs a C or C++ source "
    "in its place, but `iree-compile` needs the object, and links an old one without a word; `halflow build` makes it. "
    "It is a warning when the object is stale, and when the source cannot be compiled here, so that nothing is "
    "compared. `c-flags` in `halflow.toml` can add include folders.",
)

_LACKS_FEATURE = re.compile("target specific option mismatch|(requires|needs) target feature")  # gcc, and clang


@check_objects
def object_not_built(_unit: Op, link: Link) -> Iterator[Diagnostic]:
    for linked in link.objects:
        found, built = linked.whereabouts, linked.built
        if found.source is None or not found.needs_build or (built is None and found.path is None):
            continue
        is_near = found.is_obvious or (found.path and found.path.parent == found.source.parent)
        source, newer = found.source.name if is_near else found.source, found.newer and found.newer.name
        if newer and found.newer != found.source:
            newer = f"{newer}, which {source} includes"
        state = f"is older than {newer}" if newer else f"is not yet built from {source}"
        if built is None:
            state, advice = f"{state}, which halflow does not compile", "build it again"
        elif built.failure:
            state, advice = f"{state}, and {built.failure}", "until it compiles, no call to it is checked"
            if _LACKS_FEATURE.search(built.failure):
                advice = "it is compiled for the target's `cpu` and `cpu_features`; add there what its intrinsics need"
        elif linked.stored and not linked.stored.is_made_by_halflow:
            advice = "compile it again; or remove it, and `halflow build` makes it"
        else:
            advice = "`halflow build` makes it for iree-compile"
        yield RULE.at(
            linked.reference.location,
            f"{linked.name} {state}",
            related=[Related((built and built.position) or FilePosition(found.source), "its source")],
            help=advice,
            severity=Severity.WARNING if newer or (built and built.failure) else None,
        )
