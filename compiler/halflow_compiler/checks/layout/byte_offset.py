"""The byte offset and the alignment of a subspan."""

from __future__ import annotations

from collections.abc import Iterator

from halflow_compiler.checks.registry import Context, check
from halflow_compiler.diagnostics import Diagnostic, Related, Severity, rule
from halflow_compiler.model.executables import targets_around
from halflow_compiler.model.folding import fold
from halflow_compiler.model.footprints import element_bytes, static_offset
from halflow_compiler.model.interface import STREAM_SUBSPAN, SUBSPAN
from halflow_parser.ir.tree import Op
from halflow_parser.ir.types import element_of

BYTE_OFFSET = rule(
    "layout/byte-offset",
    Severity.ERROR,
    "The `offset` of a subspan counts bytes from the start of the binding, not elements. IREE rounds it down to a "
    "whole element without a message, and a negative one reads before the buffer. Multiply the number of elements by "
    "their size.",
)
OFFSET_COUNTED_TWICE = rule(
    "layout/offset-counted-twice",
    Severity.WARNING,
    "A subspan has a byte offset, and its memref type has a static `offset:` too. On the CPU IREE adds the two, even "
    "when they mean the same place. Write `offset: ?` in the type.",
)
ALIGNMENT = rule(
    "layout/alignment",
    Severity.WARNING,
    "The `alignment` of a subspan promises that the binding's address is a multiple of that many bytes, and LLVM "
    "knows only powers of two. It describes the binding, not the binding plus the offset. IREE aligns buffers to 64.",
)


@check(SUBSPAN, STREAM_SUBSPAN)
def byte_offset(op: Op, _: Context) -> Iterator[Diagnostic]:
    for use in op.groups.get("byte_offset", ()) if op.results else ():
        element = element_of(op.result.type)
        size, offset = element_bytes(element) or 1, fold(use.value)
        if offset is None and size > 1 and use.value in op.operands("dynamic_dims"):
            message = f"{use.name} is a number of elements in the type, but a number of bytes as the offset"
            advice = f"to skip {use.name} elements of {element}, multiply it by {size}"
            yield BYTE_OFFSET.at(use.location, message, help=advice, severity=Severity.WARNING)
        if not offset:
            continue
        source = [Related(use.value.location, f"{use.name} is {offset}")]
        if offset < 0:
            message = f"the byte offset {offset} lies before the binding"
            yield BYTE_OFFSET.at(use.location, message, related=source, help="an offset counts forward from 0")
        elif offset % size:
            message = f"the byte offset {offset} splits an element of {element}, which has {size} bytes"
            advice = (
                f"IREE rounds it down to {offset - offset % size}; to skip {offset} elements, write {offset * size}"
            )
            yield BYTE_OFFSET.at(use.location, message, related=source, help=advice)
        elif (skipped := static_offset(op.result.type)) and any(target.is_cpu for target in targets_around(op)):
            message = (
                f"IREE adds the type's `offset: {skipped}` to this offset, and starts at byte {offset + skipped * size}"
            )
            yield OFFSET_COUNTED_TWICE.at(use.location, message, related=source, help="write `offset: ?` in the type")


@check(SUBSPAN)
def alignment(op: Op, _: Context) -> Iterator[Diagnostic]:
    promised = op.integer("alignment")
    if promised is not None and (promised <= 0 or promised.bit_count() > 1):
        message = f"the alignment {promised} is not a power of two"
        yield ALIGNMENT.at(op.attribute_location("alignment"), message, help="IREE aligns its buffers to 64 bytes")
