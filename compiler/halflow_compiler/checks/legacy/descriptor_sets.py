"""Layouts with descriptor sets, and the ops that went with them."""

from __future__ import annotations

import re
from collections.abc import Iterator

from halflow_compiler.checks.legacy.rewriting import closing_of, old_spellings, rewrite, upgrade
from halflow_compiler.checks.registry import Context, check
from halflow_compiler.diagnostics import Diagnostic, Fix, Severity, rule
from halflow_compiler.model.executables import exports_running
from halflow_compiler.model.layouts import PipelineLayout, has_descriptor_sets, layout_of, read_layout
from halflow_compiler.model.spelling import code_of, part_of
from halflow_parser.ir.attributes import DialectAttr, as_integer, as_items
from halflow_parser.ir.tree import ALIAS, Location, Op

RULE = rule(
    "legacy/descriptor-sets",
    Severity.INFORMATION,
    "In August 2024 layouts lost their descriptor sets: `push_constants = N, sets = [...]` became "
    "`constants = N, bindings = [...]`, each `hal.interface` op names its layout, and `hal.interface.bindings` went. "
    "There is no automatic rewrite for several sets or sparse binding numbers, as it would change the kernel's ABI.",
)

_BY_HAND = "renumber the bindings from 0 in one set; this changes the kernel's ABI"
_BINDINGS = re.compile(r"\bbindings\s*=\s*(\[)")
_BINDING = re.compile(r"(?:#hal\.descriptor_set\.binding)?<\s*\d+\s*,\s*")
_SET_FLAGS = re.compile(r"\bflags\s*=\s*(\"[^\"]*\"|\w+)")
_KEY = r'"?hal\.interface\.bindings"?\s*=\s*'


def _is_dense(layout: PipelineLayout | None) -> bool:
    return layout is not None and all(
        (binding.descriptor_set, binding.number) == (0, slot) for slot, binding in enumerate(layout.bindings)
    )


@check(ALIAS, "hal.*")
def old_layout(op: Op, _context: Context) -> Iterator[Diagnostic]:
    name = "value" if op.name == ALIAS else "layout"
    attribute, location = op.attributes.get(name), op.attribute_location(name)
    if not isinstance(attribute, DialectAttr) or attribute.get("sets") is None or "sets" not in location.text:
        return
    layout = read_layout(attribute)
    fixes = _layout_fixes(location, layout) if layout and _is_dense(layout) else []
    head = part_of(location, 0, max(location.text.find("<"), 1))
    yield RULE.at(head, "layouts no longer have descriptor sets", help=None if fixes else _BY_HAND, fixes=fixes)


def _layout_fixes(location: Location, layout: PipelineLayout) -> list[Fix]:
    """Edits around the bindings, so that their lines and comments stay."""
    code = code_of(location)
    lists = list(_BINDINGS.finditer(code))
    end = closing_of(code, lists[0].start(1)) if len(lists) == 1 else None
    bindings = list(_BINDING.finditer(code, lists[0].end(), end)) if end else []
    if end is None or len(bindings) != len(layout.bindings):
        return upgrade(rewrite(location, _spell(layout)))
    flags = _SET_FLAGS.search(code, end)
    return upgrade(
        rewrite(part_of(location, 0, lists[0].end()), f"{_head(layout)}["),
        *(rewrite(part_of(location, *binding.span()), "#hal.pipeline.binding<") for binding in bindings),
        rewrite(part_of(location, end, len(code)), f"]{f', {flags[0]}' if flags else ''}>"),
    )


def _head(layout: PipelineLayout) -> str:
    return f"#hal.pipeline.layout<{f'constants = {layout.constants}, ' if layout.constants else ''}bindings = "


def _spell(layout: PipelineLayout) -> str:
    def flags(names: tuple[str, ...]) -> str:
        return f'"{"|".join(names)}"' if len(names) > 1 else names[0]

    bindings = (
        f"#hal.pipeline.binding<{binding.descriptor_type}{f', {flags(binding.flags)}' if binding.flags else ''}>"
        for binding in layout.bindings
    )
    return f"{_head(layout)}[{', '.join(bindings)}]{f', flags = {flags(layout.flags)}' if layout.flags else ''}>"


def _layout_clause(op: Op) -> str | None:
    """`layout(...)` for an op that has none, if every export that runs it has the same dense layout."""
    exports = exports_running(op)
    layout = exports[0].layout if exports else None
    if layout is None or not _is_dense(layout) or any(export.layout != layout for export in exports):
        return None
    written = exports[0].op.attribute_location("layout").text
    return f"layout({written if re.fullmatch(r'#[^.<]+', written) else _spell(layout)})"


@check("hal.interface.constant.load")
def old_constant_load(op: Op, _context: Context) -> Iterator[Diagnostic]:
    for bracket in old_spellings(op, "constant-load"):
        rest = Location(op, op.name_end, op.length)
        index = part_of(rest, 0, code_of(rest).index("]") + 1)
        clause = _layout_clause(op)
        fixes = upgrade(rewrite(index, f" {clause} ordinal({op.integer('ordinal')})")) if clause else []
        yield RULE.at(bracket, "a constant is now loaded by `layout(...) ordinal(N)`", fixes=fixes)


@check("hal.interface.binding.subspan")
def old_subspan(op: Op, _context: Context) -> Iterator[Diagnostic]:
    keywords = list(old_spellings(op, "subspan"))
    if not keywords:
        return
    clauses = []
    for keyword in keywords:
        rest = Location(op, keyword.start, op.length)
        found = re.match(r"[^)]*\) ?", code_of(rest))
        clauses.append(part_of(rest, 0, found.end() if found else 0))
    if "layout" in op.attributes:
        replacement = "" if _is_dense(layout_of(op)) or not has_descriptor_sets(op) else None
    else:
        replacement = (clause := _layout_clause(op)) and f"{clause} "
    is_safe = replacement is not None and not op.integer("set")
    edits = [rewrite(place, replacement or "" if n == 0 else "") for n, place in enumerate(clauses)]
    message = "a subspan is now `layout(...) binding(N)`, with no set or type"
    yield RULE.at(keywords[0], message, help=None if is_safe else _BY_HAND, fixes=upgrade(*edits) if is_safe else [])


@check("flow.dispatch", "hal.executable.export", "hal.dispatch.extern", "stream.*")
def old_binding_map(op: Op, _context: Context) -> Iterator[Diagnostic]:
    name = "bindings" if op.name == "hal.dispatch.extern" else "hal.interface.bindings"
    if name not in op.attributes:
        return
    pairs = [
        [as_integer(number) for number in item.positional] if isinstance(item, DialectAttr) else []
        for item in as_items(op.attributes[name])
    ]
    is_in_order = all(pair == [0, slot] for slot, pair in enumerate(pairs))
    fixes = upgrade(rewrite(_entry_of(op, name), "")) if is_in_order else []
    message = "operands now feed the bindings in order, and this map is gone"
    yield RULE.at(op.attribute_location(name), message, help=None if fixes else _BY_HAND, fixes=fixes)


def _entry_of(op: Op, name: str) -> Location:
    """All that must go with the map: its key and a comma, or the whole dictionary if it is alone there."""
    value, code = op.attribute_location(name), code_of(op.extent)
    before, after = code[: value.start], code[value.end :]
    for prefix, suffix in (
        (r"\s*\bbindings\s*\(\s*", r"\s*\)"),
        (rf"\s*(?:\battributes\s*)?\{{\s*{_KEY}", r"\s*\}"),
        (rf",\s*{_KEY}", ""),
        (_KEY, r"\s*,\s*"),
    ):
        if (head := re.search(rf"{prefix}\Z", before)) and (tail := re.match(suffix, after)):
            return Location(op, head.start(), value.end + tail.end())
    return value
