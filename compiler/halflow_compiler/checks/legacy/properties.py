"""An op's own attributes in braces, where IREE 3.14 no longer takes them."""

import re
from collections.abc import Iterator

from halflow_compiler.checks.legacy.rewriting import old_spellings, rewrite, upgrade
from halflow_compiler.checks.registry import UNUSUAL_OP, Context, check
from halflow_compiler.checks.wording import listed
from halflow_compiler.diagnostics import Diagnostic, Edit, Severity, rule
from halflow_compiler.model.spelling import code_of
from halflow_parser.ir.attributes import UNIT, IntegerAttr
from halflow_parser.ir.tree import Location, Op
from halflow_parser.ir.types import I32, I64, INDEX
from halflow_parser.ops.definitions import PROPERTY_STYLES, own_attributes

RULE = rule(
    "legacy/properties",
    Severity.INFORMATION,
    "Up to IREE 3.12 an op's own attributes stand in `attributes {...}` or `{...}`. IREE 3.14 refuses that, and wants "
    "`<workgroup_size = [...]>` on an export, `<objects = ...>` on a source, and `alignment = 64` on `memref.alloc`. "
    "Attributes with a dialect's prefix stay in braces. Keep the old spelling if you build with 3.12.",
)


@check(UNUSUAL_OP)
def old_properties(op: Op, _context: Context) -> Iterator[Diagnostic]:
    if not op.notes or not op.understood or op.definition is None:
        return
    style = op.definition.property_style
    for braces in old_spellings(op, "properties"):
        inside = [name for name, (start, _) in op.attribute_spans.items() if braces.start < start < braces.end]
        own = [name for name in own_attributes(op.name) if name in inside]
        before = re.search(r"(?:\battributes\s*)?\Z", code_of(Location(op, max(braces.start - 100, 0), braces.start)))
        whole = Location(op, braces.start - (len(before[0]) if before else 0), braces.end)
        others = [name for name in inside if name not in own]
        message = f"IREE 3.14 wants {listed(own)} written as {PROPERTY_STYLES[style].format('name')}"
        yield RULE.at(whole._replace(end=braces.start + 1), message, fixes=upgrade(*_edits(whole, braces, own, others)))


def _edits(whole: Location, braces: Location, own: list[str], others: list[str]) -> list[Edit]:
    op = whole.op
    style = op.definition.property_style if op.definition else ""
    if style == "<>" and not others:
        numbers = [Edit(op.attribute_location(name), _plain(op, name)) for name in own if _is_number(op, name)]
        opener, closer = whole._replace(end=braces.start + 1), braces._replace(start=braces.end - 1)
        return [rewrite(opener, "<"), *numbers, Edit(closer, ">")]
    if style == "<>":
        moved = f"<{', '.join(_entry(op, name, _plain(op, name)) for name in own)}>"
    elif style == "<{}>":
        moved = f"<{{{', '.join(_entry(op, name, op.attribute_location(name).text) for name in own)}}}>"
    else:
        clauses = (f"{name}({_plain(op, name)})" if style == "()" else f"{name} = {_plain(op, name)}" for name in own)
        moved = (", " if style == "=," else " ").join(clauses)
    keyword = "attributes " if whole.start < braces.start else ""
    kept = (
        f" {keyword}{{{', '.join(_entry(op, name, op.attribute_location(name).text) for name in others)}}}"
        if others
        else ""
    )
    return [rewrite(whole, moved + kept)]


def _entry(op: Op, name: str, text: str) -> str:
    key = name if re.fullmatch(r"[A-Za-z_][\w$.]*", name) else f'"{name}"'
    return key if op.attributes[name] == UNIT else f"{key} = {text}"


def _plain(op: Op, name: str) -> str:
    """A number goes without its type here."""
    return str(op.integer(name)) if _is_number(op, name) else op.attribute_location(name).text


def _is_number(op: Op, name: str) -> bool:
    value = op.attributes[name]
    return isinstance(value, IntegerAttr) and value.type in (INDEX, I32, I64)
