"""Whatever the editor sends, the server goes on answering, about the right text."""

import asyncio
import json
import random
import shutil
import subprocess

import pytest
from lsprotocol import types

from support.lsp import PATIENCE, SERVER_COMMAND, File, editor_fixture
from support.lsp_sample import SAMPLE, open_sample

editor = editor_fixture("utf-8", "utf-16")
in_module_loop = pytest.mark.asyncio(loop_scope="module")

TEXT = 'func.func @f() -> i32 {\n  %a = arith.constant {s = "é😀"} 1 : i32  %b = arith.addi %a, %oops : i32\n  return %b : i32\n}\n'
ONE_PROBLEM = [("ssa/undefined-value", "%oops")]


class RawEditor:
    """Speaks bytes, to say what no client library would."""

    def __init__(self):
        self.process = subprocess.Popen([*SERVER_COMMAND, "--stdio"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def write(self, data):
        self.process.stdin.write(data)
        self.process.stdin.flush()

    def send(self, body):
        body = body if isinstance(body, bytes) else json.dumps({"jsonrpc": "2.0", **body}).encode()
        self.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))

    def receive(self):
        length = int(self.process.stdout.readline().partition(b":")[2])
        while self.process.stdout.readline().strip():
            pass
        return json.loads(self.process.stdout.read(length))

    def ask(self, method, params):
        self.send({"id": 1, "method": method, "params": params})
        return self.receive()

    def initialize(self):
        assert "capabilities" in self.ask("initialize", {"capabilities": {}})["result"]
        self.send({"method": "initialized", "params": {}})

    def assert_alive(self):
        assert self.ask("workspace/symbol", {"query": "none"}) == {"jsonrpc": "2.0", "id": 1, "result": []}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.communicate()


@pytest.fixture(scope="module")
def raw():
    with RawEditor() as editor:
        editor.initialize()
        yield editor


HOVER = "textDocument/hover"
PLACE = {"textDocument": {"uri": "file:///a.mlir"}, "position": {"line": 0, "character": 0}}


@pytest.mark.parametrize(
    ("message", "code"),
    [
        (b"{not json", -32700),
        (b"", -32700),
        (b"\xff\xfe\0", -32700),
        (b"[" * 100_000, -32700),
        (b"[1, 2]", -32600),
        (b'{"id": 1, "method": "shutdown"}', -32600),
        ({"id": 1, "method": ["list"]}, -32600),
        ({"id": [1], "method": HOVER, "params": PLACE}, -32600),
        ({"id": 1, "method": "no/such"}, -32601),
        ({"id": 1, "method": "no/such", "params": {"type_name": 7, "a b": 1}}, -32601),
        ({"id": 1, "method": HOVER}, -32602),
        ({"id": 1, "method": HOVER, "params": [1]}, -32602),
        ({"id": 1, "method": HOVER, "params": {**PLACE, "position": {"line": "one"}}}, -32602),
        ({"id": 1, "method": HOVER, "params": {**PLACE, "position": {"line": -1, "character": 0}}}, -32602),
        ({"id": 1, "method": "workspace/executeCommand", "params": {"command": "no.such"}}, -32602),
        ({"id": 1, "method": "workspace/executeCommand", "params": {"command": "halflow.runDispatch"}}, -32803),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_malformed_request_gets_an_error(raw, message, code):
    raw.send(message)
    assert raw.receive()["error"]["code"] == code
    raw.assert_alive()


@pytest.mark.parametrize(
    "message",
    [
        {"method": "textDocument/didChange", "params": {"textDocument": 3}},
        {
            "method": "textDocument/didChange",
            "params": {"textDocument": {"uri": "file:///x", "version": 1}, "contentChanges": []},
        },
        {"method": "textDocument/didOpen"},
        {"method": "textDocument/didSave", "params": {"textDocument": {"uri": "file:///never-opened"}}},
        {"method": "workspace/didChangeConfiguration", "params": {"settings": "words"}},
        {"method": "$/cancelRequest", "params": {"id": 99}},
        {"method": "$/cancelRequest"},
        {"method": "no/such"},
        {"id": 99, "result": None},
    ],
    ids=lambda value: str(value)[:60],
)
def test_a_malformed_notification_is_ignored(raw, message):
    raw.send(message)
    raw.assert_alive()


def test_noise_between_messages_is_skipped(raw):
    raw.write(b"hello\r\n\r\nContent-Length: many\r\n\r\n{}")
    raw.assert_alive()


def test_a_request_about_a_file_that_is_not_open_has_no_answer(raw):
    assert raw.ask(HOVER, PLACE)["result"] is None
    assert raw.ask("textDocument/definition", PLACE)["result"] is None


@pytest.mark.parametrize("odd", [rb"\ud83d", b"\xe9", rb"\u0000"])
def test_text_that_is_not_unicode(raw, odd):
    item = {"uri": "untitled:odd", "languageId": "mlir", "version": 1, "text": "// ODD\n" + TEXT}
    message = {"jsonrpc": "2.0", "method": "textDocument/didOpen", "params": {"textDocument": item}}
    raw.send(json.dumps(message).encode().replace(b"ODD", odd))
    assert [each["code"] for each in raw.receive()["params"]["diagnostics"]] == ["ssa/undefined-value"]


def test_a_request_before_initialize_is_refused_and_exit_is_clean():
    with RawEditor() as editor:
        assert editor.ask(HOVER, PLACE)["error"]["code"] == -32002
        editor.initialize()
        assert editor.ask("shutdown", None)["result"] is None
        assert editor.ask(HOVER, PLACE)["error"]["code"] == -32600
        editor.send({"method": "exit"})
        assert editor.process.wait(PATIENCE) == 0


def test_the_server_ends_with_its_editor_even_in_the_middle_of_a_message():
    with RawEditor() as editor:
        editor.initialize()
        editor.write(b"Content-Length: 100\r\n\r\n{")
        editor.process.stdin.close()
        editor.process.stdin = None
        assert editor.process.wait(PATIENCE) == 1


async def ask_everything(file, position):
    client, at = file.client, {"text_document": file.id, "position": position}
    range_ = types.Range(position, types.Position(0, 0))
    return await asyncio.gather(
        client.text_document_hover_async(types.HoverParams(**at)),
        client.text_document_definition_async(types.DefinitionParams(**at)),
        client.text_document_signature_help_async(types.SignatureHelpParams(**at)),
        client.text_document_prepare_rename_async(types.PrepareRenameParams(**at)),
        client.text_document_document_highlight_async(types.DocumentHighlightParams(**at)),
        client.text_document_completion_async(types.CompletionParams(**at)),
        client.text_document_inlay_hint_async(types.InlayHintParams(file.id, range_)),
        client.text_document_semantic_tokens_range_async(types.SemanticTokensRangeParams(file.id, range_)),
    )


@in_module_loop
@pytest.mark.parametrize("text", ["", TEXT])
async def test_positions_out_of_range(editor, tmp_path, text):
    file = await editor.open(tmp_path / "a.mlir", text)
    for position in (types.Position(2**31 - 1, 2**31 - 1), types.Position(3, 10_000)):
        answers = await ask_everything(file, position)
        assert not any(answers[:5])
        assert None not in answers[5:]


@in_module_loop
async def test_edits_out_of_range_are_clamped(editor, tmp_path):
    file = await editor.open(tmp_path / "a.mlir", TEXT)
    past_the_line, past_the_end = types.Position(0, 500), types.Position(500, 7)
    file.send(
        types.TextDocumentContentChangePartial(types.Range(past_the_line, past_the_line), " // note"),
        types.TextDocumentContentChangePartial(types.Range(past_the_end, past_the_end), "#late = 1"),
    )
    file.text = TEXT.replace("{\n", "{ // note\n") + "#late = 1"
    assert await file.problems() == ONE_PROBLEM
    assert "#late = 1" in await file.hover("#late")


@in_module_loop
async def test_an_edit_with_a_stale_version_is_ignored(editor, tmp_path):
    file = await editor.open(tmp_path / "a.mlir", TEXT)
    file.version = 10
    file.replace("@f", "@g")
    file.version = 3
    file.send(types.TextDocumentContentChangeWholeDocument("stale"))
    file.version = 11
    file.replace("@g", "@h")
    assert await file.problems() == ONE_PROBLEM


@in_module_loop
async def test_whole_texts_in_place_of_ranges(editor, tmp_path):
    file = await editor.open(tmp_path / "a.mlir", TEXT)
    for text, problems in ((TEXT.replace("%oops", "%a"), []), ("", []), (TEXT, ONE_PROBLEM), (TEXT, ONE_PROBLEM)):
        file.text = text
        file.send(types.TextDocumentContentChangeWholeDocument(text))
        assert await file.problems() == problems


@in_module_loop
async def test_an_edit_storm_ends_with_the_reports_of_a_fresh_file(editor, tmp_path):
    file, chance = await open_sample(editor, tmp_path), random.Random(8)
    pieces = ["", "}", "{", '"', "%x", "é😀", "\n", "\r\n", "\f", "// -----\n", "#layout", "("]
    answers = []
    for step in range(150):
        start = chance.randrange(len(file.text))
        end, before = min(start + chance.randrange(4), len(file.text)), file.text
        if "\r" in before[max(start - 1, 0) : end]:
            continue  # no editor puts its cursor inside a line break
        file.edit(start, end, new := chance.choice(pieces))
        if step % 10:
            file.edit(start, start + len(new), before[start:end])
        if step % 25 == 0:
            answers.append(asyncio.create_task(file.hover("hal.executable")))
            await asyncio.sleep(0)
    await asyncio.gather(*answers)
    assert file.text != SAMPLE
    fresh = await editor.open(tmp_path / "fresh.mlir", file.text)
    stormed, expected = await file.diagnostics(), await fresh.diagnostics()
    assert [(each.code, each.range) for each in stormed] == [(each.code, each.range) for each in expected]


@in_module_loop
async def test_a_large_file_keeps_nobody_waiting(editor, tmp_path):
    small = await editor.open(tmp_path / "small.mlir", TEXT)
    padding = "".join(f"func.func private @f{number}(){' ' * 100}\n" for number in range(5000))
    large = File(editor, (tmp_path / "large.mlir").as_uri(), TEXT + padding)
    large.open()
    assert "still reading" in await large.hover("%a")
    assert "%a: i32" in await small.hover("%a")
    large.replace("%oops", "%a")
    assert await large.problems() == []
    assert "%a: i32" in await large.hover("%a")
    large.close()


@in_module_loop
async def test_closing_and_reopening_faster_than_the_checks(editor, tmp_path):
    path = tmp_path / "a.mlir"
    for _ in range(10):
        brief = File(editor, path.as_uri(), SAMPLE)
        brief.version = 7
        brief.open()
        brief.close()
    file = await editor.open(path, TEXT)
    assert await file.problems() == ONE_PROBLEM


@in_module_loop
async def test_a_file_whose_folder_vanishes(editor, tmp_path):
    folder = tmp_path / "gone"
    folder.mkdir()
    (folder / "halflow.toml").write_text("timeout = 3")
    file = await open_sample(editor, folder)
    shutil.rmtree(folder)
    await file.diagnostics(until=lambda found: any(file.text_of(each.range) == "kernel.o" for each in found))
    assert "Not found" in await file.hover("@bump_tile")


@in_module_loop
@pytest.mark.parametrize("name", ["two words é😀", "50% #1?;[a]&b"])
async def test_odd_paths(editor, tmp_path, name):
    (tmp_path / name).mkdir()
    file = await open_sample(editor, tmp_path / name)
    found = await editor.client.text_document_definition_async(types.DefinitionParams(**file.at("@bump_tile")))
    assert found.uri == (tmp_path / name / "kernel.c").as_uri()


@in_module_loop
@pytest.mark.parametrize(
    "uri",
    ["untitled:Untitled-1", "file://", "", "file:///a%00b", "file://[", "git:/a.mlir?x", "file:///" + "x" * 5000],
    ids=lambda uri: uri[:20],
)
async def test_buffers_that_are_no_files(editor, uri):
    file = await editor.open(uri, SAMPLE)
    assert not [code for code, _ in await file.problems() if code.startswith("internal/")]
    assert "Pipeline layout" in await file.hover("#layout")
    assert [action for action in await file.code_actions("layout(<bind") if "Extract" in action.title]


@in_module_loop
@pytest.mark.parametrize(
    "text",
    [
        TEXT.replace("\n", "\r\n"),
        TEXT.replace("\n", "\r"),
        TEXT.replace("\n", " "),
        TEXT.replace("  ", "\t").rstrip(),
        "\ufeff" + TEXT,
        "// a form feed \f, a line separator \u2028 and a next line \x85 end no line\n" + TEXT,
    ],
    ids=["crlf", "cr", "one line", "tabs", "bom", "separators"],
)
async def test_line_ends(editor, tmp_path, text):
    file = await editor.open(tmp_path / "a.mlir", text)
    assert await file.problems() == ONE_PROBLEM
    file.replace("%oops", "%a")
    file.replace("return %b", "return %c")
    assert await file.problems() == [("ssa/undefined-value", "%c")]
    assert "%a: i32 = 1" in await file.hover("%a, %‸a")
