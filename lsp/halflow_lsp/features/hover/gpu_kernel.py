"""An export beside the kernel in its ready-made GPU object."""

from __future__ import annotations

from collections.abc import Iterator

from halflow_compiler.abi.gpu.comparing import compare, constant_parameter
from halflow_compiler.abi.gpu.kernels import Format, Kernel
from halflow_compiler.abi.gpu.library import LinkedGpuObject, gpu_object_of
from halflow_compiler.abi.library import links_of
from halflow_compiler.abi.objects import link_unit_of
from halflow_compiler.diagnostics import Severity
from halflow_compiler.model.executables import Export
from halflow_compiler.model.layouts import PipelineLayout
from halflow_lsp.documents.open_file import OpenFile
from halflow_lsp.features.hover.external import with_code
from halflow_lsp.presentation.descriptions import spell_sizes
from halflow_lsp.presentation.markdown import code, escape, paragraphs, table

_MOST_TARGETS = 3
_MOST_ROWS = 64


def describe_gpu_kernel(file: OpenFile, export: Export) -> str | None:
    """None unless the export's code is a GPU object."""
    unit = link_unit_of(export.op)
    if unit is None or export.body:
        return None
    objects = filter(None, (gpu_object_of(unit, link) for link in links_of(unit, file.path, file.settings)))
    return paragraphs(*(_describe(export, found) for found in list(objects)[:_MOST_TARGETS])) or None


def _describe(export: Export, found: LinkedGpuObject) -> str:
    name, kernel = code(found.linked.name), found.kernel_of(export)
    if found.usable is None:
        why = str(found.read) if isinstance(found.read, Exception) else "cannot be loaded by this target"
        return f"**Not compared**: {name} {with_code(why)}."
    if kernel is None:
        return f"**Not found**: {name} has no entry point {code(found.symbol_of(export))}."
    differences = [
        each for each in compare(export, kernel, found.expected) if each.severity is not Severity.INFORMATION
    ]
    verdict = f"**{'Differs from' if differences else 'Matches'}** {code(kernel.name)} in {name}"
    facts = [
        *(with_code(difference.message) for difference in differences),
        kernel.workgroup_size and f"It is compiled for workgroups of {spell_sizes(kernel.workgroup_size)}",
        not (export.workgroup_size or found.expected is Format.SPIRV)
        and "**No workgroup size** is given to launch it with",
    ]
    rows = list(_rows(export.layout, kernel))[:_MOST_ROWS] if export.layout else []
    listing = "\n".join(f"- {fact}" for fact in facts if fact)
    return paragraphs(verdict, listing, table(["IREE passes", "The kernel takes"], rows) if rows else None)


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
