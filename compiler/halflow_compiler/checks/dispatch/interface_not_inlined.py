"""`hal.interface` ops in a function that stays a call."""

from __future__ import annotations

from collections.abc import Iterator

from halflow_compiler.checks.sites import export_check, name_location
from halflow_compiler.diagnostics import Diagnostic, Related, Severity, rule
from halflow_compiler.model.executables import Export, targets_around
from halflow_compiler.model.functions import FUNCTIONS, reachable_functions, surviving_functions
from halflow_compiler.model.interface import interface_of, interface_ops_in
from halflow_parser.ir.tree import Op

INTERFACE_NOT_INLINED = rule(
    "dispatch/interface-not-inlined",
    Severity.ERROR,
    "On the CPU, `hal.interface` ops read arguments that only the entry function has. In a called function they work "
    "because it gets inlined; with `no_inline` the kernel crashes. Drop `no_inline`, or keep the ops in the entry "
    "function and pass their values.",
)


@export_check
def interface_not_inlined(export: Export) -> Iterator[Diagnostic]:
    survivors = surviving_functions(interface_of(export).functions)
    targets = targets_around(export.op) if survivors else []
    if targets and not any(target.is_cpu for target in targets):
        return
    owners: dict[Op | None, Op] = {}  # the function that each one ends up in
    for function, call in reachable_functions(*survivors).items():
        owner = owners[function] = owners[call.enclosing(*FUNCTIONS)] if call else function
        for op in interface_ops_in(function)[:1]:
            yield INTERFACE_NOT_INLINED.at(
                name_location(owner),
                f"@{owner.symbol} is not inlined, so it cannot use {op.name}",
                related=[Related(op.location, "used here"), Related(survivors[owner].location, "called here")],
                help=f"drop `no_inline`, or move the op to {export.label} and pass its value",
            )
