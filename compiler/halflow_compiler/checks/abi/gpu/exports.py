"""An export or a `hal.dispatch.extern` against the kernel in its GPU object. IREE embeds the object unread."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Sequence

from halflow_compiler.abi.gpu.comparing import Difference, Topic, compare, constant_parameter
from halflow_compiler.abi.gpu.kernels import Format, GpuObject, Holds, Kernel
from halflow_compiler.abi.gpu.library import LinkedGpuObject, exports_of, gpu_object_of, takes_gpu_object
from halflow_compiler.abi.library import Link
from halflow_compiler.abi.objects import declared_objects, link_unit_of
from halflow_compiler.checks.abi.c.boundary import check_objects, checked_links
from halflow_compiler.checks.abi.constant_meaning import BITS, CONSTANT_MEANING, NUMBER, made_as
from halflow_compiler.checks.registry import Context, check
from halflow_compiler.checks.wording import listed, nearest_name
from halflow_compiler.diagnostics import Diagnostic, Edit, FilePosition, Fix, Related, Severity, rule
from halflow_compiler.model.dispatches import DISPATCHES, dispatch_of
from halflow_compiler.model.executables import Export, Kind
from halflow_compiler.model.layouts import PipelineLayout
from halflow_compiler.model.spelling import binding_spellings, constant_count_spelling
from halflow_compiler.model.targets import devices_around
from halflow_parser.ir.tree import Location, Op, Use

ENTRY_POINT = rule(
    "abi/gpu-entry-point",
    Severity.ERROR,
    "A GPU object has no compute entry point with the export's name. IREE compiles the program, and the driver fails "
    'to load it. CUDA and HIP need `extern "C" __global__`; a GLSL shader\'s entry point is `main`, unless '
    "`glslangValidator -e` renames it.",
)
PARAMETERS = rule(
    "abi/gpu-parameters",
    Severity.ERROR,
    "IREE passes a CUDA or HIP kernel one pointer for each binding, and then 32 bits for each constant. The kernel "
    "takes more parameters than that, or one of another kind, such as a `size_t` for a constant, and reads garbage. It "
    "is a warning when the kernel takes fewer.",
)
DESCRIPTORS = rule(
    "abi/gpu-descriptors",
    Severity.ERROR,
    "IREE binds the layout's bindings as descriptor set 0, numbered from 0. A shader uses a descriptor that the layout "
    "does not have or has with another type, or writes one that is ReadOnly. It is a warning when the shader does not "
    "use a binding that is writable.",
)
PUSH_CONSTANTS = rule(
    "abi/gpu-push-constants",
    Severity.ERROR,
    "A shader's block of push constants is larger than the four bytes for each of the layout's `constants`, so its "
    "last members are undefined. It is a warning when the block is smaller.",
)
WORKGROUP_SIZE = rule(
    "abi/gpu-workgroup-size",
    Severity.ERROR,
    "IREE launches a ready-made CUDA or HIP kernel with the export's `workgroup_size`, and with 0 threads if there is "
    "none. The launch also fails if the size is not the one that the kernel requires, or is past its launch bounds. "
    "Vulkan runs the shader's own size, so there a difference is a warning. A `hal.dispatch.extern` in a file that "
    "names no device only gets a note about a missing size.",
)
_RULES = {Topic.PARAMETERS: PARAMETERS, Topic.DESCRIPTORS: DESCRIPTORS, Topic.PUSH_CONSTANTS: PUSH_CONSTANTS}


@check_objects
def gpu_exports(unit: Op, link: Link) -> Iterator[Diagnostic]:
    found = gpu_object_of(unit, link)
    for export in exports_of(unit) if takes_gpu_object(unit, link) and link.objects else ():
        kernel = found.kernel_of(export) if found else None
        if link.target and link.target.format in ("cuda-nvptx-fb", "rocm-hsaco-fb") and not export.workgroup_size:
            yield _without_size(export, kernel)
        if found is None or found.usable is None:
            continue
        if kernel is None or kernel.stage != "GLCompute":
            yield _without_entry_point(export, found, found.usable)
            continue
        for difference in compare(export, kernel, found.expected):
            yield _RULES.get(difference.topic, WORKGROUP_SIZE).at(
                _location(export, difference),
                f"{export.label} does not fit {found.linked.name}: {difference.message}",
                related=[*_in_layout(export, difference), _in_object(found, kernel)],
                help=difference.help,
                severity=difference.severity,
            )


@check(*DISPATCHES)
def gpu_constant_meaning(op: Op, context: Context) -> Iterator[Diagnostic]:
    dispatch = dispatch_of(op)
    if dispatch and dispatch.is_complete:
        fitting = (each for export in dispatch.exports for each in _fitting_kernels(export, context))
        yield from itertools.islice((found for each in fitting for found in _misread(dispatch.constants, *each)), 1)


def _fitting_kernels(export: Export, context: Context) -> Iterator[tuple[PipelineLayout, LinkedGpuObject, Kernel]]:
    unit = link_unit_of(export.op)
    if unit is None or export.layout is None or export.body or not declared_objects(unit):
        return
    for found in filter(None, (gpu_object_of(unit, link) for link in checked_links(unit, context))):
        if (kernel := found.kernel_of(export)) and not compare(export, kernel, found.expected):
            yield export.layout, found, kernel


def _misread(
    constants: Sequence[Use], layout: PipelineLayout, found: LinkedGpuObject, kernel: Kernel
) -> Iterator[Diagnostic]:
    for slot, use in enumerate(constants) if len(constants) == layout.constants else ():
        taken = constant_parameter(layout, kernel, slot)
        if taken and (made_as(use), taken.holds) in ((NUMBER, Holds.FLOAT), (BITS, Holds.INTEGER)):
            yield CONSTANT_MEANING.at(
                use.location,
                f"{use.name} holds {made_as(use)}, but `{kernel.name}` takes constant {slot} as `{taken}`",
                related=[_in_object(found, kernel)],
                help="check the order of the scalars; a float travels through arith.bitcast",
            )


def _name_location(export: Export) -> Location:
    return export.op.attribute_location("export_name" if export.kind is Kind.EXTERN else "sym_name")


def _location(export: Export, difference: Difference) -> Location:
    name = {Topic.WORKGROUP_SIZE: "workgroup_size", Topic.SUBGROUP_SIZE: "subgroup_size"}.get(difference.topic)
    return export.op.attribute_location(name) if name else _name_location(export)


def _in_layout(export: Export, difference: Difference) -> Iterator[Related]:
    if difference.binding is not None:
        for place in binding_spellings(export.op)[difference.binding :][:1]:
            yield Related(place, f"binding {difference.binding} of the layout")
    elif difference.topic in _RULES:
        count = constant_count_spelling(export.op) if difference.topic is Topic.PUSH_CONSTANTS else None
        yield Related(count or export.op.attribute_location("layout"), "the layout")


def _in_object(found: LinkedGpuObject, kernel: Kernel) -> Related:
    where = found.linked.whereabouts
    if where.path and kernel.line:
        return Related(FilePosition(where.path, kernel.line), f"`{kernel.name}` is defined here")
    if where.source:
        return Related(FilePosition(where.source), f"the source of {found.linked.name}")
    return Related(found.linked.reference.location, f"{found.linked.name} holds `{kernel.name}`")


def _without_size(export: Export, kernel: Kernel | None) -> Diagnostic:
    sizes = ", ".join(f"{size} : index" for size in (kernel and kernel.workgroup_size) or ("X", "Y", "Z"))
    return WORKGROUP_SIZE.at(
        _name_location(export),
        f"{export.label} has no workgroup_size, so IREE launches its ready-made kernel with 0 threads",
        help=f"give it `workgroup_size = [{sizes}]`",
        severity=Severity.INFORMATION if export.kind is Kind.EXTERN and not devices_around(export.op) else None,
    )


def _without_entry_point(export: Export, found: LinkedGpuObject, read: GpuObject) -> Diagnostic:
    symbol, location, fixes = found.symbol_of(export), _name_location(export), []
    mangled = re.compile(rf"_Z.*{len(symbol)}{re.escape(symbol)}.*")
    unit = link_unit_of(export.op)
    free = set(read.kernels) - {found.symbol_of(each) for each in (exports_of(unit) if unit else ())}
    if symbol in read.kernels:
        instead, advice = f"has it as a {read.kernels[symbol].stage} shader", "compile it as a compute shader"
    elif name := next(filter(mangled.fullmatch, read.kernels), None):
        instead, advice = f"has it only under the C++ name `{name}`", 'declare it `extern "C"`'
    elif any(name == symbol or mangled.fullmatch(name) for name in read.helpers):
        instead = "has it only as a function that kernels call"
        advice = "make it the shader's entry point" if read.format is Format.SPIRV else "declare it `__global__`"
    else:
        instead = f"has {listed(f'`{name}`' for name in read.kernels) or 'no kernel'}"
        nearest = next(iter(free)) if len(read.kernels) == len(free) == 1 else nearest_name(symbol, free)
        advice = f"did you mean `{nearest}`?" if nearest else "give the export the kernel's name"
        if nearest and nearest.isidentifier() and location.text == f'"{export.name}"' and export.kind is Kind.EXTERN:
            fixes = [Fix(f'Change to "{nearest}"', (Edit(location, f'"{nearest}"'),))]
    return ENTRY_POINT.at(
        location,
        f"{export.label} needs the entry point `{symbol}`, but {found.linked.name} {instead}",
        related=[Related(found.linked.reference.location, f"{found.linked.name} is listed here")],
        help=advice,
        fixes=fixes,
    )
