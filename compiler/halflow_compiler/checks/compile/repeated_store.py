"""A store beside the loop that IREE deals out to workgroups."""

from __future__ import annotations

from collections.abc import Iterator

from halflow_compiler.checks.sites import export_check
from halflow_compiler.diagnostics import Diagnostic, Related, Severity, rule
from halflow_compiler.model.distribution import dealt_loop, iteration_count
from halflow_compiler.model.executables import Export
from halflow_compiler.model.interface import interface_of
from halflow_compiler.model.kernels import kernel_targets
from halflow_parser.ir.types import TensorType

REPEATED_STORE = rule(
    "compile/store-outside-forall",
    Severity.WARNING,
    "IREE gives each workgroup one step of an `scf.forall` that is mapped to workgroups, and all of the code around "
    "it. So every workgroup performs a store that stands outside the loop, and may undo what another has written. "
    "Move the store into the loop, or into a dispatch of its own.",
)


@export_check
def repeated_store(export: Export) -> Iterator[Diagnostic]:
    loop = dealt_loop(export)
    if loop is None or iteration_count(loop, {}) == 1 or kernel_targets(loop) is None:
        return
    for use in (use for subspan in interface_of(export).subspans for use in subspan.writes):
        stores_tensor = any(isinstance(value.type, TensorType) for value in use.op.operands())
        if use.op.block is loop.block and use.op is not loop and not stores_tensor:
            message = f"every workgroup writes {use.name} here, since this is outside the loop that they share out"
            yield REPEATED_STORE.at(use.location, message, related=[Related(loop.location, "the loop")])
