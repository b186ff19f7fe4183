"""The wording of what the guards find in a dispatch's buffers."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from halflow_compiler.checks.wording import count, listed
from halflow_compiler.diagnostics import Diagnostic, Related
from halflow_runner.guards.buffers import GuardedBinding, Overlap
from halflow_runner.guards.kernels import Kernel, spell_grid, spell_id
from halflow_runner.protocol import codes
from halflow_runner.values.arrays import Elements
from halflow_runner.values.showing import spell_element, spell_position

_MOST_RANGES = 3


def unwritten(kernel: Kernel, grid: Sequence[int], buffer: GuardedBinding, units: Elements) -> Diagnostic:
    elements = buffer.elements_of(units)
    subject = f"{_spell_elements(elements, buffer.shape)} of binding {buffer.slot}"
    was = "was" if elements.size == 1 else "were"
    related = [Related(writer.location, "it is written here")] if (writer := kernel.writer_of(buffer.slot)) else []
    if buffer.units[units].any():
        message = f"{subject} {was} read by {kernel.label} before being written"
        advice = "a result that is not tied starts undefined; write it first, or tie it to a filled tensor"
        return codes.UNWRITTEN.at(kernel.site.op.location, message, related=related, help=advice)
    if grid_place := kernel.count_location():
        related.append(Related(grid_place, f"the grid is {spell_grid(grid)}"))
    message = f"{subject} {was} never written by {kernel.label}"
    advice = "does the workgroup count round up, and does each workgroup cover its whole tile?"
    return codes.UNWRITTEN.at(kernel.site.op.location, message, related=related, help=advice)


def overlap(
    kernel: Kernel, grid: Sequence[int], buffer: GuardedBinding, found: Overlap, steps: list[range]
) -> Diagnostic:
    earlier, later = (_spell_step(steps[step], grid) for step in (found.earlier, found.later))
    elements = _spell_elements(found.elements, buffer.shape)
    return codes.OVERLAP.at(
        (kernel.writer_of(buffer.slot) or kernel.site.op).location,
        f"{earlier} and {later} of {kernel.label} both write {elements} of binding {buffer.slot}",
        related=[kernel.dispatched_here(grid)],
    )


def overrun(kernel: Kernel, grid: Sequence[int], buffer: GuardedBinding, offset: int) -> Diagnostic:
    """For a write that only a canary noticed, so that its workgroup is not known."""
    return codes.OUT_OF_BOUNDS.at(
        (kernel.writer_of(buffer.slot) or kernel.body).location,
        f"{kernel.label} writes {spell_outside(buffer, offset)}",
        related=[kernel.dispatched_here(grid)],
    )


def constant_written(kernel: Kernel, grid: Sequence[int], buffer: GuardedBinding) -> Diagnostic:
    return codes.READONLY.at(
        (kernel.writer_of(buffer.slot) or kernel.body).location,
        f"{kernel.label} writes binding {buffer.slot}, which holds a constant",
        related=[kernel.dispatched_here(grid)],
        help="tie the operand to a result, so that the kernel gets a copy",
    )


def spell_outside(buffer: GuardedBinding, offset: int) -> str:
    element = offset * 8 // buffer.element_bits
    size = f"{count(buffer.size * 8 // buffer.element_bits, 'element')} ({buffer.size} bytes)"
    return f"element {element} (byte offset {offset}) of binding {buffer.slot}, which has {size}"


def non_finite(
    kernel: Kernel, grid: Sequence[int], buffer: GuardedBinding, position: int, writers: Elements | None
) -> Diagnostic:
    array = buffer.array
    who = kernel.label if writers is None else kernel.spell_workgroup(int(writers[position]), grid)
    element = f"element {spell_position(position, array.data.shape)} of binding {buffer.slot}"
    return codes.NON_FINITE.at(
        (kernel.only_call or kernel.writer_of(buffer.slot) or kernel.site.op).location,
        f"{who} writes {spell_element(array, position)} to {element}, though all its inputs are finite",
        related=[kernel.dispatched_here(grid)],
    )


def _spell_step(step: range, grid: Sequence[int]) -> str:
    first, last = spell_id(step[0], grid), spell_id(step[-1], grid)
    return f"workgroup {first}" if len(step) == 1 else f"a workgroup between {first} and {last}"


def _spell_elements(elements: Elements, shape: tuple[int, ...]) -> str:
    breaks = np.flatnonzero(np.diff(elements) != 1)[:_MOST_RANGES]
    firsts, lasts = [0, *(breaks + 1)][:_MOST_RANGES], [*breaks, elements.size - 1][:_MOST_RANGES]
    ranges = [
        " to ".join(spell_position(int(elements[end]), shape) for end in dict.fromkeys(ends))
        for ends in zip(firsts, lasts, strict=True)
    ]
    if rest := elements.size - 1 - lasts[-1]:
        ranges.append(f"{rest} more")
    return f"{'element' if elements.size == 1 else 'elements'} {listed(ranges)}"
