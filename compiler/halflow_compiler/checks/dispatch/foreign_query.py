"""A workgroup query of a dialect that IREE has left behind by the time it reads this kind of executable."""

from __future__ import annotations

from collections.abc import Iterator

from halflow_compiler.checks.registry import Context, check
from halflow_compiler.diagnostics import Diagnostic, Edit, Fix, Severity, rule
from halflow_compiler.model.executables import EXECUTABLES, EXPORTS, Kind
from halflow_compiler.model.interface import WORKGROUP_QUERIES
from halflow_parser.ir.tree import Op

FOREIGN_QUERY = rule(
    "dispatch/foreign-query",
    Severity.ERROR,
    "IREE converts `flow.dispatch.workgroup.*` ops only in flow dispatches, and `stream.dispatch.workgroup.*` ops only "
    "in stream and flow ones. Elsewhere they reach LLVM and fail. Use the op of the executable's own dialect.",
)
_OWN_PREFIX: dict[str, str] = {Kind.HAL: "hal.interface", Kind.SOURCE: "hal.interface", Kind.STREAM: "stream.dispatch"}


@check(*(name for name in WORKGROUP_QUERIES if not name.startswith("hal.")))
def foreign_query(op: Op, _: Context) -> Iterator[Diagnostic]:
    holder = op.enclosing(*EXECUTABLES, *EXPORTS, Kind.WORKGROUPS)
    if holder is None or (prefix := _OWN_PREFIX.get(holder.name)) is None or op.name.startswith(prefix):
        return
    name = f"{prefix}.workgroup.{op.name.rpartition('.')[2]}"
    fix = Fix(f"Change to {name}", (Edit(op.location, op.location.text.replace(op.name, name)),), keeps_meaning=True)
    yield FOREIGN_QUERY.at(
        op.location, f"IREE cannot compile {op.name} in a {holder.name}", help=f"use {name}", fixes=[fix]
    )
