"""Ops, attributes, types and enum cases that IREE's dialects do not have, or no longer have."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Iterator

from halflow_compiler.checks.registry import UNUSUAL_OP, Context, check
from halflow_compiler.checks.wording import listed, nearest_name
from halflow_compiler.diagnostics import Diagnostic, Edit, Fix, Rule, Severity, rule
from halflow_compiler.model.spelling import part_of
from halflow_parser.ir import notes
from halflow_parser.ir.tree import Location, Op
from halflow_parser.ops.bodies import body_of
from halflow_parser.ops.definitions import own_attributes
from halflow_parser.ops.removed import REMOVED
from halflow_parser.ops.vocabulary import find_dialect, iree_release, is_one_slip, known_names, known_op, meant_dialect
from halflow_parser.syntax.attributes.bodies import body_mistake, name_of

UNKNOWN_OP = rule(
    "syntax/unknown-op",
    Severity.ERROR,
    "One of IREE's dialects has no op of this name, or the dialect's name is one slip from one of them. An op of any "
    "other dialect is not reported. See [the vocabulary](vocabulary.md).",
)
UNKNOWN_ATTRIBUTE = rule(
    "syntax/unknown-attribute", Severity.ERROR, "One of IREE's dialects has no `#attribute` of this name."
)
UNKNOWN_TYPE = rule("syntax/unknown-type", Severity.ERROR, "One of IREE's dialects has no `!type` of this name.")
UNKNOWN_WORD = rule(
    "syntax/unknown-word",
    Severity.ERROR,
    "An enum has no such case, an attribute no such field, or an op no such attribute of its own.",
)
BODY = rule(
    "syntax/attribute",
    Severity.ERROR,
    "What stands in the `<...>` of an attribute or type does not follow its form, or an op's own attribute is not "
    "spelled as IREE 3.14 wants it. MLIR finds a closing `>` by counting brackets, and counts those in comments too.",
)
LAYOUT = rule(
    "syntax/layout",
    Severity.ERROR,
    "A layout is `#hal.pipeline.layout<constants = N, bindings = [...], flags = Indirect>`, where only `bindings` is "
    "required. A binding is `#hal.pipeline.binding<storage_buffer>` or `<uniform_buffer>`, perhaps with the flags "
    "`ReadOnly` and `Indirect` after a comma.",
)
REMOVED_NAME = rule(
    "legacy/removed",
    Severity.INFORMATION,
    "An earlier release of IREE had this op, attribute or spelling, and today's refuses it. The report names what "
    "replaces it. Keep it only if you build with that release.",
)

_KINDS = {"": (UNKNOWN_OP, "op"), "#": (UNKNOWN_ATTRIBUTE, "attribute"), "!": (UNKNOWN_TYPE, "type")}


@check(UNUSUAL_OP)
def unknown_names(op: Op, _context: Context) -> Iterator[Diagnostic]:
    if _is_unknown(op.name):
        quote = int(op.is_generic)
        yield _unknown(Location(op, op.name_start + quote, op.name_end - quote), "", op.name)
    # Where a bracket is missing, an attribute only seems to be wrong.
    for note in op.notes if all(note.kind != notes.SYNTAX for note in op.notes) else ():
        if note.kind == notes.MISSPELT:
            yield _misspelt(Location(op, note.start, note.end), note.detail)
        elif note.kind == notes.UNKNOWN_PROPERTY:
            place = Location(op, note.start, note.end)
            yield wrong_word(UNKNOWN_WORD, place, f"{op.name} has no attribute `{place.text}`", own_attributes(op.name))


@functools.lru_cache(maxsize=4096)
def _is_unknown(name: str) -> bool:
    dialect, dot, _ = name.partition(".")
    return bool(dot and known_op(name) is None and (find_dialect(dialect) or meant_dialect(name)))


def _unknown(location: Location, sigil: str, name: str) -> Diagnostic:
    broken, noun = _KINDS[sigil]
    dialect, _, rest = name.removeprefix(sigil).partition(".")
    is_whole = location.text == name  # not so in `#hal<name>`
    if replacement := REMOVED.get(name):
        text, advice = replacement
        can_fix = is_whole and not advice and not (location.op.is_generic and " " in text)
        return REMOVED_NAME.at(
            location,
            f"IREE {iree_release()} no longer has {name}",
            help=f"use {text}; {advice}" if advice else f"use {text}",
            fixes=[Fix("Use today's spelling", (Edit(location, text),), keeps_meaning=True)] if can_fix else [],
        )
    if meant := meant_dialect(name):
        message, meant = f"IREE has no dialect `{dialect}`", f"{sigil}{meant}.{rest}"
    else:
        message = f"{dialect} has no {noun} `{rest}` in IREE {iree_release()}"
        nearest = nearest_word(rest, (other.partition(".")[2] for other in known_names(sigil, dialect)))
        elsewhere = (other for other in known_names(sigil) if other.partition(".")[2] == rest)
        meant = f"{sigil}{dialect}.{nearest}" if nearest else next(elsewhere, None)
    fixes = [Fix(f"Change to {meant}", (Edit(location, meant),))] if meant and is_whole else []
    return broken.at(location, message, help=meant and f"did you mean {meant}?", fixes=fixes)


def _misspelt(location: Location, implied_name: str) -> Diagnostic:
    text = location.text
    name, start, end = (implied_name, 0, 0) if implied_name else name_of(text)
    mistake = body_mistake(text, implied_name) if body_of(name) else None
    if mistake is None:
        return _unknown(part_of(location, start, end), name[0], name)
    place = part_of(location, mistake.start, mistake.end)
    if mistake.is_old:
        return REMOVED_NAME.at(
            place, mistake.message, help="write it as an attribute, such as `#iree_cpu.pipeline<Default>`"
        )
    broken = LAYOUT if name.startswith("#hal.pipeline.") else UNKNOWN_WORD if mistake.is_unknown_word else BODY
    return wrong_word(broken, place, mistake.message, mistake.choices, lists_choices=mistake.is_unknown_word)


def wrong_word(
    broken: Rule, place: Location, message: str, choices: Iterable[str], *, lists_choices: bool = True
) -> Diagnostic:
    """A report that suggests the choice which the text at a place is most like."""
    choices = list(choices)
    meant = nearest_word(place.text, choices)
    if meant is None or meant == place.text:
        return broken.at(place, message, help=f"there are {listed(choices, 12)}" if choices and lists_choices else None)
    return broken.at(
        place, message, help=f"did you mean `{meant}`?", fixes=[Fix(f"Change to {meant}", (Edit(place, meant),))]
    )


def nearest_word(word: str, choices: Iterable[str]) -> str | None:
    by_lower_case = {choice.lower(): choice for choice in choices}
    slips = (choice for choice in by_lower_case if is_one_slip(word.lower(), choice))
    if word.lower() in by_lower_case:
        return by_lower_case[word.lower()]
    return by_lower_case.get(next(slips, None) or nearest_name(word.lower(), by_lower_case) or "")
