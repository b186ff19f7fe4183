"""Compiles a host function, or one export alone, with every kernel that it dispatches."""

from __future__ import annotations

from typing import Literal

from msgspec import Struct

from halflow_compiler.backend import native, optimize
from halflow_compiler.backend.batches import compile_all
from halflow_compiler.backend.native import ExportCall, LoweringError, Options, Piece, Program, Site
from halflow_compiler.lower import dialects
from halflow_compiler.lower.core.registry import ELEMENTWISE, LOWERINGS, naming_types
from halflow_compiler.lower.core.unit import Compilation, Unit
from halflow_compiler.lower.entries import host, single_export
from halflow_compiler.lower.entries.binary_kernel import lower_binary_kernel
from halflow_compiler.lower.entries.kernel import lower_kernel
from halflow_compiler.lower.tensors import ops
from halflow_compiler.lower.tensors.plan import Plan
from halflow_compiler.lower.tensors.traits import ONLY_IN_LOOPS
from halflow_compiler.model.dispatches import BINARY
from halflow_compiler.model.entry_points import EntrySignature
from halflow_compiler.model.executables import EXECUTABLES, EXPORTS, MODULE, VARIANT, module_members
from halflow_parser.ir.attributes import ResourceAttr
from halflow_parser.ir.tree import Op, cached_on_op
from halflow_parser.ops.definitions import all_definitions

# Importing `dialects` and `ops` registers the lowerings.
__all__ = ["KernelCache", "compile_program", "dialects", "emit_program", "ops", "runnable_ops"]

_MOST_REMEMBERED = 64
_DECLARATIONS = (
    *EXECUTABLES,
    *EXPORTS,
    VARIANT,
    MODULE,
    BINARY,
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


class KernelCache:
    """The machine code of one file's kernels. An edit outside a kernel's executable keeps its code."""

    def __init__(self) -> None:
        self._by_executable: dict[Op, tuple[object, dict[object, _Compiled]]] = {}

    def slot(self, unit: Unit) -> tuple[dict[object, _Compiled], object]:
        """Where a kernel's code is kept, and under which key."""
        options, executable = unit.options, unit.source.enclosing(*EXECUTABLES)
        if executable is None or _reads_resources(executable):
            return {}, None
        edition, remembered = self._by_executable.get(executable, (None, {}))
        if edition is not _edition_of(executable) or len(remembered) >= _MOST_REMEMBERED:
            remembered = {}
            self._by_executable[executable] = _edition_of(executable), remembered
        speed = unit.wants_speed(), unit.is_heavy, options.optimize
        return remembered, (
            unit.source,
            unit.symbol,
            unit.picked and options.picked,
            *speed,
            options.guards,
            options.watch_floats,
        )

    def keep_only(self, document: Op) -> None:
        """Drops the code of executables that are gone, or in another document."""
        self._by_executable = {
            op: self._by_executable[op] for op in module_members(document) if op in self._by_executable
        }


def compile_program(target: Op | ExportCall, options: Options, cache: KernelCache | None = None) -> Program:
    first, signature = _lower_host(target, options)
    cache = cache or KernelCache()
    cache.keep_only(first.source.document)
    weights = sum(len(constant.data) for constant in first.constants)
    units = [first, *first.compilation.kernels.values()]
    memos: dict[Unit, tuple[dict[object, _Compiled], object]] = {}
    compiled: dict[Unit, _Compiled] = {}
    for unit in units[1:]:
        if unit.has_unknown_sizes:  # a model with large weights makes large tensors from small inputs
            unit.suspect_bytes(weights)
        remembered, key = memos[unit] = cache.slot(unit)
        if key in remembered:
            compiled[unit] = remembered[key]
        else:
            _lower_kernel(unit)
    sources = {unit: unit.sources() for unit in units if unit not in compiled}
    codes = compile_all((source for parts in sources.values() for source in parts), options.progress)
    for unit, parts in sources.items():
        compiled[unit] = _assemble(unit, [codes.get(source) or _compile(unit, source) for source in parts])
    for unit, (remembered, key) in memos.items():
        remembered[key] = compiled[unit]
    sites = {number: site for unit in units for number, site in compiled[unit].sites.items()}
    pieces = tuple(compiled[unit].piece for unit in units)
    return Program(signature, pieces, sites, tuple(first.compilation.notes.values()))


def emit_program(target: Op | ExportCall, options: Options, form: Literal["llvm", "asm"]) -> str:
    """The code of each kernel, then of the host, then of the routines that they share."""
    emit, comment = (optimize.optimized_text, ";") if form == "llvm" else (optimize.assembly, "#")
    first, _ = _lower_host(target, options)
    for unit in first.compilation.kernels.values():
        _lower_kernel(unit)
    units = (*first.compilation.kernels.values(), first)
    parts = [(unit.kernel.label if unit.kernel else "host code", unit.sources()[0]) for unit in units]
    parts += {name: source for unit in units for name, source in unit.routines.items()}.items()
    return "\n".join(f"{comment} ----- {label} -----\n{emit(source)}" for label, source in parts)


def runnable_ops() -> frozenset[str]:
    """The known ops that a run can meet: those with a lowering, and those that the op around them deals with."""
    inner = {definition.name for definition in all_definitions() if definition.is_terminator}
    # The lowering of an extern dispatch only says why its ready-made objects cannot be run.
    known = {definition.name for definition in all_definitions()} - {"hal.dispatch.extern"}
    return frozenset({*LOWERINGS, *ELEMENTWISE, *ONLY_IN_LOOPS, *inner, *_DECLARATIONS} & known)


def _lower_kernel(unit: Unit) -> None:
    (lower_binary_kernel if unit.source.name == BINARY else lower_kernel)(unit)


def _lower_host(target: Op | ExportCall, options: Options) -> tuple[Unit, EntrySignature]:
    unit = Unit(Compilation(options, Plan), target.target if isinstance(target, ExportCall) else target)
    with naming_types(unit.source):
        if isinstance(target, ExportCall):
            return unit, single_export.lower_export_entry(unit, target)
        return unit, host.lower_function_entry(unit, target)


@cached_on_op
def _edition_of(_executable: Op) -> object:
    """Another object after each edit."""
    return object()


@cached_on_op
def _reads_resources(executable: Op) -> bool:
    """Their data stands elsewhere in the file."""
    return any(isinstance(value, ResourceAttr) for op in executable.walk() for value in op.attributes.values())


def _compile(unit: Unit, source: optimize.Source) -> bytes:
    try:
        return optimize.object_code(source)
    except optimize.InvalidCodeError as error:
        message = f"LLVM refused the code that halflow made for this: {error}"
        raise LoweringError(unit.source.location, message, help="`halflow check` may find a type error here") from None


def _assemble(unit: Unit, codes: list[bytes]) -> _Compiled:
    defines = (unit.symbol,) if unit.kernel else (native.INITIALIZE, native.ENTRY)
    piece = Piece(tuple(codes), defines, tuple(unit.constants), tuple(unit.externals.values()), unit.source)
    return _Compiled(piece, unit.sites)
