"""Finds the op of a dump as it was before its pass. That may be deep inside an earlier dump of something larger."""

from __future__ import annotations

from collections.abc import Sequence

from halflow_compiler.model.functions import FUNCTIONS
from halflow_runner.bisect.outline import Part, chunks_of, read_outline, with_aliases
from halflow_runner.discovery.dumps import Dump


def body_of(log: str, dump: Dump) -> str:
    return log[dump.body.start : dump.body.end].rstrip() + "\n"


def is_identifiable(dump: Dump) -> bool:
    """A header does not say which of a module's initializers it shows."""
    return dump.subject.startswith("@") or dump.subject.endswith("module")


def earlier_form(log: str, dumps: Sequence[Dump], dump: Dump) -> tuple[Dump, str] | None:
    """The last dump that showed the op, and the op's text there."""
    shown = read_outline(log, dump).parts
    for earlier in reversed(dumps[: dumps.index(dump)]):
        if len(shown) != 1:
            if earlier.subject == dump.subject:
                return earlier, body_of(log, earlier)
        elif log.find(dump.subject, *earlier.body) >= 0:
            whole = read_outline(log, earlier)
            if old := next((part for *_, part in whole.paths() if _is_same_op(part, shown[0])), None):
                return earlier, body_of(log, earlier) if whole.parts == [old] else _cut_out(log, whole, old)
    return None


def _cut_out(log: str, whole: Part, part: Part) -> str:
    return "".join(text for _, text in with_aliases(log, whole, list(chunks_of(log, part)))) + "\n"


def _is_same_op(old: Part, new: Part) -> bool:
    """Modules have no names, and the variants of all executables have the same. Their members tell them apart."""
    members = [{(part.symbol, part.kind in FUNCTIONS) for part in each.parts if part.symbol} for each in (old, new)]
    return (old.kind, old.symbol) == (new.kind, new.symbol) and (not all(members) or bool(members[0] & members[1]))
