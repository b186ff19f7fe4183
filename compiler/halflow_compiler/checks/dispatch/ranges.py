"""A range that host code takes of a resource or buffer, against the size of that and what a kernel needs."""

from __future__ import annotations

from collections.abc import Iterator

from halflow_compiler.checks.abi.operand_size import BUFFER_TOO_SMALL
from halflow_compiler.checks.layout_notes import subspan_note
from halflow_compiler.checks.registry import Context, check
from halflow_compiler.checks.sites import DispatchedExport, site_check
from halflow_compiler.diagnostics import Diagnostic, Related, Severity, rule
from halflow_compiler.model.folding import fold
from halflow_compiler.model.footprints import bytes_spanned, constants_passed
from halflow_compiler.model.ranges import Range, bound_ranges, known_size, ranges_of
from halflow_parser.ir.tree import Op, Value
from halflow_parser.ir.types import ShapedType

RANGE_OUTSIDE = rule(
    "dispatch/range-outside-resource",
    Severity.ERROR,
    "A command or a view takes a range that reaches past the end of its resource or buffer. IREE compiles it, and "
    "fails at run time with `OUT_OF_RANGE`; or, if the resource is part of a larger allocation, uses another tensor's "
    "bytes. Offsets and lengths count bytes.",
)


@check("stream.*", "hal.*", "util.*", "io_parameters.*")
def range_outside(op: Op, _: Context) -> Iterator[Diagnostic]:
    for range_ in (*ranges_of(op), *bound_ranges(op)) if op.uses else ():
        offset, length = (
            fold(each) if isinstance(each, Value) else each for each in (range_.offset or 0, range_.length)
        )
        if offset is None or length is None or (length == -1 and op.name.startswith("hal.")):
            continue
        for size, stated in _sizes(range_):
            if min(offset, length) < 0 or offset + length > size:
                name = range_.resource.name
                yield RANGE_OUTSIDE.at(
                    range_.resource.location,
                    f"this takes {length} bytes at offset {offset} of {name}, which has {size} bytes",
                    related=[Related(stated.location, f"the size of {name} is {stated.name}")],
                    help="offsets and lengths count bytes; shorten the range, or allocate more",
                )
                break


@site_check
def range_too_short(site: DispatchedExport) -> Iterator[Diagnostic]:
    ranges = bound_ranges(site.dispatch.op)
    if not ranges or not site.bindings_line_up or not site.constants_line_up:
        return
    known = constants_passed(site.dispatch, site.interface, {})
    for slot, range_ in enumerate(ranges):
        length = fold(range_.length) if isinstance(range_.length, Value) else None
        views = (view for view in site.interface.subspans_of(slot) if isinstance(view.value.type, ShapedType))
        ends = {view: span.stop for view in views if (span := bytes_spanned(view, known))}
        if length is not None and 0 <= length < max(ends.values(), default=0):
            subspan = max(ends, key=ends.__getitem__)
            yield BUFFER_TOO_SMALL.at(
                range_.resource.location,
                f"this binds {length} bytes of {range_.resource.name}, "
                f"but {site.export.label} sees binding {slot} up to byte {ends[subspan]}",
                related=[subspan_note(subspan)],
                help="bind a longer range, or make the subspan or its offset smaller",
            )


def _sizes(range_: Range) -> list[tuple[int, Value]]:
    """What the op states, and what the resource is made with."""
    values = filter(None, (range_.size, known_size(range_.resource.value)))
    return [(size, value) for value in values if (size := fold(value)) is not None]
