"""A scalar operand that is not an i32, for an export with a hand-written layout."""

from __future__ import annotations

from collections.abc import Iterator

from halflow_compiler.checks.edits import fresh_name, line_break_at
from halflow_compiler.checks.sites import DispatchedExport, declared_here, site_check
from halflow_compiler.diagnostics import Diagnostic, Edit, Fix, Related, Severity, rule
from halflow_compiler.model.dispatches import type_of
from halflow_compiler.model.spelling import operand_type_spelling
from halflow_parser.ir.tree import Location, Use
from halflow_parser.ir.types import F32, I32, INDEX, FloatType, IntegerType, Type

PUSH_CONSTANT_TYPE = rule(
    "abi/push-constant-type",
    Severity.ERROR,
    "IREE packs nothing for an export with a hand-written layout, so each scalar operand must be exactly `i32`. It "
    "refuses `index`, `i64`, `i8` and even `f32`, in a message about an op that the source does not have. Cast an "
    "integer on the host; bitcast a float, and bitcast it back in the kernel.",
)


@site_check
def push_constant_type(site: DispatchedExport) -> Iterator[Diagnostic]:
    if not site.export.kind.has_layout:
        return
    for slot, use in enumerate(site.dispatch.constants):
        if (type_ := type_of(use)) == I32:
            continue
        reads = site.interface.reads_of(slot) if site.constants_line_up else []
        related = [Related(read.value.location, f"constant {slot} is read here") for read in reads[:1]]
        casts = _casts(type_)
        yield PUSH_CONSTANT_TYPE.at(
            use.location,
            f"{use.name} is {type_}, but a push constant of {site.export.label} must be an i32",
            related=related or [declared_here(site.export)],
            help=f"convert it with {' and '.join(op for op, _ in casts)}"
            if casts
            else "pass it as i32 words, or in a tensor",
            fixes=_insert_casts(use, casts),
        )


def _casts(type_: Type) -> list[tuple[str, Type]]:
    """The ops that make an i32 of a type, each with its result type."""
    if type_ == INDEX:
        return [("arith.index_cast", I32)]
    if isinstance(type_, IntegerType) and type_.prefix == "i":
        return [("arith.extui" if type_.width < 32 else "arith.trunci", I32)]
    if isinstance(type_, FloatType) and type_.width < 32:
        return [("arith.bitcast", IntegerType(type_.width)), ("arith.extui", I32)]
    return [("arith.bitcast", I32)] if type_ == F32 else []


def _insert_casts(use: Use, casts: list[tuple[str, Type]]) -> list[Fix]:
    written_type = operand_type_spelling(use)
    if not casts or written_type is None:
        return []
    lines, name, type_ = [], use.name, type_of(use)
    for cast, result_type in casts:
        result = fresh_name(use.op, f"{use.name}_{result_type}")
        lines.append(f"{result} = {cast} {name} : {type_} to {result_type}{line_break_at(use.op)}")
        name, type_ = result, result_type
    edits = Edit(Location(use.op, 0, 0), "".join(lines)), Edit(use.location, name), Edit(written_type, "i32")
    return [Fix(f"Pass {use.name} as an i32", edits)]
