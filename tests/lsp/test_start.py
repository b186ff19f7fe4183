"""The first answers come before the server's libraries are imported, and agree with the later ones."""

import json
import subprocess

from halflow_lsp.server.framing import read_messages
from support.lsp import SERVER_COMMAND
from support.lsp_sample import KERNEL_C, SAMPLE

WRONG = "func.func @f() -> i32 {\n  return %gone : i32\n}\n"


def exchange(*messages, **hello):
    """All that the server says until it has answered a request that follows these notifications."""
    hello = {"processId": None, "capabilities": {}, "initializationOptions": {"ireeVerifier": False}} | hello
    place = {"line": 1, "character": 10}
    last = {
        "textDocument": {"uri": "untitled:1"},
        "range": {"start": place, "end": place},
        "context": {"diagnostics": []},
    }
    sent = [
        {"id": 0, "method": "initialize", "params": hello},
        {"method": "initialized", "params": {}},
        *({"method": method, "params": params} for method, params in messages),
        {"id": 1, "method": "textDocument/codeAction", "params": last},
    ]
    with subprocess.Popen(SERVER_COMMAND, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        for body in (json.dumps({"jsonrpc": "2.0", **message}).encode() for message in sent):
            server.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        server.stdin.flush()
        said = []
        for message in read_messages(server.stdout):
            said.append(message)
            if message.get("id") == 1:
                server.kill()
                return said
    raise AssertionError(said)


OPEN = (
    "textDocument/didOpen",
    {"textDocument": {"uri": "untitled:1", "languageId": "mlir", "version": 1, "text": WRONG}},
)


def test_each_first_answer_is_given_once_and_is_what_the_whole_server_gives():
    early, late = exchange(OPEN), exchange(OPEN, rootPath="/")  # only the whole server reads this old field
    assert [message.get("method", message.get("id")) for message in early] == [0, "textDocument/publishDiagnostics", 1]
    assert [report["code"] for report in early[1]["params"]["diagnostics"]] == ["ssa/undefined-value"]
    assert early == late


def test_settings_that_follow_the_file_at_once_count():
    said = exchange(OPEN, ("workspace/didChangeConfiguration", {"settings": {"halflow": {"ignore": ["ssa"]}}}))
    assert {len(message["params"]["diagnostics"]) for message in said[1:-1]} == {0}


def test_a_file_of_many_documents_gets_the_reports_of_each():
    right = "func.func @f(%a: i32) -> i32 {\n" + "  // padding\n" * 200 + "  return %a : i32\n}\n"
    text = "// -----\n".join(WRONG if number % 13 == 0 else right for number in range(40))
    opened = (OPEN[0], {"textDocument": OPEN[1]["textDocument"] | {"text": text}})
    early, late = exchange(opened), exchange(opened, rootPath="/")
    assert len(early[1]["params"]["diagnostics"]) == 4
    assert early == late


def test_a_slow_c_compiler_does_not_keep_the_server_from_starting(tmp_path):
    compiler, path = tmp_path / "cc", tmp_path / "a.mlir"
    compiler.write_text("#!/bin/sh\nexec sleep 600\n")
    compiler.chmod(0o755)
    (tmp_path / "kernel.c").write_text(f"{KERNEL_C}// {tmp_path}")
    item = {"uri": path.as_uri(), "languageId": "mlir", "version": 1, "text": SAMPLE}
    said = exchange((OPEN[0], {"textDocument": item}), initializationOptions={"cCompiler": str(compiler)})
    assert [message.get("id") for message in said] == [0, 1]
