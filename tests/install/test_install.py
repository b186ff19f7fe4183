"""Installs the package as a user does, outside the checkout."""

import json
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

pytestmark = pytest.mark.install
ROOT = Path(__file__).parents[2]


def wheel_with_lowest_versions(folder):
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "--outdir", folder, ROOT], check=True, capture_output=True
    )
    requirements = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    return [next(folder.glob("*.whl")), *(each.replace(">=", "==", 1) for each in requirements)]


def git_url(_folder):
    return [f"git+{ROOT.as_uri()}"]


def framed(**message):
    body = json.dumps({"jsonrpc": "2.0", **message}).encode()
    return b"Content-Length: %d\r\n\r\n%s" % (len(body), body)


def read_message(stream):
    headers = dict(line.decode().strip().split(": ") for line in iter(stream.readline, b"\r\n"))
    return json.loads(stream.read(int(headers["Content-Length"])))


@pytest.mark.parametrize("source", [wheel_with_lowest_versions, git_url])
def test_run_and_lsp_work_in_a_clean_environment(tmp_path, source):
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "env"], check=True)
    subprocess.run([tmp_path / "env/bin/pip", "install", "--quiet", *source(tmp_path)], check=True)
    halflow, examples = tmp_path / "env/bin/halflow", shutil.copytree(ROOT / "examples", tmp_path / "examples")

    done = subprocess.run([halflow, "run", "blend/blend.mlir"], cwd=examples, capture_output=True, text=True)
    assert "6xf32=20 26 32 38 44 50" in done.stdout, done.stderr

    kernel = examples / "blend/blend.c"  # its prototype comes from DWARF
    kernel.write_text(kernel.read_text().replace("float alpha", "int alpha"))
    done = subprocess.run([halflow, "check", "blend"], cwd=examples, capture_output=True, text=True)
    assert "where C takes `int alpha`" in done.stdout, done.stderr

    same = "func.func @main(%x: tensor<f8E8M0FNU>) -> tensor<f8E8M0FNU> { return %x : tensor<f8E8M0FNU> }"
    done = subprocess.run([halflow, "run", "-", "--input=f8E8M0FNU=4"], input=same, capture_output=True, text=True)
    assert "f8E8M0FNU=4" in done.stdout, done.stderr

    mistakes = examples / "mistakes.mlir"
    opened = {"uri": mistakes.as_uri(), "languageId": "mlir", "version": 1, "text": mistakes.read_text()}
    with subprocess.Popen(
        [halflow, "lsp"], cwd=examples, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=-1
    ) as server:
        server.stdin.write(framed(id=1, method="initialize", params={"capabilities": {}}))
        server.stdin.write(framed(method="initialized", params={}))
        server.stdin.write(framed(method="textDocument/didOpen", params={"textDocument": opened}))
        server.stdin.flush()
        while (message := read_message(server.stdout)).get("method") != "textDocument/publishDiagnostics":
            pass
        server.stdin.close()
    reports = message["params"]["diagnostics"]
    assert sum(report["severity"] == 1 for report in reports) == 5
    manual = reports[0]["codeDescription"]["href"].removeprefix("file://").partition("#")[0]
    assert reports[0]["code"] in Path(manual).read_text()
