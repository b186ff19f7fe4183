"""The format of a CPU target against its triple."""

from __future__ import annotations

import re
from collections.abc import Iterator

from halflow_compiler.checks.sites import export_check
from halflow_compiler.diagnostics import Diagnostic, Edit, Fix, Related, Severity, rule
from halflow_compiler.model.executables import Export, written_targets
from halflow_compiler.model.spelling import find_spelled
from halflow_compiler.model.targets import Target
from halflow_parser.ir.tree import Location

TRIPLE_DIFFERS_FROM_FORMAT = rule(
    "target/triple-differs-from-format",
    Severity.ERROR,
    "IREE generates code for the `target_triple` and decides by the format string whether a device can load it. It "
    "never compares the two, so a mismatch fails only at load time. Name one architecture in both.",
)
UNKNOWN_FORMAT = rule(
    "target/unknown-format",
    Severity.WARNING,
    "The format of a CPU target ends in an architecture that IREE's loaders do not know, so no device takes the code. "
    "IREE has its own names, which are not those of LLVM: `x86_64`, `arm_64`, `riscv_64`, and the same with `_32`.",
)
_CONTAINERS = ("embedded-elf", "system-elf", "system-dll", "system-dylib")


@export_check
def triple_and_format(export: Export) -> Iterator[Diagnostic]:
    for target, written in written_targets(export.op).items() if export.position == 0 else ():
        container = next((name for name in _CONTAINERS if target.format.startswith(f"{name}-")), None)
        architecture = target.triple_architecture
        if target.is_cpu and container and architecture and architecture != target.format_architecture:
            yield _report(target, written, f"{container}-{architecture}")


def _report(target: Target, written: Location, fitting: str) -> Diagnostic:
    format_, triple = (
        find_spelled(written, f'"({re.escape(text)})"', target.attribute)
        for text in (target.format, target.triple or "")
    )
    if target.format_architecture is None:
        fixes = [Fix(f"Change to {fitting}", (Edit(format_, fitting),))] if format_ else []
        message = f"no device loads the format {target.format}"
        return UNKNOWN_FORMAT.at(format_ or written, message, help=f"IREE calls it {fitting}", fixes=fixes)
    return TRIPLE_DIFFERS_FROM_FORMAT.at(
        triple or written,
        f"the triple {target.triple} is for {target.triple_architecture}, "
        f"but the format {target.format} is for {target.format_architecture}",
        related=[Related(format_ or written, "the format")],
        help=f"use a triple for {target.format_architecture}, or the format {fitting}",
    )
