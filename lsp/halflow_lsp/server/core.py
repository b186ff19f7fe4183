"""The server: open files, settings, and the one place where a feature's failure is caught."""

from __future__ import annotations

import asyncio
import functools
import inspect
import logging
import re
import tempfile
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

import msgspec
from lsprotocol import types
from pygls.exceptions import JsonRpcContentModified, JsonRpcException
from pygls.lsp.server import LanguageServer

from halflow_compiler.settings import Settings
from halflow_lsp.documents.open_file import OpenFile, OutdatedError, path_of
from halflow_lsp.documents.positions import Encoding
from halflow_lsp.presentation import markdown
from halflow_lsp.server.configuration import StoredSettings
from halflow_lsp.server.editor_settings import EditorSettings
from halflow_lsp.server.first_look import FirstLook
from halflow_lsp.server.hooks import Hooks
from halflow_lsp.server.transport import Protocol
from halflow_parser.text.reading import UnreadableError, read_source

logger = logging.getLogger(__name__)

P = ParamSpec("P")
T = TypeVar("T")
Handler = Callable[[OpenFile, Any], object]


class RequestError(JsonRpcException):
    """Refuses a request, with a message that the editor shows to the user."""

    def __init__(self, message: str) -> None:
        super().__init__(message, types.LSPErrorCodes.RequestFailed.value)


def read_arguments(sent: object, kind: type[T]) -> T:
    try:
        return msgspec.convert(sent, kind)
    except msgspec.ValidationError as error:
        raise RequestError(f"The command's argument is wrong: {error}") from None


class Server(LanguageServer):
    protocol: Protocol

    def __init__(self) -> None:
        super().__init__("halflow", version("halflow"), protocol_cls=Protocol)
        self.files: dict[str, OpenFile] = {}
        self.editor_settings = EditorSettings()
        self.hooks = Hooks()
        self.first_looks: dict[str, FirstLook] = {}  # by URI, until we have checked the file again
        self._stored = StoredSettings(lambda problem: self.tell(problem, types.MessageType.Error))
        self._scratch: tempfile.TemporaryDirectory[str] | None = None
        self._tasks: set[asyncio.Task[None]] = set()

    @property
    def encoding(self) -> Encoding:
        return Encoding(self.workspace.position_encoding or Encoding.UTF16)

    @property
    def folders(self) -> list[Path]:
        return [path for uri in self._folder_uris if (path := path_of(uri))]

    @property
    def _folder_uris(self) -> list[str]:
        return list(self.workspace.folders) or [self.workspace.root_uri or ""]

    def supports(self, capability: str) -> bool:
        """Whether the editor has a capability such as `workspace.inlay_hint.refresh_support`."""
        return bool(self._capability(capability))

    def lacks(self, capability: str) -> bool:
        """Whether the editor's capabilities for documents leave this one out. A script that lists none gets all."""
        return self.supports("text_document") and not self.supports(f"text_document.{capability}")

    def markup(self, text: str, formats: str) -> types.MarkupContent:
        """Markdown, unless the capability `formats` lists others alone."""
        listed = self._capability(f"text_document.{formats}")
        if isinstance(listed, Sequence) and listed and types.MarkupKind.Markdown not in listed:
            return types.MarkupContent(types.MarkupKind.PlainText, markdown.plain(text))
        return markdown.content(text)

    def _capability(self, path: str) -> object:
        found: object = self.client_capabilities
        for name in path.split("."):
            found = found.get(name) if isinstance(found, dict) else getattr(found, name, None)
        return found

    async def file(self, uri: str) -> OpenFile:
        """An open file, with all edits applied."""
        file = self.files.get(uri)
        if file is not None:
            await file.current()
        if file is None or file.is_closed:
            raise RequestError(f"{uri} is not open.")
        return file

    async def file_or_disk(self, uri: str) -> OpenFile:
        """An open file, or else a copy of the one on disk that nothing keeps up to date."""
        if uri in self.files or (path := path_of(uri)) is None:
            return await self.file(uri)
        try:
            source = await asyncio.to_thread(read_source, path)
        except UnreadableError as error:
            raise RequestError(str(error)) from None
        return OpenFile(types.TextDocumentItem(uri, "mlir", 0, source.text), self.encoding, self.settings_for(path))

    def settings_for(self, path: Path | None) -> Settings:
        return self._stored.under(self.editor_settings, path, self._folder_uris)

    def answer(self, method: str, handler: Handler, options: object = None) -> None:
        """Answers a request about an open file, unless an edit overtakes it: its positions would mean other places."""

        async def when_current(file: OpenFile, params: Any) -> object:
            version = file.latest_version
            await file.current()
            if file.version != version or file.is_closed:
                raise OutdatedError
            result = handler(file, params)
            return await result if inspect.isawaitable(result) else result

        self._serve(method, when_current, options)

    def answer_in_turn(self, method: str, handler: Handler, options: object = None) -> None:
        """For what is asked while typing goes on: the answer is about the text as it was when the request came."""
        self._serve(method, lambda file, params: file.in_turn(lambda: handler(file, params)), options)

    def answer_in_background(self, method: str, handler: Handler, options: object = None) -> None:
        """For a handler whose time grows with the file. It should loop through `file.while_current`."""
        self.answer(method, lambda file, params: file.read(lambda: handler(file, params)), options)

    def _serve(self, method: str, handler: Callable[[OpenFile, Any], Awaitable[object]], options: object) -> None:
        """If the handler has a bug, the answer is empty."""

        async def respond(params: Any) -> object:
            file = self.files.get((params.item if hasattr(params, "item") else params.text_document).uri)
            try:
                return file and await handler(file, params)
            except RequestError:
                raise
            except OutdatedError:
                raise JsonRpcContentModified() from None
            except Exception:
                logger.exception("%s failed", method)
                return None

        self.feature(method, options)(respond)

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

    def notify(self, method: str, params: object) -> None:
        """One of halflow's own notifications, which only an editor that asks for them gets."""
        if self.supports("experimental.halflowDidRun"):
            self.protocol.notify(method, params)

    def show_file(self, uri: str, line: int = 0) -> None:
        if self.supports("window.show_document.support"):
            place = types.Range(types.Position(line, 0), types.Position(line, 0))
            self.window_show_document(types.ShowDocumentParams(uri, take_focus=True, selection=place))
        else:
            self.tell(f"See {path_of(uri) or uri}:{line + 1}", types.MessageType.Info)

    def show_text(self, stem: str, suffix: str, text: str) -> None:
        """Opens it as a file that lasts as long as the server."""
        if self._scratch is None:
            self._scratch = tempfile.TemporaryDirectory(prefix="halflow-")
            self.hooks.exiting.append(self._scratch.cleanup)
        path = Path(self._scratch.name, re.sub(r"\W+", "_", stem)[-100:] + suffix)
        path.write_text(text, encoding="utf-8", errors="replace")
        self.show_file(path.as_uri())

    def report_server_error(self, error: Exception, source: object) -> None:
        """A pop-up for each failure, as pygls shows, would come again with each keystroke."""
        logger.error("%s %s", error, getattr(error, "data", None) or "")


def _extend(items: list[T], hook: Callable[..., Iterable[T]], *args: object) -> None:
    items.extend(hook(*args))
