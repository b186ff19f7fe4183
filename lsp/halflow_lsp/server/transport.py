"""Hands the editor's messages to pygls.

pygls's own loop hops between threads four times for a message, leaves a malformed request unanswered, and lets
whatever a library or a child process prints into the stream.
"""

from __future__ import annotations

import asyncio
import contextvars
import enum
from concurrent.futures import Future
from typing import Any

from lsprotocol import types
from pygls.exceptions import (
    JsonRpcException,
    JsonRpcInvalidParams,
    JsonRpcInvalidRequest,
    JsonRpcMethodNotFound,
    JsonRpcParseError,
    JsonRpcServerNotInitialized,
)
from pygls.protocol import LanguageServerProtocol, lsp_method

from halflow_lsp.server.framing import NOT_JSON
from halflow_lsp.server.streams import END, Streams

# pygls would keep a second copy of each text, and corrupt it at a form feed.
_OWN_SYNC = (types.TEXT_DOCUMENT_DID_OPEN, types.TEXT_DOCUMENT_DID_CHANGE, types.TEXT_DOCUMENT_DID_CLOSE)


class Protocol(LanguageServerProtocol):
    greeted: int | str | None = None  # the id of an `initialize` that has had its answer

    def _register_builtin_features(self) -> None:
        super()._register_builtin_features()  # type: ignore[no-untyped-call]
        for method in _OWN_SYNC:
            del self.fm.builtin_features[method]
        for kind in types.ALL_TYPES_MAP.values():
            if isinstance(kind, enum.EnumType):
                self._converter.register_structure_hook(kind, _known_or_raw)

    def _send_handler_result(self, future: Future[Any], *, msg_id: int | str) -> None:
        """A refusal is an ordinary answer, for which pygls would log a traceback."""
        if not future.cancelled() and isinstance(error := future.exception(), JsonRpcException):
            self._request_futures.pop(msg_id, None)
            self._send_response(msg_id, error=error.to_response_error())
        else:
            super()._send_handler_result(future, msg_id=msg_id)

    def _send_response(self, msg_id: int | str, result: Any = None, error: types.ResponseError | None = None) -> None:
        if msg_id == self.greeted:
            self.greeted = None
        else:
            super()._send_response(msg_id, result, error)

    def notify_as_is(self, method: str, params: object) -> None:
        """For parameters that are JSON already."""
        self._send_data({"jsonrpc": self.VERSION, "method": method, "params": params})

    def _handle_cancel_notification(self, msg_id: int | str) -> None:
        """Editors often cancel what has just been answered."""
        if msg_id in self._request_futures:
            super()._handle_cancel_notification(msg_id)

    @lsp_method(types.WORKSPACE_EXECUTE_COMMAND)
    async def lsp_workspace__execute_command(self, params: types.ExecuteCommandParams) -> object:  # type: ignore[override]
        """Unlike pygls's, this runs the command in the request's own task, so that cancelling reaches it."""
        command = self.fm.commands.get(params.command)
        if command is None:
            raise JsonRpcInvalidParams(f"There is no command {params.command}.")
        return await command(params.arguments[0] if params.arguments else None)

    def receive(self, data: Any) -> None:
        """Handles one decoded message. A request always gets an answer, if only an error."""
        if not _has_envelope(data):
            self._refuse(data, JsonRpcParseError() if data is NOT_JSON else JsonRpcInvalidRequest())
            return
        try:
            self._route(data)
        except JsonRpcException as error:
            if "method" in data and "id" in data:
                self._refuse(data, error)

    def _route(self, data: dict[str, Any]) -> None:
        if "method" not in data:
            self.handle_message(self.structure_message(data))
            return
        self._admit(data["method"])
        message = self.structure_message({"params": None, **data})
        # `handle_message` tells these two apart through `typing.Protocol`, which is slow.
        if "id" in data:
            contextvars.copy_context().run(self._handle_request, message.id, message.method, message.params)
        else:
            self._handle_notification(message.method, message.params)

    def _admit(self, method: str) -> None:
        if method not in (types.CANCEL_REQUEST, *self.fm.builtin_features, *self.fm.features):
            raise JsonRpcMethodNotFound.of(method)
        if self._workspace is None and method not in (types.INITIALIZE, types.EXIT):
            raise JsonRpcServerNotInitialized()
        if self._shutdown and method != types.EXIT:
            raise JsonRpcInvalidRequest("The server has been shut down.")

    def _refuse(self, data: Any, error: JsonRpcException) -> None:
        request_id = data.get("id") if isinstance(data, dict) else None
        reason = {"code": error.code, "message": error.message}
        if request_id is not None and request_id == self.greeted:
            warning = f"halflow cannot read the editor's `initialize` request: {error.message}"
            self.notify_as_is(types.WINDOW_SHOW_MESSAGE, {"type": types.MessageType.Error.value, "message": warning})
            self.greeted = None
        else:
            self._send_data({"jsonrpc": self.VERSION, "id": request_id, "error": reason})


def _known_or_raw(value: object, kind: enum.EnumType) -> object:
    """A later version of LSP may add cases, and asks that they be tolerated."""
    try:
        return kind(value)
    except ValueError:
        return value


def _has_envelope(data: Any) -> bool:
    if not isinstance(data, dict) or data.get("jsonrpc") != Protocol.VERSION:
        return False
    return isinstance(data.get("id"), int | str | None) and isinstance(data.get("method", ""), str)


async def serve_messages(protocol: Protocol, streams: Streams) -> None:
    """Returns when the editor closes our input."""
    protocol.set_writer(streams)
    inbox: asyncio.Queue[Any] = asyncio.Queue()
    loop = asyncio.get_running_loop()
    streams.hand_over(lambda message: loop.call_soon_threadsafe(inbox.put_nowait, message))
    while (message := await inbox.get()) is not END:
        loop.call_soon(protocol.receive, message)
        del message
        # So a handler's task starts, and takes its place among the edits, before the next message is handled.
        await asyncio.sleep(0)
