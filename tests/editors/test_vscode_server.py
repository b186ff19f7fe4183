"""Finding, installing and restarting the server from real VS Code."""

import os
import signal
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from support.vscode import SAXPY, SETTINGS

pytestmark = pytest.mark.editor

SERVER = SETTINGS["halflow.serverPath"]

# A project named halflow whose program starts the real one. It builds itself, so that pip needs no package index.
PROJECT = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
BACKEND = f"""\
import zipfile

FILES = {{
    "relay.py": "import os, sys\\ndef main(): os.execv({SERVER!r}, sys.argv)\\n",
    "halflow-1.dist-info/METADATA": "Metadata-Version: 2.1\\nName: halflow\\nVersion: 1\\n",
    "halflow-1.dist-info/WHEEL": "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n",
    "halflow-1.dist-info/entry_points.txt": "[console_scripts]\\nhalflow = relay:main\\n",
    "halflow-1.dist-info/RECORD": "",
}}

def build_wheel(folder, *_):
    with zipfile.ZipFile(f"{{folder}}/halflow-1-py3-none-any.whl", "w") as wheel:
        for name, text in FILES.items():
            wheel.writestr(name, text)
    return "halflow-1-py3-none-any.whl"
"""


@pytest.fixture(autouse=True)
def with_a_working_server_afterwards(window, request):
    window.create(f"{request.node.name}.mlir", SAXPY)
    yield
    window.configure({"halflow.serverPath": SERVER})
    expect(window.status.get_by_label(f"{SERVER}: running")).to_be_visible()


def script(path, body):
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return str(path)


@pytest.mark.iree
def test_the_status_bar_says_which_iree_was_asked(window):
    expect(window.status).to_contain_text("asked IREE 3.")
    window.configure({"halflow.ireePath": "/nowhere"})
    expect(window.status).to_contain_text("IREE was not asked")
    window.configure({"halflow.ireePath": sys.exec_prefix + "/bin"})
    expect(window.status).to_contain_text(f"asked {sys.exec_prefix}/bin/iree-opt")
    window.configure({"halflow.ireePath": ""})
    expect(window.status).to_contain_text("asked IREE 3.")


def test_a_missing_server_has_a_way_forward(window):
    window.configure({"halflow.serverPath": "/nowhere/halflow"})
    expect(window.notification("/nowhere/halflow")).to_contain_text("Install or Locate")
    expect(window.status).to_contain_text("no server")
    window.status.click()
    window.pick("Locate the halflow Program")
    window.choose_path(SERVER)
    expect(window.status.locator(".codicon-check")).to_be_visible()


def test_a_server_that_exits_is_quoted(window, tmp_path):
    window.configure({"halflow.serverPath": script(tmp_path / "exits", "echo 'No module named lark' >&2; exit 3")})
    expect(window.notification("did not start")).to_contain_text("exited with status 3: No module named lark")
    expect(window.status).to_contain_text("stopped")
    expect(window.page.locator(".notification-list-item")).to_have_count(1)


def test_a_server_that_never_answers_can_be_restarted(window, tmp_path):
    """It hangs the first time only."""
    body = f'mkdir "$0.once" && trap "" TERM && exec sleep 600\nexec "{SERVER}" "$@"'
    window.configure({"halflow.serverPath": script(tmp_path / "hangs", body)})
    expect(window.status.locator(".codicon-loading")).to_be_visible()
    window.wait_until((tmp_path / "hangs.once").exists)
    window.status.click()
    window.pick("Restart Server")
    expect(window.status.locator(".codicon-check")).to_be_visible()


def test_a_slow_server_suggests_for_the_word_that_is_typed_by_then(window, tmp_path):
    """The server stands still from the request for one word until the next word is written."""
    body = f"""tee "$0.heard" | sh -c 'echo $$ > "$0.pid"; exec "{SERVER}" "$@"' "$0" "$@\""""
    window.configure({"halflow.serverPath": script(tmp_path / "slow", body)})
    expect(window.status.get_by_label("slow: running")).to_be_visible()
    declaration, heard = "func.func private @f(index) ", (tmp_path / "slow.heard").read_text
    window.create("slow.mlir", declaration)
    window.page.keyboard.press("End")
    os.kill(server := int((tmp_path / "slow.pid").read_text()), signal.SIGSTOP)
    try:
        window.page.keyboard.type("a")
        window.wait_until(lambda: "textDocument/completion" in heard())
        window.page.keyboard.type("ttributes {no_")
        window.wait_until(lambda: '"text":"_"' in heard())
    finally:
        os.kill(server, signal.SIGCONT)
    expect(window.suggestions.first).to_contain_text("no_inline")


def test_the_server_installs_from_a_git_url(window, tmp_path):
    (tmp_path / "pyproject.toml").write_text(PROJECT)
    (tmp_path / "backend.py").write_text(BACKEND)
    git = ["git", "-C", tmp_path, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for step in (["init"], ["add", "."], ["commit", "-m", "Start"]):
        subprocess.run([*git, *step], check=True, capture_output=True)
    window.command("halflow: Install or Locate the Server...")
    window.pick("Install from a Checkout or Git URL")
    expect(window.page.locator(".quick-input-title")).to_have_text("Install halflow")
    window.type_in_box(tmp_path.as_uri())
    window.page.keyboard.press("Enter")
    installed = window.page.get_by_label("server/bin/halflow: running")
    expect(installed.first).to_be_visible(timeout=300_000)
    window.lens("Run with 2.0").click()
    expect(window.line("// CHECK")).to_contain_text("pass")
