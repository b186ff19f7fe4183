"""VS Code takes long to start, so the tests share one window. Each makes files of its own."""

import pytest


@pytest.fixture(scope="session")
def browser():
    from support.vscode import start_browser  # only these tests need Playwright

    with start_browser() as browser:
        yield browser


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("my kernels é")
    (folder / "first.mlir").write_text("// The window opens on this.\n")
    return folder


@pytest.fixture(scope="session")
def shared_window(browser, folder, tmp_path_factory):
    from support.vscode import start_vscode

    with start_vscode(browser, folder, tmp_path_factory.mktemp("vscode"), "first.mlir", size=(1500, 1300)) as window:
        yield window


@pytest.fixture
def window(shared_window, request):
    """A picture of how each test ends is left in pytest's temporary folder."""
    yield shared_window
    shared_window.page.screenshot(path=shared_window.state / f"{request.node.name}.png")
    shared_window.tidy()
