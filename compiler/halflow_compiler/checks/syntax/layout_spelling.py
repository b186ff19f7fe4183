"""A pipeline layout with a key, descriptor type or flag that IREE does not have."""

import re
from collections.abc import Iterator

from halflow_compiler.checks.registry import Context, check
from halflow_compiler.checks.wording import listed, nearest_name
from halflow_compiler.diagnostics import Diagnostic, Edit, Fix, Severity, rule
from halflow_compiler.model.layouts import read_flags
from halflow_compiler.model.spelling import find_spelled
from halflow_parser.ir.attributes import ArrayAttr, Attribute, DialectAttr, as_integer, as_items, as_string
from halflow_parser.ir.tree import ALIAS, Location, Op

RULE = rule(
    "syntax/layout",
    Severity.ERROR,
    "A layout is `#hal.pipeline.layout<constants = N, bindings = [...], flags = Indirect>`, where only `bindings` is "
    "required. A binding is `#hal.pipeline.binding<storage_buffer>` or `<uniform_buffer>`, perhaps with the flags "
    "`ReadOnly` and `Indirect` after a comma.",
)

_KEYS = ("constants", "bindings", "flags")
_OLD_KEYS = ("push_constants", "sets")
_DESCRIPTOR_TYPES = ("storage_buffer", "uniform_buffer")
_BINDING_FLAGS = ("ReadOnly", "Indirect")


@check(ALIAS, "hal.*")
def layout_spelling(op: Op, _context: Context) -> Iterator[Diagnostic]:
    name = "value" if op.name == ALIAS else "layout"
    layout, location = op.attributes.get(name), op.attribute_location(name)
    if isinstance(layout, DialectAttr) and layout.name == "hal.pipeline.layout" and "<" in location.text:
        yield from _layout_mistakes(layout, location)
    if op.name == "hal.interface.binding.subspan":
        yield from _flag_mistakes(op.attributes.get("descriptor_flags"), op.attribute_location("descriptor_flags"))


def _layout_mistakes(layout: DialectAttr, location: Location) -> Iterator[Diagnostic]:
    if any(key in _OLD_KEYS for key, _ in layout.parameters):
        return
    if unknown := [key for key, _ in layout.parameters if key and key not in _KEYS]:
        yield _unknown_word(location, unknown[0], "key of a layout", _KEYS)
    elif layout.positional or not isinstance(layout.get("bindings"), ArrayAttr):
        yield RULE.at(location, "a layout is written `<constants = N, bindings = [...]>`")
    elif (constants := layout.get("constants")) is not None and as_integer(constants) is None:
        yield RULE.at(location, f"`constants` is a number, not {constants}")
    for binding in as_items(layout.get("bindings")):
        words = binding.positional if isinstance(binding, DialectAttr) else []
        if words and (kind := as_string(words[0])) is not None and kind not in _DESCRIPTOR_TYPES:
            yield _unknown_word(location, kind, "descriptor type", _DESCRIPTOR_TYPES)
        for flags in words[1:]:
            yield from _flag_mistakes(flags, location)


def _flag_mistakes(flags: Attribute | None, location: Location) -> Iterator[Diagnostic]:
    for flag in read_flags(flags):
        if flag not in _BINDING_FLAGS:
            yield _unknown_word(location, flag, "flag of a binding", _BINDING_FLAGS)


def _unknown_word(within: Location, word: str, what: str, choices: tuple[str, ...]) -> Diagnostic:
    place = find_spelled(within, rf"(?<![\w.]){re.escape(word)}\b")
    by_lower_case = {choice.lower(): choice for choice in choices}
    meant = by_lower_case.get(nearest_name(word.lower(), by_lower_case) or "")
    return RULE.at(
        place or within,
        f"`{word}` is not a {what}",
        help=f"did you mean `{meant}`?" if meant else f"there are {listed(choices)}",
        fixes=[Fix(f"Change to {meant}", (Edit(place, meant),))] if meant and place else [],
    )
