"""An export op in a place where it exports nothing."""

from __future__ import annotations

from collections.abc import Iterator

from halflow_compiler.checks.registry import Context, check
from halflow_compiler.diagnostics import Diagnostic, Severity, rule
from halflow_compiler.model.executables import VARIANT, Kind
from halflow_parser.ir.tree import Op

MISPLACED_EXPORT = rule(
    "dispatch/misplaced-export",
    Severity.ERROR,
    "An export stands directly in the executable of its own dialect, beside the `builtin.module` and not in it. A hal "
    "export stands in a `hal.executable.variant` or a `hal.executable.source`. IREE refuses any other place.",
)
_PARENTS: dict[str, tuple[str, ...]] = {
    "hal.executable.export": (VARIANT, Kind.SOURCE),
    "stream.executable.export": (Kind.STREAM,),
    "flow.executable.export": (Kind.FLOW,),
}


@check(*_PARENTS)
def misplaced_export(op: Op, _: Context) -> Iterator[Diagnostic]:
    parent, allowed = op.parent, _PARENTS[op.name]
    # A missing brace puts ops into the wrong parent, and has its own report.
    if parent is not None and parent.understood and parent.name not in allowed and not op.document.unclosed:
        yield MISPLACED_EXPORT.at(
            op.location,
            f"this export stands in a {parent.name}, but belongs in a {' or a '.join(allowed)}",
            help="move it there, beside the builtin.module that holds its function",
        )
