"""What a subject is run on, and how its results are read."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
from msgspec import Struct, structs

from halflow_compiler.model.buffers import Effect
from halflow_compiler.model.executables import Export
from halflow_compiler.model.footprints import extent_of
from halflow_compiler.model.interface import interface_of
from halflow_compiler.model.lone_exports import (
    binding_types,
    complete_constants,
    complete_workload,
    constants_from_bindings,
    known_values,
)
from halflow_parser.ir.tree import Op, Value
from halflow_parser.ir.types import I8, ComplexType, ShapedType, TensorType, Type, element_of
from halflow_runner.discovery import runnables
from halflow_runner.protocol.failures import RunRefusal
from halflow_runner.protocol.outcomes import Launch, Outcome
from halflow_runner.protocol.requests import Call, FunctionCall, KernelCall
from halflow_runner.values import arrays
from halflow_runner.values.arguments import read_arguments
from halflow_runner.values.arrays import Array, Elements
from halflow_runner.values.bindings import read_binding, read_constant
from halflow_runner.values.reading import ValueReader, can_stand_for, converted

Style = Callable[[np.random.Generator, int], Elements]

_SIGNED = np.array([*range(-8, 0), *range(1, 9)], np.int8)
# Tried in turn, until the earliest dump runs cleanly: a logarithm needs positive numbers, and indices must be small or
# unique. Floats are eighths of these, so that most sums are exact in any order.
_STYLES: tuple[Style, ...] = (
    lambda random, size: random.choice(_SIGNED, size, replace=size > _SIGNED.size),
    lambda random, size: random.integers(1, 8, size, np.int8),
    lambda random, size: random.integers(0, 2, size, np.int8),
    lambda random, size: random.permutation(size),
)
# A binding that is just long enough for a subspan far inside it would come back as only that subspan.
_SLACK_BYTES = 64


class View(Struct, frozen=True):
    """Where a value lies in a binding."""

    slot: int
    offset: int


class Inputs(Struct, frozen=True, eq=False):
    values: list[Array]
    is_generated: bool = False  # so a fault may be of our own making
    call: Call = FunctionCall()  # of a kernel: its constants and its workload
    views: tuple[View, ...] = ()  # one for each value of a kernel
    buffers: tuple[Array, ...] = ()  # its bindings, before the values are put into them

    def call_to(self, name: str) -> Call:
        if isinstance(self.call, FunctionCall):
            return FunctionCall(name, tuple(value.to_tensor() for value in self.values))
        return structs.replace(self.call, name=name, bindings=tuple(each.to_tensor() for each in self.bindings()))

    def bindings(self) -> list[Array]:
        memories = [arrays.raw_bytes(buffer) for buffer in self.buffers]
        for view, value in zip(self.views, self.values, strict=True):
            memories[view.slot][view.offset : view.offset + value.byte_size] = arrays.raw_bytes(value)
        return [
            arrays.load(memory, it.element, it.data.shape) for memory, it in zip(memories, self.buffers, strict=True)
        ]

    def results_of(self, outcome: Outcome) -> dict[str, Array]:
        """Those of a kernel have the types that its earliest dump gave them, however a later one sees its bindings."""
        results = {
            name: arrays.from_tensor(shown.tensor)
            for name, shown in zip(outcome.result_names, outcome.results, strict=True)
            if shown.tensor
        }
        return dict(self._viewed(results)) if self.buffers else results

    def _viewed(self, results: dict[str, Array]) -> Iterator[tuple[str, Array]]:
        for slot in range(len(self.buffers)):
            if (name := f"binding[{slot}]") not in results:
                continue
            memory = arrays.raw_bytes(results[name])
            rest = memory.copy()
            for view, value in zip(self.views, self.values, strict=True):
                if view.slot == slot:
                    own = slice(view.offset, view.offset + value.byte_size)
                    label = f"{name} from byte {view.offset}" if view.offset else name
                    yield label, arrays.load(memory[own], value.element, value.data.shape)
                    rest[own] = 0
            yield f"{name} outside its subspans", Array(rest.view(np.int8), I8)


def noise(type_: Type, seed: int, style: Style) -> Array:
    element, shape = element_of(type_), runnables.generated_shape(type_) if isinstance(type_, ShapedType) else ()
    random, size = np.random.default_rng(seed), math.prod(shape)
    numbers, dtype = style(random, size), arrays.dtype_of(element)
    if isinstance(element, ComplexType):
        numbers = numbers + 1j * style(random, size)
    if dtype.kind == "b":
        numbers = numbers & 1
    elif dtype.kind not in "iu":
        numbers = numbers / np.float32(8)
    elif not shape:  # a scalar is often a size or a count
        numbers = np.abs(numbers)
    return Array(arrays.extend(numbers.astype(dtype), element).reshape(shape), element)


def function_inputs(function: Op, given: Call, directory: Path) -> Iterator[Inputs]:
    """The user's, else one choice after another. Raises RunRefusal or LoweringError."""
    parameters = runnables.parameters_of(function)
    if isinstance(given, FunctionCall) and (given.inputs or not parameters):
        yield Inputs(read_arguments(function.symbol or "", parameters, given.inputs, ValueReader(directory)))
        return
    for style in _STYLES:
        yield Inputs([noise(each.type, seed, style) for seed, each in enumerate(parameters)], is_generated=True)


class Clues(Struct, frozen=True):
    """What is known about how a kernel is called."""

    given: KernelCall  # by the user
    launch: Launch | None = None  # by the host function
    samples: Sequence[Array] = ()  # from a trace: the tensors that it reads, in order


def kernel_inputs(export: Export, clues: Clues, directory: Path) -> Iterator[Inputs]:
    """One choice after another. Raises RunRefusal or LoweringError."""
    interface, reader, launch = interface_of(export), ValueReader(directory), clues.launch
    if interface.constant_count and not export.kind.has_layout:
        raise RunRefusal("until it has a layout, passes change the scalars that it takes, so it is not run alone")
    texts = enumerate(value for _, value in reader.spread(clues.given.bindings))
    given = {slot: read_binding(interface, slot, value, reader) for slot, value in texts if value}
    if not interface.subspans and not given:
        raise RunRefusal("no earlier dump shows the types of its bindings; give each with --binding")
    numbers = [read_constant(interface, slot, text, reader) for slot, text in enumerate(clues.given.constants)]
    bound = [_type_of(given[slot]) if slot in given else None for slot in range(interface.binding_count)]
    is_guessed = not launch and len(numbers) < interface.constant_count
    numbers = constants_from_bindings(export.op, numbers or (launch.constants if launch else ()), bound)
    types = binding_types(export.op, numbers) if None in bound else ()
    numbers = complete_constants(export, numbers)
    workload = () if clues.given.workgroup_count else complete_workload(export, clues.given.workload, numbers)
    constants = tuple(f"{each:#x}" if isinstance(each, int) and each > 0 else repr(each) for each in numbers)
    call = structs.replace(clues.given, constants=constants, workload=tuple(workload))
    recorded = dict(enumerate(launch.bindings)) if launch and not clues.given.constants else {}
    found = list(_subspans(export, known_values(interface, numbers)))
    buffers = [
        given.get(slot) or _blank(types[slot], any(view.slot == slot and view.offset for view, _, _ in found))
        for slot in range(interface.binding_count)
    ]
    contents = recorded | {slot: arrays.raw_bytes(array).tobytes() for slot, array in given.items()}
    found += [(View(slot, 0), _type_of(it), True) for slot, it in given.items() if not interface.subspans_of(slot)]
    found = [each for each in found if each[0].offset + _byte_size(each[1]) <= buffers[each[0].slot].byte_size]
    samples, known = list(clues.samples), list[Array | None]()
    for view, type_, is_read in found:
        content = contents.get(view.slot) if is_read or view.slot in given else None
        known.append(_cut_out(content, view, type_) if content else _take(samples, type_) if is_read else None)
    is_generated = is_guessed or any(is_read and not it for (_, _, is_read), it in zip(found, known, strict=True))
    for style in _STYLES if is_generated else _STYLES[:1]:
        values = [it or noise(type_, n, style) for n, ((_, type_, _), it) in enumerate(zip(found, known, strict=True))]
        yield Inputs(values, is_generated, call, tuple(view for view, _, _ in found), tuple(buffers))


def _subspans(export: Export, known: dict[Value, int]) -> Iterator[tuple[View, TensorType, bool]]:
    """Each with whether the kernel may read it. Those that it only writes get noise, which shows what it leaves out."""
    for subspan in sorted(interface_of(export).subspans, key=lambda each: each.slot):
        if extent := extent_of(subspan, known):
            type_ = extent.type if extent.is_dense else TensorType((extent.span,), extent.type.element)
            is_read = any(access.effect is not Effect.WRITE for access in subspan.trace.accesses)
            yield View(subspan.slot, extent.offset), type_, is_read


def _type_of(array: Array) -> TensorType:
    return TensorType(array.data.shape, array.element)


def _byte_size(type_: TensorType) -> int:
    return arrays.stored_size(type_.element, type_.element_count or 0)


def _blank(type_: TensorType, has_offsets: bool) -> Array:
    shape = ((type_.element_count or 0) + _SLACK_BYTES,) if has_offsets else runnables.generated_shape(type_)
    return Array(np.zeros(shape, arrays.dtype_of(type_.element)), type_.element)


def _cut_out(content: bytes, view: View, type_: TensorType) -> Array | None:
    memory = np.frombuffer(content, np.uint8)[view.offset : view.offset + _byte_size(type_)]
    shape = runnables.generated_shape(type_)
    return arrays.load(memory, type_.element, shape) if memory.size == _byte_size(type_) else None


def _take(samples: list[Array], type_: TensorType) -> Array | None:
    for position, sample in enumerate(samples):
        if sample.data.shape == type_.shape and can_stand_for(sample.element, type_.element):
            return converted(samples.pop(position), type_.element)
    return None
