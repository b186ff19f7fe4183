"""Runs the parse tables that lark builds from the grammars in `grammar/`.

Importing lark takes a third of the time that a cold check may take, so its tables are cached, and lark is imported only
to build them.
"""

from __future__ import annotations

import contextlib
import marshal
import os
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from halflow_parser.cache import cache_folder

END = "$END"
_TABLE_FORMAT = 1


class Token(str):
    """The text as written."""

    kind: str
    start: int
    value: Any  # what it stands for, if the lexer has worked that out


def make_token(kind: str, text: str, start: int, value: Any = None) -> Token:
    token = Token(text)
    token.kind, token.start, token.value = kind, start, value
    return token


class UnexpectedToken(Exception):
    def __init__(self, token: Token, expected: Iterable[str]) -> None:
        super().__init__(f"unexpected {token.kind} {token!r}")
        self.token = token
        self.expected = frozenset(expected)


class Grammar:
    """A rule's value is what the builder's method of that name returns for the rule's children."""

    def __init__(self, name: str, starts: list[str], builder: object) -> None:
        text = (Path(__file__).parent / "grammar" / f"{name}.lark").read_text(encoding="utf-8")
        self._actions, rules, self._entries = _cached_tables(name, text, starts)
        self._rules: list[Any] = [(*rule, getattr(builder, method, None)) for *rule, method in rules]

    def parse(self, tokens: Iterable[Token], start: str) -> Any:
        first, last = self._entries[start]
        states: list[int] = [first]
        values: list[Any] = []
        for token in (*tokens, make_token(END, "", -1)):
            while token.kind != END or states[-1] != last:
                action = self._actions[states[-1]].get(token.kind)
                if action is None:
                    raise UnexpectedToken(token, self._actions[states[-1]])
                if action >= 0:
                    states.append(action)
                    values.append(token)
                    break
                self._reduce(~action, states, values)
        return values[0]

    def _reduce(self, rule: int, states: list[int], values: list[Any]) -> None:
        origin, size, picks, passes_single_child, build = self._rules[rule]
        base = len(values) - size
        children: list[Any] = []
        for pick in picks:
            if pick is None or pick >= 0:
                children.append(None if pick is None else values[base + pick])
            elif children:
                children += values[base + ~pick]
            else:
                children = values[base + ~pick]  # taken over, or a long list would be copied for each item
        del values[base:], states[base + 1 :]
        if passes_single_child and len(children) == 1:
            values.append(children[0])
        else:
            values.append(build(*children) if build else children)
        states.append(self._actions[states[-1]][origin])


def _cached_tables(name: str, text: str, starts: list[str]) -> Any:
    path = cache_folder("grammars") / f"{name}-{_TABLE_FORMAT}-{zlib.crc32(text.encode()):08x}"
    if path.is_absolute():
        # The checksum that zlib adds shows a damaged file.
        with contextlib.suppress(OSError, EOFError, ValueError, zlib.error):
            return marshal.loads(zlib.decompress(path.read_bytes()))
    from halflow_parser.syntax.grammar_tables import build_tables

    tables = build_tables(text, starts)
    if path.is_absolute():
        with contextlib.suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            draft = path.with_suffix(f".{os.getpid()}")
            draft.write_bytes(zlib.compress(marshal.dumps(tables)))
            draft.replace(path)
    return tables
