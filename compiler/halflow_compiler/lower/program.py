"""Compiles a host function, or one export alone, with every kernel that it dispatches."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Literal

from msgspec import Struct

from halflow_compiler import native, optimize
from halflow_compiler.lower import alone, dialects, host
from halflow_compiler.lower.kernel import lower_kernel
from halflow_compiler.lower.registry import ELEMENTWISE, LOWERINGS, naming_types
from halflow_compiler.lower.tensors import ops
from halflow_compiler.lower.tensors.plan import Plan
from halflow_compiler.lower.unit import Compilation, Unit
from halflow_compiler.model.executables import EXECUTABLES, EXPORTS, MODULE, VARIANT
from halflow_compiler.native import ExportCall, LoweringError, Options, Piece, Program, Signature, Site
from halflow_parser.attributes import ResourceAttr
from halflow_parser.definitions import all_definitions
from halflow_parser.ir import Op, cached_on_op

# Importing `dialects` and `ops` registers the lowerings.
__all__ = ["compile_program", "dialects", "emit_program", "ops", "runnable_ops"]

_MOST_REMEMBERED = 64
_LEAST_KERNELS_FOR_HELPERS = 4
_DECLARATIONS = (
    *EXECUTABLES,
    *EXPORTS,
    VARIANT,
    MODULE,
    "func.func",
    "hal.executable.condition",
    "hal.executable.constant.block",
    "memref.global",
    "tensor.parallel_insert_slice",
    "util.func",
    "util.global",
    "util.initializer",
)


class _Compiled(Struct, frozen=True):
    piece: Piece
    sites: dict[int, Site]


def compile_program(target: Op | ExportCall, options: Options) -> Program:
    first, signature = _lower_host(target, options)
    kernels = list(first.compilation.kernels.values())
    weights = sum(len(constant.data) for constant in first.constants)
    with optimize.Helpers() as helpers:
        started: list[Callable[[], _Compiled]] = []
        for unit in kernels:
            if unit.has_unknown_sizes:  # a model with large weights makes large tensors from small inputs
                unit.expect_bytes(weights)
            if options.progress:
                options.progress(len(started), 1 + len(kernels))
            started.append(_start_kernel(unit, helpers if len(kernels) >= _LEAST_KERNELS_FOR_HELPERS else None))
        compiled = [_compile(first, str(first.module))]
    compiled += [finish() for finish in started]
    sites = {number: site for part in compiled for number, site in part.sites.items()}
    return Program(signature, tuple(part.piece for part in compiled), sites, tuple(first.compilation.notes.values()))


def emit_program(target: Op | ExportCall, options: Options, form: Literal["llvm", "asm"]) -> str:
    """The code of each kernel, then of the host."""
    emit, comment = (optimize.optimized_text, ";") if form == "llvm" else (optimize.assembly, "#")
    first, _ = _lower_host(target, options)
    for unit in first.compilation.kernels.values():
        lower_kernel(unit)
    return "\n".join(
        f"{comment} ----- {unit.kernel.label if unit.kernel else 'host code'} -----\n"
        + emit(str(unit.module), _is_worth_optimizing(unit), unit.is_tensor_code)
        for unit in (*first.compilation.kernels.values(), first)
    )


def runnable_ops() -> frozenset[str]:
    """The known ops that a run can meet: those with a lowering, and those that the op around them deals with."""
    inner = {definition.name for definition in all_definitions() if definition.is_terminator}
    # The lowering of an extern dispatch only says why its ready-made objects cannot be run.
    known = {definition.name for definition in all_definitions()} - {"hal.dispatch.extern"}
    return frozenset({*LOWERINGS, *ELEMENTWISE, *inner, *_DECLARATIONS} & known)


def _lower_host(target: Op | ExportCall, options: Options) -> tuple[Unit, Signature]:
    unit = Unit(Compilation(options, Plan), target.target if isinstance(target, ExportCall) else target)
    with naming_types(unit.source):
        if isinstance(target, ExportCall):
            return unit, alone.lower_export_entry(unit, target)
        return unit, host.lower_function_entry(unit, target)


def _start_kernel(unit: Unit, helpers: optimize.Helpers | None) -> Callable[[], _Compiled]:
    """What it returns gives the code once the helpers have ended. An edit outside the executable keeps the code."""
    options, executable = unit.options, unit.source.enclosing(*EXECUTABLES)
    remembered = _kernels_of(executable) if executable and not _reads_resources(executable) else {}
    key = (
        unit.source,
        unit.symbol,
        unit.picked,
        unit.wants_speed(),
        options.optimize,
        options.guards,
        options.watch_floats,
    )
    if (known := remembered.get(key)) is not None:
        return lambda: known
    if len(remembered) >= _MOST_REMEMBERED:
        remembered.clear()
    lower_kernel(unit)
    text = str(unit.module)
    finish = functools.cache(lambda: remembered.setdefault(key, _compile(unit, text)))
    if not (helpers and _is_worth_optimizing(unit) and helpers.offer(text, unit.is_tensor_code)):
        finish()
    return finish


@cached_on_op
def _kernels_of(_executable: Op) -> dict[object, _Compiled]:
    return {}


@cached_on_op
def _reads_resources(executable: Op) -> bool:
    """Their data stands elsewhere in the file."""
    return any(isinstance(value, ResourceAttr) for op in executable.walk() for value in op.attributes.values())


def _is_worth_optimizing(unit: Unit) -> bool:
    return unit.has_loops and unit.wants_speed()


def _compile(unit: Unit, text: str) -> _Compiled:
    try:
        code = optimize.object_code(text, _is_worth_optimizing(unit), unit.is_tensor_code)
    except optimize.InvalidCodeError as error:
        message = f"LLVM refused the code that halflow made for this: {error}"
        raise LoweringError(unit.source.location, message, help="`halflow check` may find a type error here") from None
    defines = (unit.symbol,) if unit.kernel else (native.INITIALIZE, native.ENTRY)
    piece = Piece(code, defines, tuple(unit.constants), tuple(unit.externals.values()), unit.source)
    return _Compiled(piece, unit.sites)
