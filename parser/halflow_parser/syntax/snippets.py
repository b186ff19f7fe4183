"""Turns an op's format into a snippet for completion, and lists its keywords."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Sequence

from halflow_parser.ops.definitions import OpDefinition
from halflow_parser.syntax.directives.registry import all_directives
from halflow_parser.syntax.format_syntax import Directive, Element, Group, Literal, Variable, parse_format

_REGION = "{\n\t${}\n}"
_PLACEHOLDER = re.compile(r"\$\{([^{}]*)\}")
# Blanks that MLIR's printer leaves out.
_TIGHT = re.compile(r"(?<=[(\[<]) | (?=[)\],>])|(?<=\w) (?=\()|(?<=\w\}) (?=[(\[])")
# Optional parts that a person nearly always wants.
_USUAL = ("ins", "outs", "count", "workgroups", "ordinal", "[")


def snippet_of(definition: OpDefinition) -> str:
    text = " ".join(filter(None, (_text(element, definition) for element in parse_format(definition.format or ""))))
    numbers = itertools.count(1)

    def number(placeholder: re.Match[str]) -> str:
        return f"${{{next(numbers)}:{placeholder[1]}}}" if placeholder[1] else f"${next(numbers)}"

    text = _PLACEHOLDER.sub(number, _TIGHT.sub("", text))
    return text if not text or text[0] in "([<" else f" {text}"


def _text(element: Element, definition: OpDefinition) -> str:
    match element:
        case Literal(text):
            return text
        case Variable(name):
            if name in definition.regions.split():
                return _REGION
            return f"{'%' if definition.signature.find(name) else ''}${{{name}}}"
        case Directive(name, arguments):
            return all_directives()[name].snippet.replace("${{}}", f"${{{arguments[0] if arguments else ''}}}")
        case Group(choices, repeat):
            first = choices[0][0]
            is_usual = first == Variable("body") or (isinstance(first, Literal) and first.text in _USUAL)
            parts = (_text(part, definition) for part in choices[0]) if is_usual or not repeat else ()
            return " ".join(filter(None, parts))


def clause_words(definition: OpDefinition) -> list[str]:
    """The keywords of an op's custom form, in their order. Older spellings are left out."""
    spellings = (entry.rpartition("=")[2] for entry in definition.attributes.split())
    return list(dict.fromkeys((*_words(parse_format(definition.format or "")), *spellings)))


def _words(elements: Sequence[Element]) -> Iterator[str]:
    for element in elements:
        match element:
            case Literal(text) if text[0].isalpha():
                yield text
            case Directive("flag", arguments):
                yield arguments[-1]
            case Directive(name):
                yield from all_directives()[name].words.split()
            case Group(choices):
                yield from (word for choice in choices for word in _words(choice))
