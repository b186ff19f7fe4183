"""How a directive is declared."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, TypeVar

from halflow_parser.syntax.op_reader import OpReader

Read = TypeVar("Read", bound=Callable[..., None])


class DirectiveDefinition(NamedTuple):
    read: Callable[..., None]  # takes the reader, then the arguments that the format gives
    snippet: str  # `{}` stands for the first argument, and `${name}` for a placeholder
    starts: Callable[..., bool] | None  # needed by a directive that comes first in a group


DIRECTIVES: dict[str, DirectiveDefinition] = {}


def directive(name: str, snippet: str = "", starts: str | Callable[..., bool] | None = None) -> Callable[[Read], Read]:
    """`starts` is a test, or the text that the directive starts with."""

    def at_text(reader: OpReader, *_arguments: str) -> bool:
        return reader.text.startswith(str(starts), reader.position, reader.end)

    def register(read: Read) -> Read:
        DIRECTIVES[name] = DirectiveDefinition(read, snippet, at_text if isinstance(starts, str) else starts)
        return read

    return register
