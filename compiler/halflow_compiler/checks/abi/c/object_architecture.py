from __future__ import annotations

from collections.abc import Iterator

from halflow_compiler.abi.binary import Format
from halflow_compiler.abi.library import Link
from halflow_compiler.checks.abi.c.boundary import check_objects
from halflow_compiler.diagnostics import Diagnostic, Severity, rule
from halflow_parser.ir.tree import Op

RULE = rule(
    "abi/object-architecture",
    Severity.ERROR,
    "An object holds code for another processor than the target's. IREE's linker says only that it is incompatible "
    "with a temporary file, and a GPU's object fails only when the driver loads it. Build one object for each target.",
)


@check_objects
def object_architecture(_unit: Op, link: Link) -> Iterator[Diagnostic]:
    target = link.target
    # A triple and a format that disagree are a mistake of their own, and one of the two fits the object.
    allowed = {target.triple_architecture, target.format_architecture} - {None} if target else set()
    for linked in link.objects if target and allowed else ():
        binary = linked.stored.binary if linked.stored else None
        files = binary.files if binary and binary.format is not Format.BITCODE and link.is_cpu else ()
        if target and (foreign := next((file for file in files if file.architecture not in allowed), None)):
            how = f"`clang --target={target.triple}`" if target.triple else "a cross compiler"
            yield RULE.at(
                linked.reference.location,
                f"{linked.name} holds {foreign.architecture} code, but it is linked for the target {target.format}",
                help=f"build it for {link.architecture} with {how}, or change the target",
            )
