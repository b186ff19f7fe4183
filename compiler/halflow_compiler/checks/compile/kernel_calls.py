"""Functions that IREE cannot finish compiling."""

from __future__ import annotations

from collections.abc import Iterator

from halflow_compiler.checks.registry import Context, check
from halflow_compiler.diagnostics import Diagnostic, Edit, Fix, Severity, rule
from halflow_compiler.model.functions import FUNCTIONS, callee_of, reachable_functions
from halflow_compiler.model.kernels import is_host_code, kernel_targets
from halflow_parser.ir.tree import Op
from halflow_parser.ir.types import TensorType

FOREIGN_RETURN = rule(
    "compile/foreign-return",
    Severity.ERROR,
    "A `func.func` ends in `return`. IREE's verifier also takes the `hal.return`, `flow.return` or `stream.return` of "
    "a count region there, but `iree-compile` cannot lower it.",
)
RECURSION = rule(
    "compile/recursion",
    Severity.WARNING,
    "A function of a kernel, or a host function on tensors, calls itself, directly or through others. `iree-compile` "
    "may never finish on that, and a GPU has no stack for it. Write a loop.",
)


@check("hal.return", "flow.return", "stream.return")
def foreign_return(op: Op, _: Context) -> Iterator[Diagnostic]:
    if op.parent and op.parent.name == "func.func":
        fixes = [] if op.is_generic else [Fix("Change to return", (Edit(op.location, "return"),), keeps_meaning=True)]
        yield FOREIGN_RETURN.at(op.location, f"IREE cannot compile a func.func that ends in {op.name}", fixes=fixes)


@check("func.call")
def recursion(call: Op, _: Context) -> Iterator[Diagnostic]:
    caller, callee = call.enclosing(*FUNCTIONS), callee_of(call)
    if not caller or not callee:
        return
    passes_tensors = any(isinstance(use.type, TensorType) for use in call.uses)
    is_affected = kernel_targets(call) is not None or (passes_tensors and is_host_code(call))
    if is_affected and caller in reachable_functions(callee):
        message = f"this call leads back to @{caller.symbol}, and iree-compile may never finish on that"
        yield RECURSION.at(call.attribute_location("callee"), message, help="write a loop")
