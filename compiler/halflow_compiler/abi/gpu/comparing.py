"""Compares an export with the kernel in its object.

CUDA and HIP get a pointer for each binding and then 32 bits for each constant. Vulkan gets the bindings as descriptors
of set 0, and the constants as one block of push constants.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from enum import Enum, auto

from msgspec import Struct

from halflow_compiler.abi.gpu.kernels import Format, Holds, Kernel, KernelParameter
from halflow_compiler.diagnostics import Severity
from halflow_compiler.model.executables import Export
from halflow_compiler.model.layouts import PipelineLayout

_POINTER_BYTES, _CONSTANT_BYTES = 8, 4


class Topic(Enum):
    PARAMETERS = auto()
    DESCRIPTORS = auto()
    PUSH_CONSTANTS = auto()
    WORKGROUP_SIZE = auto()
    SUBGROUP_SIZE = auto()


class Difference(Struct, frozen=True):
    topic: Topic
    message: str
    help: str
    severity: Severity = Severity.ERROR
    binding: int | None = None  # the slot that it is about


def compare(export: Export, kernel: Kernel, format_: Format) -> list[Difference]:
    found = list(_size_differences(export, kernel, format_))
    if export.layout is None:
        return found
    if format_ is Format.SPIRV and export.layout.bindings and not (kernel.descriptors or kernel.push_constants):
        message = "the shader uses no binding and no push constant, so it computes nothing"
        return [Difference(Topic.DESCRIPTORS, message, "fine for a placeholder", Severity.INFORMATION), *found]
    if format_ is Format.SPIRV:
        return [*_descriptor_differences(export.layout, kernel), *_constant_differences(export.layout, kernel), *found]
    return [*list(_parameter_differences(export.layout, kernel))[:1], *found]


def constant_parameter(layout: PipelineLayout, kernel: Kernel, slot: int) -> KernelParameter | None:
    """What takes one of the constants."""
    members = (each for each in kernel.push_constants if 0 <= _CONSTANT_BYTES * slot - each.offset < each.size)
    return next(members, None) or next(iter(kernel.parameters[len(layout.bindings) + slot :]), None)


def _parameter_differences(layout: PipelineLayout, kernel: Kernel) -> Iterator[Difference]:
    bindings, taken = len(layout.bindings), len(kernel.parameters)
    order = (
        "IREE passes a pointer for each binding, and then 32 bits for each constant; change the layout or the kernel"
    )
    passed = bindings + layout.constants
    counts = f"the layout passes {passed} (bindings: {bindings}, constants: {layout.constants})"
    if taken > passed:
        unfed = kernel.parameters[passed]
        message = f"`{kernel.name}` takes {taken} parameters, but {counts}: nothing is passed for `{unfed}`"
        yield Difference(Topic.PARAMETERS, message, order)
    for position, parameter in enumerate(kernel.parameters):
        is_binding = position < bindings
        slot = f"binding {position}, a pointer," if is_binding else f"constant {position - bindings}, of 32 bits,"
        is_number = parameter.holds in (Holds.FLOAT, Holds.INTEGER)
        fits = parameter.size == _POINTER_BYTES and not is_number if is_binding else parameter.size <= _CONSTANT_BYTES
        if not fits:
            what = "a pointer" if parameter.holds is Holds.POINTER else f"a {8 * parameter.size}-bit {parameter.holds}"
            message = f"{slot} goes to parameter {position} of `{kernel.name}`, `{parameter}`, which is {what}"
            yield Difference(Topic.PARAMETERS, message, order, binding=position if is_binding else None)
    if taken < passed:
        message = f"`{kernel.name}` takes {taken} of the arguments, but {counts}"
        yield Difference(Topic.PARAMETERS, message, order, Severity.WARNING)


def _descriptor_differences(layout: PipelineLayout, kernel: Kernel) -> Iterator[Difference]:
    used = set()
    for descriptor in kernel.descriptors:
        slot = layout.slot_of(descriptor.number, descriptor.descriptor_set)
        named = f"`{descriptor.name}` at " if descriptor.name else ""
        where = f"{named}set {descriptor.descriptor_set}, binding {descriptor.number}"
        used.add(slot)
        if slot is None:
            message = f"the shader uses {where}, which the layout does not have"
            yield Difference(Topic.DESCRIPTORS, message, "IREE binds the layout's bindings as set 0, numbered from 0")
        elif (declared := layout.bindings[slot].descriptor_type) != descriptor.descriptor_type:
            message = f"binding {slot} is a {declared}, but the shader has {where} as: {descriptor.descriptor_type}"
            yield Difference(Topic.DESCRIPTORS, message, "give both the same type", binding=slot)
        elif descriptor.is_written and layout.is_read_only(slot):
            message = f"binding {slot} is ReadOnly, but the shader writes {where}"
            yield Difference(
                Topic.DESCRIPTORS, message, "check the order of the bindings, or drop ReadOnly", binding=slot
            )
    for slot in range(len(layout.bindings)) if None not in used else ():
        if slot not in used:
            severity = Severity.INFORMATION if layout.is_read_only(slot) else Severity.WARNING
            advice = "check the shader's binding numbers, or take it out of the layout and the dispatch"
            yield Difference(Topic.DESCRIPTORS, f"the shader does not use binding {slot}", advice, severity, slot)


def _constant_differences(layout: PipelineLayout, kernel: Kernel) -> Iterator[Difference]:
    taken = max((member.offset + member.size for member in kernel.push_constants), default=0)
    needed = -(-taken // _CONSTANT_BYTES)
    if needed != layout.constants:
        passed = _CONSTANT_BYTES * layout.constants
        outside = next((each for each in kernel.push_constants if each.offset + each.size > passed), None)
        yield Difference(
            Topic.PUSH_CONSTANTS,
            f"the shader takes {taken} bytes of push constants, but `constants = {layout.constants}` passes {passed}"
            + (f": `{outside}` is at byte {outside.offset}" if outside else ""),
            f"write `constants = {needed}` and pass as many i32 operands, or change the shader",
            Severity.ERROR if outside else Severity.WARNING,
        )


def _size_differences(export: Export, kernel: Kernel, format_: Format) -> Iterator[Difference]:
    written, fixed = export.workgroup_size, kernel.workgroup_size
    if written and fixed and written != fixed:
        is_ignored = format_ is Format.SPIRV
        yield Difference(
            Topic.WORKGROUP_SIZE,
            f"the workgroup size is {list(written)} here, but `{kernel.name}` is compiled for {list(fixed)}"
            + (", which is what Vulkan runs" if is_ignored else ", so the launch fails"),
            "give both the same size, and compute the workgroup count for it",
            Severity.WARNING if is_ignored else Severity.ERROR,
        )
    elif written and kernel.most_threads and math.prod(written) > kernel.most_threads:
        threads, most = math.prod(written), kernel.most_threads
        message = f"a workgroup has {threads} threads, but `{kernel.name}` can have at most {most}"
        yield Difference(Topic.WORKGROUP_SIZE, message, "use smaller workgroups, or raise the kernel's launch bounds")
    if export.subgroup_size and kernel.subgroup_size and export.subgroup_size != kernel.subgroup_size:
        waves = f"`{kernel.name}` is compiled for waves of {kernel.subgroup_size}"
        message = f"the subgroup size is {export.subgroup_size} here, but {waves}"
        yield Difference(Topic.SUBGROUP_SIZE, message, "give both the same size", Severity.WARNING)
