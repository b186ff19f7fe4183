"""VS Code takes long to start, so the tests of a module share one window. Each makes files of its own."""

import pytest


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("my kernels é")
    (folder / "first.mlir").write_text("// The window opens on this.\n")
    return folder


@pytest.fixture(scope="module")
def shared_window(folder, tmp_path_factory):
    from support.vscode import start_vscode  # only these tests need Playwright

    with start_vscode(folder, tmp_path_factory.mktemp("vscode"), "first.mlir", size=(1500, 1300)) as window:
        yield window


@pytest.fixture
def window(shared_window, request):
    yield shared_window
    shared_window.page.screenshot(path=shared_window.state / f"{request.node.name}.png")
    shared_window.tidy()
