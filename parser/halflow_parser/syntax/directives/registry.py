"""How a directive is declared."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, TypeVar

from halflow_parser.syntax.op_reader import OpReader

Read = TypeVar("Read", bound=Callable[..., None])


class DirectiveDefinition(NamedTuple):
    read: Callable[..., None]  # takes the reader, then the arguments that the format gives
    snippet: str  # `{}` stands for the first argument, and `${name}` for a placeholder
    starts: Callable[..., bool] | None  # needed by a directive that comes first in a group
    words: str  # the keywords that it reads


_DIRECTIVES: dict[str, DirectiveDefinition] = {}


def directive(
    name: str, snippet: str = "", starts: str | Callable[..., bool] | None = None, words: str = ""
) -> Callable[[Read], Read]:
    """`starts` is a test, or the text that the directive starts with."""

    def at_text(reader: OpReader, *_arguments: str) -> bool:
        return reader.text.startswith(str(starts), reader.position, reader.end)

    def register(read: Read) -> Read:
        _DIRECTIVES[name] = DirectiveDefinition(read, snippet, at_text if isinstance(starts, str) else starts, words)
        return read

    return register


@functools.cache
def all_directives() -> dict[str, DirectiveDefinition]:
    for file in Path(__file__).parent.glob("[!_]*.py"):
        importlib.import_module(f"{__package__}.{file.stem}")
    return _DIRECTIVES
