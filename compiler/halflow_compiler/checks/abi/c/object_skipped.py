from __future__ import annotations

from collections.abc import Iterator

from halflow_compiler.abi.library import Link
from halflow_compiler.abi.linker import direct_calls
from halflow_compiler.abi.objects import is_prebuilt
from halflow_compiler.checks.abi.c.boundary import check_objects
from halflow_compiler.checks.abi.c.externals import label
from halflow_compiler.diagnostics import Diagnostic, Severity, rule
from halflow_parser.ir.tree import Op

RULE = rule(
    "abi/object-skipped",
    Severity.WARNING,
    "For a CPU, IREE links only files whose names end in `.o`, `.obj`, `.a`, `.lib` or `.bc`. It skips any other, "
    "such as a `.c` or a `.so`, and then reports an undefined symbol. halflow can run a `.so`.",
)


@check_objects
def object_skipped(unit: Op, link: Link) -> Iterator[Diagnostic]:
    if not link.is_embedded or is_prebuilt(unit):
        return
    kept = Link(link.target, [linked for linked in link.objects if linked.is_linked_by_iree])
    needed = [each for each in direct_calls(unit) if kept.is_fully_known and not kept.definer(each.symbol)]
    for linked in link.objects if needed else ():
        if not linked.is_linked_by_iree and linked.stored:
            yield RULE.at(
                linked.reference.location,
                f"IREE skips {linked.name} because of its extension, which leaves {label(needed[0])} undefined",
                help="name a `.o` or a `.a`; halflow builds a missing `.o` from the C file with the same stem",
            )
