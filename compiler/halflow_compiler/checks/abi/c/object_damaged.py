from __future__ import annotations

from collections.abc import Iterator

from halflow_compiler.abi.library import Link
from halflow_compiler.abi.objects import is_prebuilt
from halflow_compiler.checks.abi.c.boundary import check_objects
from halflow_compiler.diagnostics import Diagnostic, Severity, rule
from halflow_parser.ir.tree import Op

RULE = rule(
    "abi/object-damaged",
    Severity.ERROR,
    "A file or embedded `data` that goes to the linker or to a GPU's driver is empty, truncated, or no object at "
    "all. Build it again.",
)


@check_objects
def object_damaged(unit: Op, link: Link) -> Iterator[Diagnostic]:
    for linked in () if is_prebuilt(unit) or not link.is_cpu else link.objects:
        if linked.is_linked_by_iree and linked.stored and linked.stored.damage:
            yield RULE.at(
                linked.reference.location,
                f"{linked.name} {linked.stored.damage}",
                help="build it again with `cc -g -fPIC -ffreestanding -c`",
            )
