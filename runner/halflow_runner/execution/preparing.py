"""Turns a request into what the compiler takes, and keeps what it gives."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec import Struct, structs

from halflow_compiler.backend import native
from halflow_compiler.checks.wording import count, nearest_name
from halflow_compiler.lower.entries.program import KernelCache, compile_program
from halflow_compiler.model.buffers import Effect
from halflow_compiler.model.executables import export_of
from halflow_compiler.model.folding import fold
from halflow_compiler.model.interface import interface_of
from halflow_compiler.model.lone_exports import binding_types, constants_from_bindings, require_export
from halflow_parser.ir.tree import Op, Value
from halflow_parser.ir.types import F32, I8, MemRefType, TensorType
from halflow_runner.discovery import runnables
from halflow_runner.protocol.failures import RunRefusal
from halflow_runner.protocol.requests import KernelCall, RunRequest
from halflow_runner.values.arguments import describe_parameters, example_input, read_arguments
from halflow_runner.values.arrays import Array
from halflow_runner.values.bindings import read_binding, read_constant
from halflow_runner.values.parameters import open_parameters
from halflow_runner.values.reading import ValueReader

_MOST_PROGRAMS = 16


class Invocation(Struct, frozen=True):
    target: Op  # a function or an export
    subject: Op | native.ExportCall
    arguments: list[Array]
    fresh_slots: frozenset[int] = frozenset()  # of an export: the outputs for which no value is given
    storage: frozenset[int] = frozenset()  # of a function: the arguments that are a `!hal.buffer`

    @property
    def is_export(self) -> bool:
        return self.subject is not self.target

    def result_slots(self, program: native.Program) -> list[int]:
        """For an export, the binding that each result is."""
        site = next(site for site in program.sites.values() if isinstance(site, native.DispatchSite))
        return [slot for slot, binding in enumerate(site.bindings) if not binding.is_readonly]

    def adapt(self, program: native.Program) -> native.Program:
        """Tells the guards which bindings of an export should be written in full."""
        sites = dict(program.sites)
        for number, site in sites.items() if self.fresh_slots else ():
            if isinstance(site, native.DispatchSite):
                bindings = [structs.replace(it, is_fresh=n in self.fresh_slots) for n, it in enumerate(site.bindings)]
                sites[number] = structs.replace(site, bindings=tuple(bindings))
        return structs.replace(program, sites=sites)

    def result_names(self, program: native.Program) -> tuple[str, ...]:
        if self.is_export:
            return tuple(f"binding[{slot}]" for slot in self.result_slots(program))
        return tuple(f"result[{position}]" for position in range(len(program.signature.results)))


def prepare(target: Op, request: RunRequest, reader: ValueReader) -> Invocation:
    call = request.call
    if isinstance(call, KernelCall):
        return _stand_in(target) if request.emit else _prepare_export(target, call, reader)
    parameters = runnables.parameters_of(target)
    if request.emit and not call.inputs:
        return Invocation(target, target, [])
    if request.from_comments and parameters and not call.inputs:
        example = " ".join(f"--input={example_input(parameter.type)}" for parameter in parameters)
        raise RunRefusal(f"{describe_parameters(target.symbol or '', parameters)}; for example: {example}")
    arguments = read_arguments(target.symbol or "", parameters, call.inputs, reader)
    return Invocation(
        target, target, arguments, storage=frozenset(n for n, it in enumerate(parameters) if it.is_storage)
    )


def _stand_in(target: Op) -> Invocation:
    """For showing the code of a kernel, which is the same whatever it is called with."""
    export = export_of(target)
    bindings = (TensorType((0,), I8),) * (interface_of(export).binding_count if export else 0)
    return Invocation(target, native.ExportCall(target, workgroup_count=(1, 1, 1), bindings=bindings), [])


def _prepare_export(target: Op, call: KernelCall, reader: ValueReader) -> Invocation:
    interface = interface_of(require_export(target))
    constants = tuple(read_constant(interface, slot, text, reader) for slot, text in enumerate(call.constants))
    values = enumerate(value for _, value in reader.spread(call.bindings))
    given = [read_binding(interface, slot, value, reader) if value else None for slot, value in values]
    bound = [TensorType(array.data.shape, array.element) if array else None for array in given]
    try:
        constants = tuple(constants_from_bindings(target, constants, bound))
        types = binding_types(target, constants)
    except native.LoweringError as error:
        if len(given) < interface.binding_count or None in given:
            raise refusal(error) from None
        types = tuple(filter(None, bound))
    if len(given) > len(types):
        raise RunRefusal(f"@{target.symbol} has {count(len(types), 'binding')}, but {len(given)} are given")
    given += [None] * (len(types) - len(given))
    fresh = frozenset(slot for slot, array in enumerate(given) if array is None and _is_output(target, slot))
    arguments = [
        array or reader.read(_generate(type_, slot, is_zero=slot in fresh), F32)
        for slot, (array, type_) in enumerate(zip(given, types, strict=True))
    ]
    types = tuple(TensorType(array.data.shape, array.element) for array in arguments)
    subject = native.ExportCall(target, constants, call.workload, call.workgroup_count, types)
    return Invocation(target, subject, arguments, fresh)


def refusal(error: native.LoweringError) -> RunRefusal:
    """For an error that the flags of an export can mend."""
    return RunRefusal(error.message + (f"; {error.help}" if error.help else ""))


def _generate(type_: TensorType, slot: int, *, is_zero: bool) -> str:
    return runnables.spell_type(type_.shape, type_.element) if is_zero else runnables.generate_tensor(type_, slot)


def _is_output(target: Op, slot: int) -> bool:
    """Whether the kernel only writes the binding, through one view from its start."""
    export = export_of(target)
    subspans = interface_of(export).subspans_of(slot) if export else []
    if len(subspans) != 1 or (subspans[0].byte_offset and fold(subspans[0].byte_offset) != 0):
        return False
    is_dense = not isinstance(type_ := subspans[0].value.type, MemRefType) or type_.layout is None
    accesses = subspans[0].trace.accesses
    return is_dense and bool(accesses) and all(access.effect is Effect.WRITE for access in accesses)


def compile_options(request: RunRequest, invocation: Invocation, directory: Path) -> native.Options:
    wants_values = any(name.startswith("%") for name in request.save)
    return native.Options(
        guards=request.guards,
        optimize=True if request.bench or request.emit else None,
        # Only its magnitude matters, and other inputs should find the same program in the cache.
        input_bytes=1 << sum(argument.byte_size for argument in invocation.arguments).bit_length() >> 1,
        parameters=open_parameters(request.parameters, directory),
        trace=request.trace or wants_values,
        fuse=not request.materialize and not wants_values,
        picked=native.PickedWorkgroup(request.workgroup.id, thread=request.workgroup.thread)
        if request.workgroup
        else None,
    )


def values_to_save(target: Op, names: Sequence[str]) -> list[Value]:
    """Of the values that share a name, as those of two regions may, the outermost and first."""
    ops = [*target.children, *target.walk()] if names else []
    defined = {value.name: value for op in reversed(ops) for value in op.results}
    for name in names:
        if name not in defined:
            close = nearest_name(name, defined)
            raise RunRefusal(f"@{target.symbol} computes no {name}" + (f"; did you mean {close}?" if close else ""))
    return [defined[name] for name in names]


class ProgramCache:
    """The programs of one text, and the kernels that outlive an edit of it."""

    def __init__(self) -> None:
        self._programs: dict[object, native.Program] = {}
        self._kernels = KernelCache()

    def clear(self) -> None:
        self._programs.clear()

    def compile(
        self, subject: Op | native.ExportCall, options: native.Options, progress: Callable[[int, int], None]
    ) -> native.Program:
        key = subject, repr(getattr(subject, "constants", ())), options  # 1 and 1.0 are equal, but not their bits
        if key not in self._programs:
            if len(self._programs) >= _MOST_PROGRAMS:
                self.clear()
            self._programs[key] = compile_program(subject, structs.replace(options, progress=progress), self._kernels)
        return self._programs[key]
