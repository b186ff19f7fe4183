"""Drives the real server through pytest-lsp.

A server takes a second to start, so the tests of a module share one:

    pytestmark = pytest.mark.asyncio(loop_scope="module")
    editor = editor_fixture()

    async def test_hover(editor, tmp_path):
        file = await editor.open(tmp_path / "a.mlir", TEXT)
        assert "index" in await file.hover("%c‸0 =")

A needle is a piece of the text; `‸` marks the position in it, which is otherwise its start.
"""

import asyncio
import contextlib
import re
import sys
from pathlib import Path

import pytest_asyncio
from lsprotocol import types
from pygls.protocol import default_converter
from pygls.uris import to_fs_path
from pytest_lsp import ClientServerConfig, client_capabilities
from pytest_lsp.client import DEFAULT_CLIENT_FEATURES, LanguageClient, register_lsp_features

SERVER_COMMAND = [str(Path(sys.executable).with_name("halflow")), "lsp"]
CURSOR = "‸"
PATIENCE = 60  # seconds; only a failing test waits this long

ALONE = {"ireeVerifier": False}  # the samples hold text that IREE refuses
_CODECS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}
_RECORDED = (
    types.WORKSPACE_INLAY_HINT_REFRESH,
    types.WORKSPACE_CODE_LENS_REFRESH,
    types.CLIENT_REGISTER_CAPABILITY,
    "halflow/didRun",
    "halflow/didOutdate",
)


def _converter():
    """lsprotocol takes a code action that has a command for a command."""
    converter = default_converter()
    converter.register_structure_hook(
        types.Command | types.CodeAction,
        lambda sent, _: converter.structure(sent, types.CodeAction if "kind" in sent else types.Command),
    )
    return converter


class Editor:
    """`client` is the pytest-lsp client, for whatever has no shortcut here."""

    def __init__(self, encoding):
        self.encoding = encoding
        self.published = {}  # the last PublishDiagnosticsParams of each URI
        self.requests = []  # the (method, params) of refreshes, registrations and edits that the server asked for
        self.client = LanguageClient(converter_factory=_converter)
        self.capabilities = None
        features = {**DEFAULT_CLIENT_FEATURES, types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS: self._publisher()}
        for method in _RECORDED:
            features[method] = self._recorder(method)
        register_lsp_features(self.client, features)

    def _publisher(self):
        return lambda params: self.published.__setitem__(params.uri, params)

    def _recorder(self, method):
        return lambda params: self.requests.append((method, params))

    async def open(self, path, text):
        """Opens a path, or a URI given as a string, and waits for its diagnostics. Nothing is written to disk."""
        file = File(self, path if isinstance(path, str) else path.as_uri(), text)
        file.open()
        await file.diagnostics()
        return file

    def configure(self, **settings):
        settings = ALONE | settings
        self.client.workspace_did_change_configuration(types.DidChangeConfigurationParams({"halflow": settings}))

    async def command(self, name, argument):
        return await self.client.workspace_execute_command_async(types.ExecuteCommandParams(name, [argument]))


class File:
    """The editor's side of an open file. It counts columns in its own way, to check the server's."""

    def __init__(self, editor, uri, text):
        self.editor, self.client, self.uri, self.text, self.version = editor, editor.client, uri, text, 1
        self.path = Path(to_fs_path(uri)) if uri.startswith("file:///") else None
        self.id = types.TextDocumentIdentifier(uri)

    def _line_starts(self):
        return [0, *(match.end() for match in re.finditer(r"\r\n?|\n", self.text))]

    def position_at(self, offset):
        line, start = [(line, start) for line, start in enumerate(self._line_starts()) if start <= offset][-1]
        codec, unit = _CODECS[self.editor.encoding]
        return types.Position(line, len(self.text[start:offset].encode(codec, "surrogatepass")) // unit)

    def offset_of(self, position):
        start = self._line_starts()[position.line]
        codec, unit = _CODECS[self.editor.encoding]
        head = self.text[start : start + position.character].encode(codec, "surrogatepass")
        return start + len(head[: position.character * unit].decode(codec, "surrogatepass"))

    def position(self, needle):
        return self.position_at(self.text.index(needle.replace(CURSOR, "")) + max(needle.find(CURSOR), 0))

    def at(self, needle):
        """The arguments that most requests start with."""
        return {"text_document": self.id, "position": self.position(needle)}

    def text_of(self, range_):
        return self.text[self.offset_of(range_.start) : self.offset_of(range_.end)]

    def line_of(self, place):
        """The stripped line on which a range starts or a position lies."""
        return re.split(r"\r\n?|\n", self.text)[getattr(place, "start", place).line].strip()

    def edit(self, start, end, text):
        change = types.TextDocumentContentChangePartial(
            types.Range(self.position_at(start), self.position_at(end)), text
        )
        self.text = self.text[:start] + text + self.text[end:]
        self.send(change)

    def send(self, *changes):
        self.version += 1
        identifier = types.VersionedTextDocumentIdentifier(version=self.version, uri=self.uri)
        self.client.text_document_did_change(types.DidChangeTextDocumentParams(identifier, list(changes)))

    def replace(self, old, new):
        start = self.text.index(old)
        self.edit(start, start + len(old), new)

    def apply(self, workspace_edit):
        edits = (workspace_edit.changes or {}).get(self.uri, [])
        spans = [(self.offset_of(edit.range.start), self.offset_of(edit.range.end), edit.new_text) for edit in edits]
        for start, end, text in sorted(spans, reverse=True):
            self.edit(start, end, text)

    def open(self):
        self.editor.published.pop(self.uri, None)
        item = types.TextDocumentItem(self.uri, "mlir", self.version, self.text)
        self.client.text_document_did_open(types.DidOpenTextDocumentParams(item))

    def save(self):
        self.client.text_document_did_save(types.DidSaveTextDocumentParams(self.id))

    def close(self):
        self.client.text_document_did_close(types.DidCloseTextDocumentParams(self.id))

    async def diagnostics(self, until=lambda diagnostics: True):
        """Waits for diagnostics of the current version that satisfy a condition."""

        def have_arrived():
            published = self.editor.published.get(self.uri)
            return published is not None and published.version == self.version and until(published.diagnostics)

        await eventually(have_arrived)
        return list(self.editor.published[self.uri].diagnostics)

    async def problems(self):
        """The errors and warnings, as (code, text under the squiggle)."""
        found = await self.diagnostics()
        return [(each.code, self.text_of(each.range)) for each in found if each.severity <= 2]

    async def hover(self, needle):
        hover = await self.client.text_document_hover_async(types.HoverParams(**self.at(needle)))
        return hover.contents.value if hover else None

    async def inlay_hints(self):
        everything = types.Range(types.Position(0, 0), self.position_at(len(self.text)))
        return await self.client.text_document_inlay_hint_async(types.InlayHintParams(self.id, everything))

    async def code_actions(self, needle, only=None):
        position = self.position(needle)
        context = types.CodeActionContext([], only=only)
        params = types.CodeActionParams(self.id, types.Range(position, position), context)
        return await self.client.text_document_code_action_async(params)


async def eventually(condition):
    async with asyncio.timeout(PATIENCE):
        while not condition():
            await asyncio.sleep(0.005)


@contextlib.asynccontextmanager
async def start_editor(encoding="utf-16", settings=None, root=None, capabilities=None, env=None):
    """A server of its own, for a client with Neovim's capabilities unless others are given."""
    editor = Editor(encoding)
    await ClientServerConfig(SERVER_COMMAND, lambda: editor.client, env).start()
    capabilities = capabilities or client_capabilities("neovim@v0.11.0")
    capabilities.general = types.GeneralClientCapabilities(position_encodings=[encoding])
    params = types.InitializeParams(
        capabilities, root_uri=root and root.as_uri(), initialization_options=ALONE | (settings or {})
    )
    try:
        editor.capabilities = (await editor.client.initialize_session(params)).capabilities
        yield editor
    finally:
        await editor.client.shutdown_session()
        await editor.client.stop()


def editor_fixture(*encodings, **options):
    """A fixture with one server for the module, or one for each of several encodings."""

    @pytest_asyncio.fixture(scope="module", loop_scope="module", params=encodings or ["utf-16"])
    async def editor(request):
        async with start_editor(request.param, **options) as started:
            yield started

    return editor
