"""Cuts a stream into messages, and decodes them."""

from __future__ import annotations

import contextlib
import json
import logging
import re
from collections.abc import Iterator
from typing import Any, BinaryIO

import msgspec

logger = logging.getLogger(__name__)

NOT_JSON = object()

_CONTENT_LENGTH = re.compile(rb"content-length:\s*(\d{1,12})\s*$", re.IGNORECASE)
_CHUNK = 1 << 19
_TEXT_START = re.compile(rb'[{,]\s*"text"\s*:\s*"')
_LONGEST_ESCAPE = len(r"\ud83d\ude00")
_STAND_IN = "\0the text\0"


def read_messages(stream: BinaryIO) -> Iterator[Any]:
    length = None
    while header := stream.readline():
        # Searching finds the next message again after one whose length was wrong.
        if found := _CONTENT_LENGTH.search(header):
            length = int(found[1])
        elif length is not None and not header.strip():
            yield _decode(stream.read(length)) if length <= _CHUNK else _decode_large(_chunks(stream, length))
            length = None


def _decode(body: bytes) -> Any:
    with contextlib.suppress(msgspec.DecodeError, ValueError, RecursionError):
        return msgspec.json.decode(body)
    try:
        # Editors do send lone surrogates and invalid UTF-8, which the fast decoder refuses.
        return json.loads(body.decode(errors="replace"))
    except (ValueError, RecursionError):
        logger.warning("A message is not JSON: %r", body[:80])
        return NOT_JSON


def _chunks(stream: BinaryIO, length: int) -> Iterator[bytes]:
    while length and (chunk := stream.read(min(length, _CHUNK))):
        length -= len(chunk)
        yield chunk


def _decode_large(chunks: Iterator[bytes]) -> Any:
    """Decodes a file's text as it arrives. In one go, 180 MB would be held twice, and would stop every thread."""
    head = next(chunks, b"")
    start = _TEXT_START.search(head)
    if start is None:
        return _decode(b"".join([head, *chunks]))
    try:
        text, tail = _decode_string(head[start.end() :], chunks)
        outline = b"".join([head[: start.end() - 1], json.dumps(_STAND_IN).encode(), tail, *chunks])
        return json.loads(outline.decode(errors="replace"), object_hook=lambda fields: _with_text(fields, text))
    except (ValueError, RecursionError):
        for _ in chunks:
            pass
        return NOT_JSON


def _decode_string(pending: bytes, chunks: Iterator[bytes]) -> tuple[str, bytes]:
    """The string whose opening quote has been read, and what was read beyond its end."""
    text, decoder = "", json.JSONDecoder()
    while True:
        following = next(chunks, b"")
        edge = pending[-_LONGEST_ESCAPE:]
        if following and (b"\\" in edge or not edge.isascii()):  # an escape or a character may be cut in two
            pending += following
            continue
        piece = f'"{pending.decode(errors="replace")}"'
        part, end = decoder.raw_decode(piece)
        text += part
        if end < len(piece) or not following:
            return text, piece[end:-1].encode() + following
        pending = following


def _with_text(fields: dict[str, Any], text: str) -> dict[str, Any]:
    return {**fields, "text": text} if fields.get("text") == _STAND_IN else fields
