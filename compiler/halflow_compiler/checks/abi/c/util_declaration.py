from __future__ import annotations

from collections.abc import Iterator

from halflow_compiler.abi.calls import calls_to
from halflow_compiler.checks.registry import Context, check
from halflow_compiler.diagnostics import Diagnostic, Edit, Fix, Severity, rule
from halflow_compiler.model.functions import body_of
from halflow_parser.ir.tree import Op

RULE = rule(
    "abi/util-declaration",
    Severity.ERROR,
    "Inside an executable, an external function must be a `func.func`, called with `func.call`. IREE's code "
    "generation has no lowering for `util.func`, which is for the host program.",
)


@check("util.func")
def util_declaration(function: Op, _context: Context) -> Iterator[Diagnostic]:
    if body_of(function) is None and (calls := calls_to(function)):
        edits = (Edit(function.location, "func.func"), *(Edit(call.location, "func.call") for call in calls))
        is_custom = not any(op.is_generic for op in (function, *calls))
        yield RULE.at(
            function.location,
            f"@{function.symbol} is called from a kernel, but util.func declares a function of the host program",
            help="declare it with func.func and call it with func.call",
            fixes=[Fix("Change to func.func and func.call", edits)] if is_custom else [],
        )
