"""An export beside the kernel in its ready-made GPU object."""

from __future__ import annotations

from collections.abc import Iterator

from halflow_compiler.abi.gpu.comparing import compare, constant_parameter
from halflow_compiler.abi.gpu.kernels import Kernel
from halflow_compiler.abi.gpu.library import LinkedGpuObject, exports_of, gpu_object_of
from halflow_compiler.abi.library import links_of
from halflow_compiler.abi.objects import is_prebuilt, link_unit_of
from halflow_compiler.diagnostics import Severity
from halflow_compiler.model.executables import Export
from halflow_compiler.model.layouts import PipelineLayout
from halflow_lsp.documents.open_file import OpenFile
from halflow_lsp.features.hover.external import doubt_about, with_code
from halflow_lsp.features.hover.place import Explanation, Place
from halflow_lsp.presentation.descriptions import spell_sizes
from halflow_lsp.presentation.markdown import code, escape, paragraphs, table
from halflow_parser.ir.tree import Op

_MOST_SHOWN = 3  # targets of an export, or exports of an object
_MOST_ROWS = 64


def explain_object(place: Place) -> Explanation:
    """On the path of an object."""
    unit = link_unit_of(place.user)
    for found in _objects_of(place.file, unit) if unit and not place.name else ():
        span = found.linked.reference.location.span
        if span.start <= place.offset < span.end and span.end - span.start == len(found.linked.reference.path):
            exports = exports_of(found.linked.reference.op)[:_MOST_SHOWN]
            return span, paragraphs(*(_describe(place.file, export, found) for export in exports))
    return None


def describe_gpu_kernel(file: OpenFile, export: Export) -> str:
    """Empty unless the export's code is a GPU object."""
    objects = _objects_of(file, unit) if (unit := link_unit_of(export.op)) else []
    return paragraphs(*(_describe(file, export, found) for found in objects[:_MOST_SHOWN]))


def _objects_of(file: OpenFile, unit: Op) -> list[LinkedGpuObject]:
    links = links_of(unit, file.path, file.settings) if is_prebuilt(unit) else ()
    return [found for link in links if (found := gpu_object_of(unit, link))]


def _describe(file: OpenFile, export: Export, found: LinkedGpuObject) -> str:
    name, kernel = code(found.linked.name), found.kernel_of(export)
    if found.usable is None:
        why = str(found.read) if isinstance(found.read, Exception) else "cannot be loaded by this target"
        return f"**Not compared**: {name} {with_code(why)}."
    if kernel is None:
        return f"**Not found**: {name} has no entry point {code(found.symbol_of(export))}."
    rows = list(_rows(export.layout, kernel))[:_MOST_ROWS] if export.layout else []
    return paragraphs(
        _verdict(file, export, found, kernel),
        table(["IREE passes", "The kernel takes"], rows) if rows else None,
        f"It is compiled for workgroups of {spell_sizes(kernel.workgroup_size)}." if kernel.workgroup_size else None,
    )


def _verdict(file: OpenFile, export: Export, found: LinkedGpuObject, kernel: Kernel) -> str:
    subject, path = f"{code(kernel.name)} in {code(found.linked.name)}", found.linked.reference.location.span
    compared = compare(export, kernel, found.expected)
    if differences := [with_code(each.message) for each in compared if each.severity is not Severity.INFORMATION]:
        return f"**Differs from** {subject}: {'; '.join(differences)}"
    if doubt := doubt_about(file, lambda location: location.op is export.op or location.span == path):
        return f"**The parameters match** {subject}, **but** {doubt}"
    return f"**Matches** {subject}"


def _rows(layout: PipelineLayout, kernel: Kernel) -> Iterator[tuple[str, str]]:
    def taken(parameter: object) -> str:
        return code(parameter).replace(" ", "\N{NO-BREAK SPACE}") if parameter else "**nothing**"

    descriptors = {layout.slot_of(each.number, each.descriptor_set): each for each in kernel.descriptors}
    for slot, binding in enumerate(layout.bindings):
        passed = f"binding {slot}" + ", ReadOnly" * binding.is_read_only
        if descriptor := descriptors.get(slot):
            access = "written" if descriptor.is_written else "read"
            yield (
                passed,
                f"{code(descriptor.name or descriptor.number)}, {escape(descriptor.descriptor_type)}, {access}",
            )
        else:
            yield passed, taken(next(iter(kernel.parameters[slot:]), None))
    for slot in range(min(layout.constants, _MOST_ROWS)):
        yield f"constant {slot}", taken(constant_parameter(layout, kernel, slot))
    unfed = [*kernel.parameters[len(layout.bindings) + layout.constants :]]
    unfed += [member for member in kernel.push_constants if member.offset >= 4 * layout.constants]
    yield from (("**nothing**", taken(parameter)) for parameter in unfed)
    for each in kernel.descriptors:
        if layout.slot_of(each.number, each.descriptor_set) is None:
            yield "**nothing**", f"{code(each.name or each.number)} at set {each.descriptor_set}, binding {each.number}"
