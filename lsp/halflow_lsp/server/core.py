"""The server: open files, settings, and the one place where a feature's failure is caught."""

from __future__ import annotations

import asyncio
import functools
import inspect
import logging
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from importlib.metadata import version
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from lsprotocol import types
from pygls.exceptions import JsonRpcContentModified, JsonRpcException
from pygls.lsp.server import LanguageServer

from halflow_lsp.documents.open_file import OpenFile, OutdatedError, path_of
from halflow_lsp.documents.positions import Encoding
from halflow_lsp.server.editor_settings import EditorSettings
from halflow_lsp.server.hooks import Hooks
from halflow_lsp.server.transport import Protocol

logger = logging.getLogger(__name__)

P = ParamSpec("P")
T = TypeVar("T")


class RequestError(JsonRpcException):
    """Refuses a request, with a message that the editor shows to the user."""

    def __init__(self, message: str) -> None:
        super().__init__(message, types.LSPErrorCodes.RequestFailed.value)


class Server(LanguageServer):
    protocol: Protocol

    def __init__(self) -> None:
        super().__init__("halflow", version("halflow"), protocol_cls=Protocol)
        self.files: dict[str, OpenFile] = {}
        self.editor_settings = EditorSettings()
        self.hooks = Hooks()
        self._tasks: set[asyncio.Task[None]] = set()

    @property
    def encoding(self) -> Encoding:
        return Encoding(self.workspace.position_encoding or Encoding.UTF16)

    @property
    def folders(self) -> list[Path]:
        uris = list(self.workspace.folders) or [self.workspace.root_uri or ""]
        return [path for uri in uris if (path := path_of(uri))]

    def supports(self, capability: str) -> bool:
        """Whether the editor has a capability such as `workspace.inlay_hint.refresh_support`."""
        found: object = self.client_capabilities
        for name in capability.split("."):
            found = getattr(found, name, None)
        return bool(found)

    async def file(self, uri: str) -> OpenFile:
        """An open file, with all edits applied."""
        file = self.files.get(uri)
        if file is not None:
            await file.current()
        if file is None or file.is_closed:
            raise RequestError(f"{uri} is not open.")
        return file

    def answer(self, method: str, handler: Callable[[OpenFile, Any], object], options: object = None) -> None:
        """Answers a request about an open file. If the handler has a bug, the answer is empty."""

        async def respond(params: Any) -> object:
            if params.text_document.uri not in self.files:
                return None
            file = await self.file(params.text_document.uri)
            try:
                result = handler(file, params)
                return await result if inspect.isawaitable(result) else result
            except RequestError:
                raise
            except OutdatedError:
                raise JsonRpcContentModified() from None
            except Exception:
                logger.exception("%s failed", method)
                return None

        self.feature(method, options)(respond)

    def answer_in_background(
        self, method: str, handler: Callable[[OpenFile, Any], object], options: object = None
    ) -> None:
        """The same for a handler whose time grows with the file. It should loop through `file.while_current`."""
        self.answer(method, lambda file, params: file.read(lambda: handler(file, params)), options)

    def add_command(self, name: str, handler: Callable[[Any], Awaitable[object]]) -> None:
        """The handler gets the command's one argument as plain JSON, unchecked. It is cancelled with the request."""
        self.protocol.fm.commands[name] = handler

    def call_each(self, hooks: Iterable[Callable[P, T]], *args: P.args, **kwargs: P.kwargs) -> list[T]:
        """The results of the hooks that do not fail."""
        results = []
        for hook in hooks:
            try:
                results.append(hook(*args, **kwargs))
            except Exception:
                logger.exception("%s failed", hook)
        return results

    def collect(self, hooks: Iterable[Callable[..., Iterable[T]]], *args: object) -> list[T]:
        """All that the hooks yield."""
        items: list[T] = []
        self.call_each([functools.partial(_extend, items, hook) for hook in hooks], *args)
        return items

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """Starts background work, keeps it alive and logs its failure."""
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._forget)
        return task

    def _forget(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and task.exception() is not None:
            logger.error("Background work failed", exc_info=task.exception())

    def republish(self, file: OpenFile) -> None:
        """Publishes the file's diagnostics again, soon."""
        file.needs_attention.set()

    def refresh_inlay_hints(self) -> None:
        if self.supports("workspace.inlay_hint.refresh_support"):
            self.workspace_inlay_hint_refresh(None)

    def refresh_code_lenses(self) -> None:
        if self.supports("workspace.code_lens.refresh_support"):
            self.workspace_code_lens_refresh(None)

    def tell(self, message: str, kind: types.MessageType = types.MessageType.Warning) -> None:
        # VS Code makes `[label](command:...)` a link, and messages quote the user's text.
        self.window_show_message(types.ShowMessageParams(kind, message.replace("](", "] (")))

    def log(self, message: str) -> None:
        self.window_log_message(types.LogMessageParams(types.MessageType.Log, message))

    def report_server_error(self, error: Exception, source: object) -> None:
        """A pop-up for each failure, as pygls shows, would come again with each keystroke."""
        if not isinstance(error, RequestError | JsonRpcContentModified):
            logger.error("%s %s", error, getattr(error, "data", None) or "")


def _extend(items: list[T], hook: Callable[..., Iterable[T]], *args: object) -> None:
    items.extend(hook(*args))
