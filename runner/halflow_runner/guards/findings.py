"""The wording of what the guards find in a dispatch's buffers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from halflow_compiler.backend.native import NO_BINDING, DispatchSite, Poison, Site
from halflow_compiler.checks.wording import count, listed
from halflow_compiler.diagnostics import Diagnostic, Related
from halflow_runner.guards.buffers import GuardedBuffer, Overlap
from halflow_runner.guards.kernels import Kernel, spell_grid, spell_id
from halflow_runner.protocol import codes
from halflow_runner.values.arrays import Elements
from halflow_runner.values.showing import spell_element, spell_position

_MOST_RANGES = 3
_UNTIED = "a result that is not tied starts undefined; write it first, or tie it to a filled tensor"


class Pair(NamedTuple):
    """Two workgroups, of which one reads what the other writes."""

    reader: int
    writer: int
    written: list[tuple[GuardedBuffer, Elements]]  # all the writer's units


def unwritten(kernel: Kernel, grid: Sequence[int], buffer: GuardedBuffer, units: Elements) -> Diagnostic:
    elements = buffer.elements_of(units)
    subject = f"{_spell_elements(elements, buffer.shape)} of {buffer.label}"
    was = "was" if elements.size == 1 else "were"
    related = [Related(writer.location, "it is written here")] if (writer := kernel.writer_of(buffer.slot)) else []
    if buffer.units[units].any():
        message = f"{subject} {was} read by {kernel.label} before being written"
        return codes.UNWRITTEN.at(kernel.site.op.location, message, related=related, help=_UNTIED)
    if grid_place := kernel.count_location():
        related.append(Related(grid_place, f"the grid is {spell_grid(grid)}"))
    message = f"{subject} {was} never written by {kernel.label}"
    advice = "does the workgroup count round up, and does each workgroup cover its whole tile?"
    return codes.UNWRITTEN.at(kernel.site.op.location, message, related=related, help=advice)


def overlap(
    kernel: Kernel, grid: Sequence[int], buffer: GuardedBuffer, found: Overlap, steps: list[range]
) -> Diagnostic:
    earlier, later = (_spell_step(steps[step], grid) for step in (found.earlier, found.later))
    what, advice = f"{_spell_elements(found.elements, buffer.shape)} of {buffer.label}", None
    place = kernel.writer_of(buffer.slot)
    if buffer.slot == NO_BINDING:
        what, place, advice = buffer.label, kernel.only_call, "all of IREE's threads share it; use a local variable"
    elif repeated := kernel.repeated_writer_of(buffer.slot):
        place, advice = repeated, "every workgroup runs what stands outside the `scf.forall`; move this into it"
    message = f"{earlier} and {later} of {kernel.label} both write {what}"
    related = [kernel.dispatched_here(grid)]
    return codes.OVERLAP.at((place or kernel.site.op).location, message, related=related, help=advice)


def race(
    kernel: Kernel, grid: Sequence[int], buffer: GuardedBuffer, unit: int, values: tuple[str, str], pair: Pair | None
) -> Diagnostic:
    element = _spell_units(buffer, np.array([unit]))
    cause = f"the workgroups of {kernel.label} race"
    if pair:
        parts = [_spell_units(*each) for each in pair.written]
        cause = f"{kernel.spell_workgroup(pair.reader, grid)} reads what workgroup {spell_id(pair.writer, grid)} writes"
        cause += f" ({listed(parts)})" * bool(pair.written)
    return codes.RACE.at(
        (kernel.repeated_writer_of(buffer.slot) or kernel.writer_of(buffer.slot) or kernel.body).location,
        f"{cause}: {element} is {values[0]} in one order of the workgroups, and {values[1]} in another",
        related=[kernel.dispatched_here(grid)],
        help="workgroups cannot wait for each other; write to another buffer, or use two dispatches",
    )


def unguarded(kernels: Sequence[Kernel], why: str, hidden: str) -> Diagnostic:
    """One note for all the dispatches that have the same gap."""
    first, *others = kernels
    more = f" ({len(kernels)} dispatches are alike in this)" * bool(others)
    related = [Related(each.site.op.location, f"{each.label} too") for each in others[:_MOST_RANGES]]
    message = f"{first.label} {why}, so {hidden} may go unnoticed{more}"
    return codes.UNGUARDED.at(first.site.op.location, message, related=related)


def uninitialized(site: Site, change: str) -> Diagnostic:
    """`site` made the memory or the value, or is the dispatch whose fresh result it is."""
    if isinstance(site, DispatchSite):
        fresh = listed(f"binding {slot}" for slot, facts in enumerate(site.bindings) if facts.is_fresh)
        message = f"@{site.name} reads or leaves unwritten a part of {fresh}: with other contents there, {change}"
        return codes.UNWRITTEN.at(site.op.location, message, help=_UNTIED)
    name = site.op.results[0].name if site.op.results else f"@{site.op.symbol}" if site.op.symbol else "this memory"
    if isinstance(site, Poison):
        message = f"`{site.op.name}` {site.reason}, so {name} may hold anything: with another value, {change}"
        return codes.POISON.at(site.op.location, message)
    message = f"{name} is read before it is written: with other contents than zeros, {change}"
    return codes.UNINITIALIZED.at(site.op.location, message, help="fill it first, or write all that is read later")


def overrun(kernel: Kernel, grid: Sequence[int], buffer: GuardedBuffer, offset: int) -> Diagnostic:
    """For a write that only a canary noticed, so that its workgroup is not known."""
    return codes.OUT_OF_BOUNDS.at(
        (kernel.writer_of(buffer.slot) or kernel.only_call or kernel.body).location,
        f"{kernel.label} writes {spell_outside(buffer, offset)}",
        related=[kernel.dispatched_here(grid)],
    )


def constant_written(kernel: Kernel, grid: Sequence[int], buffer: GuardedBuffer) -> Diagnostic:
    return codes.READONLY.at(
        (kernel.writer_of(buffer.slot) or kernel.body).location,
        f"{kernel.label} writes {buffer.label}, which holds a constant",
        related=[kernel.dispatched_here(grid)],
        help="tie the operand to a result, so that the kernel gets a copy",
    )


def spell_outside(buffer: GuardedBuffer, offset: int) -> str:
    element = offset * 8 // buffer.element_bits
    size = f"{count(buffer.size * 8 // buffer.element_bits, 'element')} ({buffer.size} bytes)"
    return f"element {element} (byte offset {offset}) of {buffer.label}, which has {size}"


def non_finite(
    kernel: Kernel, grid: Sequence[int], buffer: GuardedBuffer, position: int, writers: Elements | None
) -> Diagnostic:
    array = buffer.array
    who = kernel.label if writers is None else kernel.spell_workgroup(int(writers[position]), grid)
    element = f"element {spell_position(position, array.data.shape)} of {buffer.label}"
    return codes.NON_FINITE.at(
        (kernel.only_call or kernel.writer_of(buffer.slot) or kernel.site.op).location,
        f"{who} writes {spell_element(array, position)} to {element}, though all its inputs are finite",
        related=[kernel.dispatched_here(grid)],
    )


def _spell_units(buffer: GuardedBuffer, units: Elements) -> str:
    is_variable = buffer.slot == NO_BINDING
    return (
        buffer.label if is_variable else f"{_spell_elements(buffer.elements_of(units), buffer.shape)} of {buffer.label}"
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
