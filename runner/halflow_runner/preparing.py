"""Turns a request into what the compiler takes, and keeps what it gives."""

from __future__ import annotations

from collections.abc import Callable
from itertools import zip_longest

from msgspec import Struct, structs

from halflow_compiler import native
from halflow_compiler.lower.alone import binding_types
from halflow_compiler.lower.program import compile_program
from halflow_compiler.lower.signature import signature_of
from halflow_parser.ir import Op
from halflow_parser.types import F32, F64, I64, TensorType
from halflow_runner import runnables
from halflow_runner.requests import ExportCall, FunctionCall, Input, RunRequest
from halflow_runner.runnables import Parameter
from halflow_runner.values.arguments import plural, read_arguments
from halflow_runner.values.arrays import Array, InputError
from halflow_runner.values.reading import ValueReader, quote

_MOST_PROGRAMS = 16


class Invocation(Struct, frozen=True):
    target: Op  # a function or an export
    subject: Op | native.ExportCall
    arguments: list[Array]

    @property
    def is_export(self) -> bool:
        return self.subject is not self.target

    def result_slots(self, program: native.Program) -> list[int]:
        """For an export, the binding that each result is."""
        site = next(site for site in program.sites.values() if isinstance(site, native.DispatchSite))
        return [slot for slot, binding in enumerate(site.bindings) if not binding.is_readonly]

    def result_names(self, program: native.Program) -> tuple[str, ...]:
        if self.is_export:
            return tuple(f"binding[{slot}]" for slot in self.result_slots(program))
        return tuple(f"result[{position}]" for position in range(len(program.signature.results)))


def prepare(target: Op, request: RunRequest, reader: ValueReader) -> Invocation:
    call = request.call
    if isinstance(call, ExportCall):
        return _prepare_export(target, call, reader)
    return Invocation(target, target, _read_inputs(target, call, reader, may_generate=bool(request.emit)))


def _read_inputs(function: Op, call: FunctionCall, reader: ValueReader, may_generate: bool) -> list[Array]:
    names = [parameter.name for parameter in runnables.parameters_of(function)]
    parameters = tuple(map(Parameter, names, signature_of(function).parameters))
    if may_generate and not call.inputs:
        return []
    return read_arguments(function.symbol or "", parameters, call.inputs, reader)


def _prepare_export(target: Op, call: ExportCall, reader: ValueReader) -> Invocation:
    constants = tuple(_read_constant(position, text, reader) for position, text in enumerate(call.constants))
    given = [_read_binding(slot, value, reader) if value else None for slot, value in enumerate(call.bindings)]
    try:
        types = binding_types(target, constants)
    except native.LoweringError as error:
        if not given or None in given:
            raise InputError(error.message + (f"; {error.help}" if error.help else "")) from None
        types = tuple(TensorType(array.data.shape, array.element) for array in given if array)
    if len(given) > len(types):
        raise InputError(f"@{target.symbol} has {plural(len(types), 'binding')}, but {len(given)} are given")
    arguments = [
        array or _read_binding(slot, runnables.generate_tensor(type_, slot), reader)
        for slot, (array, type_) in enumerate(zip_longest(given, types))
    ]
    types = tuple(TensorType(array.data.shape, array.element) for array in arguments)
    return Invocation(
        target, native.ExportCall(target, constants, call.workload, call.workgroup_count, types), arguments
    )


def _read_binding(slot: int, value: Input, reader: ValueReader) -> Array:
    try:
        array = reader.read(value, F32)
    except InputError as error:
        raise InputError(f"binding {slot}: {error}") from None
    if array.is_scalar:
        raise InputError(f"binding {slot}: a bare number is given; a buffer needs its shape and type, as in 8xf32=1")
    return array


def _read_constant(position: int, text: str, reader: ValueReader) -> int | float:
    """`5` is an integer; `5.0` and `f32=5` are floats."""
    is_integer = text.strip().lstrip("+-").isdigit() or text.strip().lower().startswith("0x")
    try:
        array = reader.read(text, I64 if is_integer else F64)
    except InputError as error:
        raise InputError(f"constant {position}: {error}") from None
    if array.data.ndim or array.data.dtype.kind == "c":
        raise InputError(f"constant {position}: {quote(text)} is not one number")
    return float(array.data) if array.is_float else int(array.data)


def compile_options(request: RunRequest, invocation: Invocation) -> native.Options:
    return native.Options(
        guards=request.guards,
        optimize=True if request.bench or request.emit else None,
        # Only its magnitude matters, and other inputs should find the same program in the cache.
        input_bytes=1 << sum(argument.byte_size for argument in invocation.arguments).bit_length() >> 1,
        trace=request.trace,
        fuse=not request.materialize,
        picked=request.workgroup and native.PickedWorkgroup(request.workgroup.id),
    )


class ProgramCache:
    """For one text."""

    def __init__(self) -> None:
        self._programs: dict[object, native.Program] = {}

    def clear(self) -> None:
        self._programs.clear()

    def compile(
        self, subject: Op | native.ExportCall, options: native.Options, progress: Callable[[int, int], None]
    ) -> native.Program:
        key = subject, repr(getattr(subject, "constants", ())), options  # 1 and 1.0 are equal, but not their bits
        if key not in self._programs:
            if len(self._programs) >= _MOST_PROGRAMS:
                self.clear()
            self._programs[key] = compile_program(subject, structs.replace(options, progress=progress))
        return self._programs[key]
