"""Standard input and output, which carry the protocol alone: everyone else reads nothing, and prints to the log."""

from __future__ import annotations

import contextlib
import json
import os
import threading
from collections.abc import Callable
from typing import Any

from halflow_lsp.server.framing import read_messages

END = object()
"""Stands for a message when the editor has closed our input."""


class Streams:
    def __init__(self) -> None:
        """Waits for the first message. The others are read on a thread."""
        incoming, self._outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
        nothing = os.open(os.devnull, os.O_RDONLY)
        os.dup2(nothing, 0)
        os.close(nothing)
        os.dup2(2, 1)
        self._messages = read_messages(incoming)
        self.held: list[Any] = [next(self._messages, END)]  # until `hand_over`
        self._deliver: Callable[[Any], object] = self.held.append
        self._delivering = threading.Lock()
        threading.Thread(target=self._listen, name="input", daemon=True).start()

    def _listen(self) -> None:
        try:
            for message in self._messages:
                with self._delivering:
                    self._deliver(message)
                del message  # may hold a text of hundreds of megabytes
        finally:
            with self._delivering:
                self._deliver(END)

    def hand_over(self, deliver: Callable[[Any], object]) -> None:
        """Passes on the messages that were held, and all later ones."""
        with self._delivering:
            self._deliver = deliver
            while self.held:
                deliver(self.held.pop(0))

    def send(self, **message: object) -> None:
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        self.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))

    def write(self, data: bytes) -> None:
        # If the editor is gone, the end of the input stops the server.
        with contextlib.suppress(OSError):
            self._outgoing.write(data)
            self._outgoing.flush()

    def close(self) -> None:
        """pygls calls this. The streams stay open until the process ends."""
