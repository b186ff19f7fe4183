"""Older spellings of variants and exports."""

import re
from collections.abc import Iterator

from halflow_compiler.checks.legacy.rewriting import old_spellings, rewrite, upgrade
from halflow_compiler.checks.registry import Context, check
from halflow_compiler.diagnostics import Diagnostic, Edit, Severity, rule
from halflow_compiler.model.spelling import code_of, part_of
from halflow_parser.ir.tree import Location, Op, Region

VARIANT = rule(
    "legacy/variant-clauses",
    Severity.INFORMATION,
    "In October 2023 a variant's `, target = T, objects = [...]` became `target(T) objects([...])`.",
)
COUNT_REGION = rule(
    "legacy/count-region",
    Severity.INFORMATION,
    "In April 2025 an export's region `{ ^bb0(...): ... }` became `count(...) -> (index, index, index) { ... }`, with "
    "the export's attributes after it.",
)


@check("hal.executable.variant")
def old_variant(op: Op, _context: Context) -> Iterator[Diagnostic]:
    for comma in old_spellings(op, "variant-clauses"):
        edits, position, closer = [], comma.start, ""
        for name in ("target", "objects"):
            if name in op.attributes:
                value = op.attribute_location(name)
                edits.append(rewrite(Location(op, position, value.start), f"{closer} {name}("))
                position, closer = value.end, ")"
        fixes = upgrade(*edits, Edit(Location(op, position, position), ")"))
        yield VARIANT.at(comma, "a variant is now written `target(...) objects([...])`", fixes=fixes)


@check("hal.executable.export")
def old_count_region(op: Op, _context: Context) -> Iterator[Diagnostic]:
    region = op.region("workgroup_count")
    if region is None:
        return
    for brace in old_spellings(op, "count-region"):
        message = "the region is now written `count(...) -> (index, index, index) {`"
        yield COUNT_REGION.at(brace, message, fixes=upgrade(*_count_edits(op, region)))


def _count_edits(op: Op, region: Region) -> Iterator[Edit]:
    after_layout = Location(op, op.attribute_location("layout").end, region.start)
    start = code_of(after_layout).index(")") + 1
    attributes = part_of(after_layout, start, after_layout.end - after_layout.start)
    arguments = ", ".join(f"{value.name}: {value.type}" for value in region.entry.arguments)
    yield Edit(Location(op, attributes.start, region.start), f" count({arguments}) -> (index, index, index) ")
    if region.entry.label:
        head = Location(op, region.start + 1, region.ops[0].offset if region.ops else region.end - 1)
        label = re.search(r"\s*\^[^(:]*(?:\([^^]*\))?\s*:", code_of(head))
        yield rewrite(part_of(head, *label.span()) if label else head, "")
    if moved := attributes.text.strip():
        # A comment at its end must not swallow what follows the export on its line.
        line_break = "\n" if "//" in moved.splitlines()[-1] else ""
        yield Edit(Location(op, region.end, region.end), f" {moved}{line_break}")
