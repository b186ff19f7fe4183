"""Functions of a kernel that IREE cannot finish compiling."""

from __future__ import annotations

from collections.abc import Iterator

from halflow_compiler.checks.registry import Context, check
from halflow_compiler.diagnostics import Diagnostic, Edit, Fix, Severity, rule
from halflow_compiler.model.executables import exports_running
from halflow_compiler.model.functions import FUNCTIONS, callee_of, reachable_functions
from halflow_compiler.model.kernels import kernel_targets
from halflow_parser.ir.tree import Op

FOREIGN_RETURN = rule(
    "compile/foreign-return",
    Severity.ERROR,
    "A `func.func` ends in `return`. IREE's verifier also takes the `hal.return`, `flow.return` or `stream.return` of "
    "a count region there, but `iree-compile` cannot lower it.",
)
RECURSION = rule(
    "compile/recursion",
    Severity.WARNING,
    "A function of a kernel calls itself, directly or through others. `iree-compile` may never finish on such a "
    "kernel, and a GPU has no stack for it. Write a loop.",
)


@check("hal.return", "flow.return", "stream.return")
def foreign_return(op: Op, _: Context) -> Iterator[Diagnostic]:
    if op.parent and op.parent.name == "func.func" and exports_running(op):
        fixes = [] if op.is_generic else [Fix("Change to return", (Edit(op.location, "return"),), keeps_meaning=True)]
        yield FOREIGN_RETURN.at(op.location, f"IREE cannot compile a func.func that ends in {op.name}", fixes=fixes)


@check("func.call")
def recursion(call: Op, _: Context) -> Iterator[Diagnostic]:
    caller, callee = call.enclosing(*FUNCTIONS), callee_of(call)
    if caller and callee and kernel_targets(call) is not None and caller in reachable_functions(callee):
        message = f"this call leads back to @{caller.symbol}, and iree-compile may never finish on that"
        yield RECURSION.at(call.attribute_location("callee"), message, help="write a loop")
