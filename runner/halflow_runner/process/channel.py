"""Messages between the client, the template process and its children."""

from __future__ import annotations

import socket
import struct
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from halflow_runner.protocol.outcomes import Outcome, Progress
from halflow_runner.protocol.requests import RunRequest

_LENGTH = struct.Struct("<Q")

FORK = 0
COMMAND = struct.Struct("<qi")
"""To the template: FORK with two descriptors, answered by a pid; or a pid to end, answered by its exit code.

Both start with the command's serial number, since an interrupt may leave an answer unread.
"""


class Order(Struct):
    request: RunRequest
    has_text: bool  # if not, the text is that of the order before: sending a model takes longer than running it


class Finished(Struct, tag=True):
    outcome: Outcome
    is_reusable: bool  # nothing ran that could have damaged the child


def _encode_path(value: object) -> bytes:
    if isinstance(value, Path):
        return bytes(value)
    raise NotImplementedError(type(value))


def _decode_path(_type: type, value: bytes) -> Path:
    return Path(value.decode(errors="surrogateescape"))


_ENCODER = msgspec.msgpack.Encoder(enc_hook=_encode_path)
ORDERS = msgspec.msgpack.Decoder(Order, dec_hook=_decode_path)
REPLIES: msgspec.msgpack.Decoder[Progress | Finished] = msgspec.msgpack.Decoder(
    Progress | Finished, dec_hook=_decode_path
)


def encode(message: Order | Progress | Finished) -> bytes:
    return _ENCODER.encode(message)


def send(connection: socket.socket, message: Progress | Finished) -> None:
    send_encoded(connection, encode(message))


def send_encoded(connection: socket.socket, body: bytes) -> None:
    connection.sendall(_LENGTH.pack(len(body)))
    connection.sendall(body)


def receive(connection: socket.socket, decoder: msgspec.msgpack.Decoder[Any]) -> Any:
    """Raises EOFError when the other side has gone."""
    (length,) = _LENGTH.unpack(receive_exactly(connection, _LENGTH.size))
    return decoder.decode(receive_exactly(connection, length))


def receive_exactly(connection: socket.socket, length: int) -> bytearray:
    data = bytearray(length)
    rest = memoryview(data)
    while rest:
        count = connection.recv_into(rest)
        if not count:
            raise EOFError
        rest = rest[count:]
    return data
