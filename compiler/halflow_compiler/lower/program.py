"""Compiles a host function, or one export alone, with every kernel that it dispatches."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal

from halflow_compiler import native, optimize
from halflow_compiler.lower import alone, dialects, host
from halflow_compiler.lower.kernel import lower_kernel
from halflow_compiler.lower.signature import signature_of
from halflow_compiler.lower.tensors import ops
from halflow_compiler.lower.tensors.plan import Plan
from halflow_compiler.lower.unit import Compilation, Unit
from halflow_compiler.native import ExportCall, LoweringError, Options, Piece, Program, Signature
from halflow_parser.ir import Op

__all__ = [
    "compile_program",
    "dialects",
    "emit_program",
    "ops",
]  # importing `dialects` and `ops` registers the lowerings


def compile_program(target: Op | ExportCall, options: Options) -> Program:
    compilation, signature, units = _lower(target, options)
    pieces: list[Piece] = []
    for unit in units:
        pieces.append(_compile(unit))
        if options.progress:
            options.progress(len(pieces), 1 + len(compilation.kernels))
    return Program(signature, tuple(pieces), compilation.sites, tuple(compilation.notes.values()))


def emit_program(target: Op | ExportCall, options: Options, form: Literal["llvm", "asm"]) -> str:
    """The code of each kernel, then of the host."""
    emit, comment = (optimize.optimized_text, ";") if form == "llvm" else (optimize.assembly, "#")
    first, *kernels = _lower(target, options)[2]
    return "\n".join(
        f"{comment} ----- {unit.kernel.label if unit.kernel else 'host code'} -----\n"
        + emit(str(unit.module), _is_worth_optimizing(unit))
        for unit in (*kernels, first)
    )


def _lower(target: Op | ExportCall, options: Options) -> tuple[Compilation, Signature, Iterator[Unit]]:
    compilation = Compilation(options, Plan)
    if isinstance(target, ExportCall):
        unit = Unit(compilation, target.target)
        signature = alone.lower_export_entry(unit, target)
    else:
        unit, signature = Unit(compilation, target), signature_of(target)
        host.lower_function_entry(unit, target, signature)
    return compilation, signature, _with_kernels(unit)


def _with_kernels(first: Unit) -> Iterator[Unit]:
    yield first
    for unit in first.compilation.kernels.values():
        if unit.kernel is not None and unit.kernel.body is not None:
            lower_kernel(unit, unit.kernel, unit.kernel.body)
        yield unit


def _is_worth_optimizing(unit: Unit) -> bool:
    return unit.has_loops and unit.wants_speed()


def _compile(unit: Unit) -> Piece:
    try:
        code = optimize.object_code(str(unit.module), _is_worth_optimizing(unit))
    except optimize.InvalidCodeError as error:
        message = f"LLVM refused the code that halflow made for this: {error}"
        raise LoweringError(unit.source.location, message, help="`halflow check` may find a type error here") from None
    defines = (unit.symbol,) if unit.kernel else (native.INITIALIZE, native.ENTRY)
    return Piece(code, defines, tuple(unit.constants), tuple(unit.externals.values()), unit.source)
