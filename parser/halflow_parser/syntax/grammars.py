"""Has lark parse our own tokens by the grammars in `grammar/`."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from lark import Lark, Token, Transformer, Tree
from lark.lexer import Lexer

from halflow_parser.files import cache_folder, digest


def make_token(kind: str, text: str, start: int, value: Any = None) -> Token:
    """It compares as the text written. Its `value` is what that stands for, if the lexer has worked that out."""
    token = Token(kind, text, start)
    token.value = value
    return token


def start_of(token: Token) -> int:
    return token.start_pos or 0


class Builder(Transformer[Token, Any]):
    """A rule's value is what the method of its name returns, or else the list of its children."""

    def __default__(self, data: str, children: list[Any], meta: object) -> Any:
        return Tree(data, children) if data.startswith("_") else children


class _GivenTokens(Lexer):
    def __init__(self, _configuration: object) -> None:
        pass

    def lex(self, tokens: Iterable[Token]) -> Iterable[Token]:  # type: ignore[override]
        return tokens


def load_grammar(name: str, starts: list[str], builder: Builder) -> Callable[..., Any]:
    """A function from tokens and a start rule to that rule's value."""
    text = (Path(__file__).parent / "grammar" / f"{name}.lark").read_text(encoding="utf-8")
    cache = cache_folder("grammars") / digest(text.encode())
    return Lark(text, parser="lalr", lexer=_GivenTokens, start=starts, transformer=builder, cache=str(cache)).parse
