"""Hover on an executable target or a device."""

from __future__ import annotations

from halflow_compiler.model.targets import Target, read_device, read_target
from halflow_lsp.features.hover.place import Explanation, Place
from halflow_lsp.presentation.markdown import code, paragraphs, table
from halflow_parser.ir.attributes import Attribute, DialectAttr, as_string


def explain_target(place: Place) -> Explanation:
    if (meaning := place.meaning()) is None:
        return None
    attribute, span = meaning
    if target := read_target(attribute):
        return span, describe_target(target)
    if device := read_device(attribute, place.op):
        rows = [(code(target.backend), code(target.format), _loadable(target)) for target in device.targets]
        formats = table(["Backend", "Format", "Loads on x86-64"], rows) if rows else None
        return span, paragraphs(f"**Device** {code(device.name)}", formats)
    return None


def describe_target(target: Target) -> str:
    rows = [row for key, value in target.configuration.entries for row in _rows(str(key), value)]
    return paragraphs(
        f"**Executable target**: compiled by {code(target.backend)}, loaded as {code(target.format)}. "
        f"An x86-64 CPU device {'can' if target.loads_on_x86_64 else 'cannot'} load it.",
        table(["Setting", "Value"], rows) if rows else None,
    )


def _loadable(target: Target) -> str:
    return "yes" if target.loads_on_x86_64 else "no"


def _rows(key: str, value: Attribute) -> list[tuple[str, str]]:
    """A GPU's description is one nested attribute, which is spread over rows."""
    if isinstance(value, DialectAttr) and value.parameters and all(name for name, _ in value.parameters):
        return [row for name, inner in value.parameters for row in _rows(name or key, inner)]
    return [(code(key), code(as_string(value) or value))]
