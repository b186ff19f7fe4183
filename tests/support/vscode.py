"""Drives real VS Code: code-server with our packaged extension, in headless Chromium.

Every look at the screen waits until it holds, so a slow machine only takes longer.
"""

import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path
from urllib.parse import quote, urlencode

from playwright.sync_api import TimeoutError as PlaywrightTimeoutError
from playwright.sync_api import expect, sync_playwright

ROOT = Path(__file__).parents[2]
EDITORS = ROOT / ".tools" / "editors"
EXTENSION = ROOT / "vscode-extension" / "halflow.vsix"
BLEND = (ROOT / "examples" / "blend" / "blend.mlir").read_text()
SAXPY = (ROOT / "examples" / "saxpy.mlir").read_text()
PATIENCE = 60  # seconds; only a failing test waits this long

# None of them concerns how text is typed or shown: those are tested as a new user has them.
SETTINGS = {
    "halflow.serverPath": str(Path(sys.executable).with_name("halflow")),
    "chat.disableAIFeatures": True,
    "extensions.ignoreRecommendations": True,
    "files.autoSave": "off",
    "files.hotExit": "off",
    "git.enabled": False,
    "remote.autoForwardPorts": False,
    "security.workspace.trust.startupPrompt": "never",
    "telemetry.telemetryLevel": "off",
    "testing.automaticallyOpenTestResults": "neverOpen",
    "workbench.secondarySideBar.defaultVisibility": "hidden",
    "workbench.startupEditor": "none",
}
_START_MS = 3 * PATIENCE * 1000
_QUIET_BROWSER = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-sync"]


def loosely(text):
    """A pattern for text as the editor draws it, with non-breaking spaces."""
    return re.compile(r"\s+".join(map(re.escape, text.split())))


class Window:
    """`page` is the Playwright page, for whatever has no shortcut here."""

    def __init__(self, page, address, folder, state):
        self.page, self._address, self._folder, self.state = page, address, folder, state
        self.editor = page.locator(".editor-instance .monaco-editor").first
        self.suggestions = page.locator(".suggest-widget.visible .monaco-list-row")
        self.status = page.locator(".statusbar-item[id$='halflow.status']")
        self.panel = page.frame_locator("iframe.webview").frame_locator("#active-frame")

    def configure(self, settings):
        """code-server is a remote window, which takes a program's path from the machine's settings alone."""
        path = self.state / "user" / "Machine" / "settings.json"
        path.write_text(json.dumps(json.loads(path.read_text()) | settings))

    def load(self, file=None):
        payload = json.dumps([["openFile", f"vscode-remote://{self._address}{self._folder / file}"]] if file else [])
        query = urlencode({"folder": self._folder, "payload": payload}, quote_via=quote)
        self.page.set_default_timeout(PATIENCE * 1000)
        self.page.goto(f"http://{self._address}/?{query}", timeout=_START_MS)
        expect(self.status if file else self.page.locator(".explorer-item").first).to_be_visible(timeout=_START_MS)
        return self

    @contextlib.contextmanager
    def other(self, folder):
        """A second window, on a folder and no file."""
        with self.page.context.browser.new_page() as page:
            yield Window(page, self._address, folder, self.state).load()

    def tidy(self):
        """Leaves nothing open."""
        self.page.keyboard.press("Escape")
        if self.page.locator(".tab.dirty").count():
            self.command("File: Save All Files")
            expect(self.page.locator(".tab.dirty")).to_have_count(0)
        if self.notification("").count():
            self.command("Notifications: Clear All Notifications")
        if (panel := self.page.locator(".part.panel")).is_visible():
            panel.get_by_role("button", name="Hide Panel").click()
        self.command("View: Close All Editors")
        expect(self.page.locator(".editor-group-container .tab")).to_have_count(0)

    def wait_until(self, holds):
        deadline = time.monotonic() + PATIENCE
        while not holds():
            assert time.monotonic() < deadline
            self.page.wait_for_timeout(50)

    def type_in_box(self, text):
        self.page.locator(".quick-input-box input").fill(text)

    def choice(self, label):
        return self.page.locator(".quick-input-list .monaco-list-row:visible", has_text=label).first

    def pick(self, label):
        self.choice(label).click()

    def give_input(self, label, value):
        """In the form of "Run with inputs"."""
        self.pick(label)
        expect(self.page.locator(".quick-input-message")).to_contain_text("For example")
        self.type_in_box(value)
        self.page.keyboard.press("Enter")
        expect(self.choice(f"= {value}")).to_be_visible()

    def quick_fix(self, title):
        """The first that is offered at the cursor."""
        self.page.keyboard.press("Control+.")
        expect(self.page.locator(".action-widget .monaco-list-row.focused")).to_contain_text(title)
        self.page.keyboard.press("Enter")

    def problems(self):
        """The errors and warnings of the open files."""
        self.command("Problems: Focus on Problems View")
        return self.page.locator(".markers-panel .monaco-list-row:has(.codicon-error, .codicon-warning)")

    def choose_path(self, path):
        """Answers a file dialog, which drops keys while it reads a folder and so may have to be told again."""
        expect(self.choice("..")).to_be_visible()
        box = self.page.get_by_role("textbox", name="Folder path")
        expect(box).to_be_visible()

        def is_answered():
            with contextlib.suppress(PlaywrightTimeoutError):
                if box.input_value(timeout=2000) != str(path):
                    box.fill(str(path), timeout=2000)
                box.press("Enter", timeout=2000)
                box.wait_for(state="hidden", timeout=2000)
            return box.is_hidden()

        self.wait_until(is_answered)

    def command(self, title):
        self.page.keyboard.press("F1")
        self.type_in_box(f">{title}")
        self.pick(title)

    def create(self, name, text):
        """Writes a file and opens it."""
        (path := self._folder / name).write_text(text)
        self.page.keyboard.press("F1")
        self.type_in_box(str(path))
        self.pick(path.name)
        expect(self.page.locator(".tab.active", has_text=path.name)).to_be_visible()
        expect(self.page.locator(f".monaco-editor.focused[data-uri$='/{path.name}']")).to_be_visible()
        expect(self.status.locator(".codicon-check")).to_be_visible()
        return path

    def go_to(self, text, needle):
        """Puts the cursor at a piece of the file's text, and scrolls there."""
        before = text[: text.index(needle)].split("\n")
        self.page.keyboard.press("F1")
        self.type_in_box(f":{len(before)}:{len(before[-1]) + 1}")
        self.pick(f"line {len(before)}")
        expect(self.page.locator(".statusbar")).to_contain_text(f"Ln {len(before)},")

    def overtype(self, text, needle, character):
        """Types over the first character of a piece of the text, and returns the new text."""
        self.go_to(text, needle)
        self.page.keyboard.press("Delete")
        self.page.keyboard.type(character)
        return text.replace(needle, character + needle[1:], 1)

    def type_for_suggestions(self, text):
        """Types so that the last key asks the server, as a person's does.

        Our keys come faster than the window draws. It then reads the answer for one word in the middle of a later one,
        and asks again only at the next key. A selection makes it drop that answer.
        """
        self.page.keyboard.type(text[:-1])
        self.page.keyboard.press("Shift+ArrowLeft")
        self.page.keyboard.press("ArrowRight")
        self.page.keyboard.type(text[-1])
        expect(self.suggestions.first).to_be_visible()

    def saved_text(self, path):
        self.page.keyboard.press("Control+s")
        expect(self.page.locator(".tab.active.dirty")).to_have_count(0)
        return path.read_text()

    def log(self):
        """All that the extension and the server have logged."""
        return "".join(path.read_text() for path in self.state.rglob("halflow.log"))

    def line(self, text):
        """A line on the screen, inlay hints included."""
        return self.editor.locator(".view-lines > .view-line", has_text=loosely(text)).first

    def lens(self, title):
        return self.editor.locator(".codelens-decoration a:visible", has_text=loosely(title)).first

    def squiggles(self, severity="error"):
        return self.editor.locator(f".squiggly-{severity}")

    def hover(self):
        """Opens the hover at the cursor."""
        self.command("Show or Focus Hover")
        return self.editor.locator(".monaco-hover:visible")

    def notification(self, text):
        return self.page.locator(".notification-list-item", has_text=text).first


@contextlib.contextmanager
def start_browser():
    expect.set_options(timeout=PATIENCE * 1000)
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=[*_QUIET_BROWSER, "--disable-gpu"])


@contextlib.contextmanager
def start_vscode(browser, folder, state, file, settings=None, *, trusted=True, size=(1500, 1000)):
    """Opens a file of a folder. `state` is an empty folder for the editor's own files."""
    assert EDITORS.is_dir() and EXTENSION.is_file(), "run `make test-editors`, which installs and packages these"
    for scope in ("User", "Machine"):
        settings_file = state / "user" / scope / "settings.json"
        settings_file.parent.mkdir(parents=True)
        settings_file.write_text(json.dumps(SETTINGS | (settings or {})))
    viewport = {"width": size[0], "height": size[1]}
    with _code_server(state, trusted) as address, browser.new_page(viewport=viewport, reduced_motion="reduce") as page:
        yield Window(page, address, folder, state).load(file)


@contextlib.contextmanager
def _code_server(state, trusted):
    command = [
        EDITORS / "bin" / "node",
        EDITORS / "share" / "code-server" / "out" / "node" / "entry.js",
        f"--config={state / 'config.yaml'}",
        f"--user-data-dir={state / 'user'}",
        f"--extensions-dir={state / 'extensions'}",
        *("--disable-telemetry", "--disable-update-check"),
    ]
    # With no server on PATH, `halflow.serverPath` alone decides whether there is one.
    path = os.pathsep.join(part for part in os.get_exec_path() if not Path(part, "halflow").exists())
    environment = os.environ | {"EXTENSIONS_GALLERY": "{}", "PATH": path, "XDG_DATA_HOME": str(state)}
    subprocess.run([*command, "--install-extension", EXTENSION], env=environment, check=True, capture_output=True)
    command += ["--bind-addr", "127.0.0.1:0", "--auth", "none", "--disable-proxy"]
    command += ["--disable-workspace-trust"] if trusted else []
    log = state / "code-server.log"
    with log.open("w") as output:
        process = subprocess.Popen(command, env=environment, stdout=output, stderr=output, start_new_session=True)
    try:
        deadline = time.monotonic() + PATIENCE
        while not (found := re.search(r"listening on http://(127\.0\.0\.1:\d+)/", log.read_text())):
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.1)
        yield found[1]
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
