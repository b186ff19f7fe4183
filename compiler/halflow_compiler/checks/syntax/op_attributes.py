"""An op's own attributes against the vocabulary: the cases of its enums, and those that it cannot do without."""

from __future__ import annotations

import re
from collections.abc import Iterator

from halflow_compiler.checks.syntax.unknown_names import LAYOUT, UNKNOWN_WORD, wrong_word
from halflow_compiler.diagnostics import Diagnostic, Severity, rule
from halflow_compiler.model.spelling import find_spelled
from halflow_parser.ir.attributes import Attribute, DialectAttr, Keyword, StringAttr
from halflow_parser.ir.tree import Op
from halflow_parser.ops.vocabulary import enum_cases, known_op

MISSING = rule("type/missing-attribute", Severity.ERROR, "The op cannot do without this attribute.")

_DEFAULTS = ("in_bounds", "permutation_map")  # MLIR's parser fills these in


def attribute_mistakes(op: Op) -> Iterator[Diagnostic]:
    known = known_op(op.name)
    if known is None:
        return
    for name, enum in known.enums.items():
        title = f"{op.name.partition('.')[0]}.{enum}"
        for word in _words(op.attributes.get(name)):
            if word not in (cases := enum_cases(title)):
                within = op.attribute_location(name)
                place = find_spelled(within, rf"(?<![\w.]){re.escape(word)}\b") or within
                broken = LAYOUT if name == "descriptor_flags" else UNKNOWN_WORD
                yield wrong_word(broken, place, f"`{word}` is not a case of {title}", cases)
    # A format reads some attributes in its own way, and supplies others.
    spoken_for = "" if op.is_generic else op.traits.format or ""
    for name in known.required.split():
        is_ours = op.is_generic or name in op.traits.attributes.split()
        if is_ours and f"${name}" not in spoken_for and name not in _DEFAULTS:
            yield from missing_attributes(op, name)


def missing_attributes(op: Op, *names: str) -> Iterator[Diagnostic]:
    for name in names:
        if name not in op.attributes:
            yield MISSING.at(op.location, f"{op.name} needs the attribute `{name}`")


def _words(value: Attribute | None) -> list[str]:
    if isinstance(value, DialectAttr) and not value.name:
        return [word for part in value.positional for word in _words(part)]
    text = value.name if isinstance(value, Keyword) else value.value if isinstance(value, StringAttr) else ""
    return [word.strip() for word in text.split("|") if word]
