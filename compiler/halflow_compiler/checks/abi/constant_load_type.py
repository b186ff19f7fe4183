"""A push constant that is loaded as something other than a word."""

from __future__ import annotations

import re
from collections.abc import Iterator

from halflow_compiler.checks.edits import fresh_name, line_break_at
from halflow_compiler.checks.registry import Context, check
from halflow_compiler.diagnostics import Diagnostic, Edit, Fix, Severity, rule
from halflow_compiler.model.executables import executable_around, targets_around
from halflow_compiler.model.interface import CONSTANT_LOAD
from halflow_parser.ir.tree import Location, Op
from halflow_parser.ir.types import F32, FloatType, IntegerType

CONSTANT_LOAD_TYPE = rule(
    "abi/constant-load-type",
    Severity.ERROR,
    "A push constant is one 32-bit word, which `hal.interface.constant.load` yields as `i32` or `index`. IREE fails "
    "on a float, and on the CPU also on a narrower integer, in a message about an op that the source does not have. "
    "Load an `i32`, then `arith.bitcast` or `arith.trunci` it. It is a warning in a function with no target.",
)


@check(CONSTANT_LOAD)
def constant_load_type(op: Op, _: Context) -> Iterator[Diagnostic]:
    type_ = op.result.type if op.results else None
    if not isinstance(type_, FloatType) and not (isinstance(type_, IntegerType) and type_.width < 32):
        return
    targets = targets_around(op)
    if isinstance(type_, IntegerType) and not any(target.is_cpu for target in targets):
        return
    cast = "arith.trunci" if isinstance(type_, IntegerType) else "arith.bitcast" if type_ == F32 else None
    yield CONSTANT_LOAD_TYPE.at(
        op.location,
        f"constant {op.integer('ordinal')} is loaded as {type_}, but a push constant is an i32",
        help=f"load an i32, then convert it with {cast or 'integer ops and arith.bitcast'}",
        fixes=_load_a_word(op, cast) if cast else [],
        severity=None if targets or executable_around(op) else Severity.WARNING,
    )


def _load_a_word(op: Op, cast: str) -> list[Fix]:
    value = op.result
    written = re.search(rf"\b{value.type}\Z", op.extent.text)
    if written is None or not value.name or "values" in op.attributes:
        return []
    word = fresh_name(op, f"{value.name}_i32")
    edits = (
        Edit(value.location, word),
        Edit(
            Location(op, *written.span()), f"i32{line_break_at(op)}{value.name} = {cast} {word} : i32 to {value.type}"
        ),
    )
    return [Fix(f"Load an i32 and convert it to {value.type}", edits, keeps_meaning=True)]
