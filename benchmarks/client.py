"""The least of an LSP client, so that both servers are timed through the same few lines."""

from __future__ import annotations

import itertools
import queue
import re
import subprocess
import threading
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any, Self

import msgspec

from benchmarks.processes import tool

Message = dict[str, Any]
_PATIENCE_SECONDS = 120
_ERROR = 1
_INCREMENTAL = 2


def halflow_command() -> list[str]:
    return [str(tool("halflow")), "lsp"]


class Client:
    def __init__(self, command: list[str]) -> None:
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._inbox: queue.SimpleQueue[Message | None] = queue.SimpleQueue()
        self._unread: list[Message] = []
        self._ids = itertools.count()
        threading.Thread(target=self._read, args=(self._process.stdout,), daemon=True).start()
        answer = self.request("initialize", {"processId": None, "rootUri": None, "capabilities": {}})
        self.takes_edits = answer["capabilities"]["textDocumentSync"]["change"] == _INCREMENTAL
        self.notify("initialized", {})

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.terminate()
        self._process.wait()

    @property
    def peak_megabytes(self) -> float:
        status = Path(f"/proc/{self._process.pid}/status").read_text()
        return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) * 1024 / 1e6

    def notify(self, method: str, params: Message, **more: int) -> None:
        self.send(encode(method, params, **more))

    def send(self, body: bytes) -> None:
        assert self._process.stdin is not None
        self._process.stdin.writelines([b"Content-Length: %d\r\n\r\n" % len(body), body])
        self._process.stdin.flush()

    def ask(self, method: str, params: Message) -> Callable[[Message], bool]:
        """Sends a request, and returns the test for its answer."""
        self.notify(method, params, id=(number := next(self._ids)))
        return lambda message: message.get("id") == number and "method" not in message

    def request(self, method: str, params: Message) -> Any:
        answer = self.wait(self.ask(method, params))
        if "error" in answer:
            raise RuntimeError(f"{method} failed: {answer['error']}")
        return answer["result"]

    def wait(self, is_wanted: Callable[[Message], bool]) -> Message:
        while not self.has(is_wanted):
            message = self._inbox.get(timeout=_PATIENCE_SECONDS)
            if message is None:
                raise RuntimeError("the server has ended")
            self._unread.append(message)
        wanted = next(filter(is_wanted, self._unread))
        self._unread.remove(wanted)
        return wanted

    def has(self, is_wanted: Callable[[Message], bool]) -> bool:
        return any(map(is_wanted, self._unread))

    def _read(self, stream: IO[bytes]) -> None:
        length = 0
        while line := stream.readline():
            if line.lower().startswith(b"content-length"):
                length = int(line.partition(b":")[2])
            elif not line.strip():
                self._inbox.put(msgspec.json.decode(stream.read(length)))
        self._inbox.put(None)


def encode(method: str, params: Message, **more: int) -> bytes:
    return msgspec.json.encode({"jsonrpc": "2.0", "method": method, "params": params, **more})


class Buffer:
    """An open file. Its text is ASCII, so columns mean the same in every encoding."""

    def __init__(self, client: Client, path: Path, text: str) -> None:
        self.client, self.uri, self.text, self._version = client, path.as_uri(), text, 1
        document = {"uri": self.uri, "languageId": "mlir", "version": 1, "text": text}
        self._opening = encode("textDocument/didOpen", {"textDocument": document})

    def open(self) -> Self:
        self.client.send(self._opening)
        return self

    def position(self, offset: int) -> Message:
        return {"line": self.text.count("\n", 0, offset), "character": offset - self.text.rfind("\n", 0, offset) - 1}

    def edit(self, start: int, end: int, new: str) -> bytes:
        """The message to send, made beforehand so that the client's own work is not timed."""
        change = {"range": {"start": self.position(start), "end": self.position(end)}, "text": new}
        self.text, self._version = self.text[:start] + new + self.text[end:], self._version + 1
        document = {"uri": self.uri, "version": self._version}
        changes = [change if self.client.takes_edits else {"text": self.text}]
        return encode("textDocument/didChange", {"textDocument": document, "contentChanges": changes})

    def is_checked(self, message: Message) -> bool:
        published = message["params"] if message.get("method") == "textDocument/publishDiagnostics" else {}
        return (published.get("uri"), published.get("version")) == (self.uri, self._version)

    def await_report_on(self, line: int) -> None:
        while all(each["range"]["start"]["line"] != line for each in self._next_diagnostics()):
            pass

    def _next_diagnostics(self) -> Any:
        return self.client.wait(self.is_checked)["params"]["diagnostics"]

    def await_diagnostics(self, *, expect_error: bool = False) -> None:
        found = self._next_diagnostics()
        if any(each.get("severity") == _ERROR for each in found) != expect_error:
            raise RuntimeError(f"expected {'an' if expect_error else 'no'} error, and got {found[:3]}")
