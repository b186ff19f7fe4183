"""Editors with other capabilities, the server's log, and the end of the editor."""

import json
import subprocess
import sys
import threading
import time
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote, urlparse

import pytest
from lsprotocol import types

from support.lsp import PATIENCE, SERVER_COMMAND, start_editor
from support.lsp_runs import DOUBLE, is_alive

TYPO = DOUBLE.replace("::@twice[", "::@twise[")


def framed(**message):
    body = json.dumps({"jsonrpc": "2.0", **message}).encode()
    return b"Content-Length: %d\r\n\r\n%s" % (len(body), body)


def send(server, *messages):
    server.stdin.write(b"".join(messages))
    server.stdin.flush()


def answer(server, wanted):
    while True:
        header = takewhile(bytes.strip, iter(server.stdout.readline, b""))
        length = [int(line.split()[1]) for line in header if b"Length" in line]
        message = json.loads(server.stdout.read(length[0]))
        if message.get("id") == wanted or message.get("method") == wanted:
            return message


@pytest.fixture
def server():
    pipe = subprocess.PIPE
    with subprocess.Popen(SERVER_COMMAND, stdin=pipe, stdout=pipe, stderr=pipe) as process:
        (limit := threading.Timer(PATIENCE, process.kill)).start()
        yield process
        limit.cancel()
        process.kill()


def begin(server, capabilities, text="", editor=None):
    document = {"uri": "untitled:a", "languageId": "mlir", "version": 1, "text": text}
    send(server, framed(id=1, method="initialize", params={"processId": editor, "capabilities": capabilities}))
    assert "result" in answer(server, 1)
    send(server, framed(method="textDocument/didOpen", params={"textDocument": document}))


def request(number, method, **params):
    return framed(id=number, method=f"textDocument/{method}", params={"textDocument": {"uri": "untitled:a"}, **params})


def test_a_plain_editor_gets_flat_symbols_commands_and_text(server):
    unknown_cases = {"documentSymbol": {"symbolKind": {"valueSet": [1, 99]}}}
    begin(server, {"textDocument": {"hover": {"contentFormat": ["html", "plaintext"]}, **unknown_cases}}, TYPO)
    send(server, request(2, "hover", position={"line": 2, "character": 2}))
    contents = answer(server, 2)["result"]["contents"]
    assert contents["kind"] == "plaintext"
    assert "Pipeline layout: 1 push constant" in contents["value"] and "%in: memref<?xf32>" in contents["value"]
    send(server, request(3, "documentSymbol"))
    assert ("@twice", "@x86_64") in [(each["name"], each.get("containerName")) for each in answer(server, 3)["result"]]
    place = {"line": 40, "character": 0}
    send(server, request(4, "codeAction", range={"start": place, "end": place}, context={"diagnostics": []}))
    fix = answer(server, 4)["result"][0]
    send(server, framed(id=5, method="workspace/executeCommand", params=fix))
    (edit,) = answer(server, "workspace/applyEdit")["params"]["edit"]["changes"]["untitled:a"]
    assert "twice" in edit["newText"]


def test_refusals_and_overtaken_requests_log_nothing(server):
    begin(server, {}, DOUBLE)
    change = {"textDocument": {"uri": "untitled:a", "version": 2}, "contentChanges": [{"text": TYPO}]}
    origin = {"line": 0, "character": 3}
    send(server, request(2, "definition", position=origin), framed(method="textDocument/didChange", params=change))
    assert answer(server, 2).get("error", {"code": -32801})["code"] == types.LSPErrorCodes.ContentModified
    send(server, framed(method="$/cancelRequest", params={"id": 2}), request(3, "rename", position=origin, newName="x"))
    assert "can be renamed" in answer(server, 3)["error"]["message"]
    assert server.communicate(timeout=PATIENCE)[1] == b""


def test_the_server_ends_with_its_editor_though_its_input_stays_open(server):
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as editor:
        begin(server, {}, editor=editor.pid)
        send(server, request(2, "documentSymbol"))
        assert answer(server, 2)["result"] == []
        editor.communicate(b"\n")
    deadline = time.monotonic() + PATIENCE
    while is_alive(server.pid):
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.asyncio
async def test_a_code_links_to_its_own_line_of_the_manual(tmp_path):
    async with start_editor() as editor:
        report = (await (await editor.open(tmp_path / "a.mlir", TYPO)).diagnostics())[-1]
    link = urlparse(report.code_description.href)
    assert Path(unquote(link.path)).read_text().splitlines()[int(link.fragment[1:]) - 1] == f"### {report.code}"
