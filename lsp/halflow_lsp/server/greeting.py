"""Answers `initialize` before the server exists, so that the editor sends its files while we still import."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct

from halflow_lsp.server.streams import Streams

CAPABILITIES = Path(__file__).with_name("capabilities.json")
"""What pygls derives from our features. `make docs` writes it."""

_ENCODINGS = ("utf-8", "utf-16", "utf-32")


class _Folder(Struct):
    uri: str


class _General(Struct, rename="camel"):
    position_encodings: list[str] = []


class _Rename(Struct, rename="camel"):
    prepare_support: bool = False


class _TextDocument(Struct):
    rename: _Rename = msgspec.field(default_factory=_Rename)


class _Capabilities(Struct, rename="camel"):
    general: _General = msgspec.field(default_factory=_General)
    text_document: _TextDocument = msgspec.field(default_factory=_TextDocument)


class _Params(Struct, rename="camel"):
    capabilities: _Capabilities
    root_uri: str | None = None
    root_path: str | None = None
    workspace_folders: list[_Folder] | None = None
    initialization_options: Any = None


class Greeting(Struct):
    """The parts of `initialize` that matter before the server exists."""

    jsonrpc: Literal["2.0"]
    method: Literal["initialize"]
    id: int | str
    params: _Params

    @property
    def encoding(self) -> str:
        return next(
            (name for name in self.params.capabilities.general.position_encodings if name in _ENCODINGS), "utf-16"
        )

    @property
    def folder_uris(self) -> list[str]:
        return [folder.uri for folder in self.params.workspace_folders or ()] or [self.params.root_uri or ""]


def greet(streams: Streams, version: str) -> Greeting | None:
    """None if the first message is not a usual `initialize`. The server then answers it in full."""
    try:
        greeting = msgspec.convert(streams.held[0], Greeting)
    except msgspec.ValidationError:
        return None
    if greeting.params.root_path and not greeting.params.root_uri:
        return None
    capabilities = json.loads(CAPABILITIES.read_bytes()) | {"positionEncoding": greeting.encoding}
    if not greeting.params.capabilities.text_document.rename.prepare_support:
        capabilities["renameProvider"] = True
    result = {"capabilities": capabilities, "serverInfo": {"name": "halflow", "version": version}}
    streams.send(id=greeting.id, result=result)
    return greeting
