"""Every op, attribute, type and enum of IREE's dialects, from the table that tools/generate_vocabulary.py writes.

Names are whole here: `hal.device.query`, `#hal.pipeline.layout`, `!hal.device`, and `hal.DescriptorType` for an enum.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator
from pathlib import Path

import msgspec
from msgspec import Raw, Struct

_LOOKALIKES = ("mhlo",)  # real dialects of other compilers, with the ops of one of ours


class KnownOp(Struct, frozen=True):
    """Only `traits` is known of an op that IREE's Python bindings do not cover."""

    types: str | None = None  # a signature, as in a declaration
    regions: str = ""  # names; the last may end in `*`
    attributes: str = ""
    required: str = ""  # the attributes that it cannot do without
    enums: dict[str, str] = {}  # the enum, of the op's dialect, that each attribute takes a case of
    traits: str = ""  # terminator, isolated, no-terminator


class Body(Struct, frozen=True):
    """What follows the name of an attribute or type. docs/vocabulary.md describes the patterns."""

    pattern: str = ""  # "" if we do not know
    fields: dict[str, str] = {}  # the pattern of each value of `key = value`
    required: str = ""


class Dialect(Struct, frozen=True):
    """Names are without the dialect's own."""

    ops: dict[str, KnownOp] = {}
    attributes: dict[str, Body] = {}
    types: dict[str, Body] = {}
    enums: dict[str, str] = {}

    def members(self, sigil: str) -> dict[str, Body]:
        return self.attributes if sigil == "#" else self.types


class _Table(Struct, frozen=True):
    release: str
    dialects: dict[str, Raw]  # each is decoded when a file first uses it


@functools.cache
def _table() -> _Table:
    return msgspec.json.decode(Path(__file__).with_suffix(".json").read_bytes(), type=_Table)


def iree_release() -> str:
    """The release that the table describes, such as `3.14`."""
    return ".".join(_table().release.split(".")[:2])


def dialect_names() -> list[str]:
    return list(_table().dialects)


@functools.lru_cache(maxsize=256)
def find_dialect(name: str) -> Dialect | None:
    row = _table().dialects.get(name)
    return None if row is None else msgspec.json.decode(row, type=Dialect)


def known_op(name: str) -> KnownOp | None:
    prefix, _, rest = name.partition(".")
    dialect = find_dialect(prefix)
    return dialect.ops.get(rest) if dialect else None


def known_body(name: str) -> Body | None:
    """None if IREE has no such attribute or type."""
    prefix, _, rest = name[1:].partition(".")
    dialect = find_dialect(prefix)
    return dialect.members(name[0]).get(rest) if dialect else None


def enum_cases(name: str) -> list[str]:
    prefix, _, rest = name.partition(".")
    dialect = find_dialect(prefix)
    return dialect.enums[rest].split() if dialect else []


def known_names(sigil: str = "", dialect_name: str | None = None) -> Iterator[str]:
    """The ops, or with `#` the attributes and with `!` the types, of one dialect or of all."""
    for prefix in [dialect_name] if dialect_name else dialect_names():
        if dialect := find_dialect(prefix):
            yield from (f"{sigil}{prefix}.{name}" for name in (dialect.members(sigil) if sigil else dialect.ops))


@functools.lru_cache(maxsize=1024)
def meant_dialect(name: str) -> str | None:
    """For a name whose dialect IREE lacks: the dialect that is one slip from it and has such a member."""
    sigil = name[0] if name[0] in "#!" else ""
    prefix, _, rest = name.removeprefix(sigil).partition(".")
    if prefix in _LOOKALIKES or find_dialect(prefix):
        return None
    near = (dialect for dialect in dialect_names() if is_one_slip(prefix, dialect))
    return next((it for it in near if (known_body if sigil else known_op)(f"{sigil}{it}.{rest}") is not None), None)


def is_one_slip(typed: str, meant: str) -> bool:
    """Whether a letter was left out, added or mistyped, or two neighbours were exchanged."""
    same = next((n for n, (a, b) in enumerate(zip(typed, meant, strict=False)) if a != b), min(len(typed), len(meant)))
    typed, meant = typed[same:], meant[same:]
    return typed != meant and (
        typed[1:] in (meant, meant[1:]) or typed == meant[1:] or typed[1::-1] + typed[2:] == meant
    )
