"""The cache of objects built from C."""

import contextlib
import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from halflow_compiler.abi import building
from halflow_compiler.abi.binary import read_binary
from halflow_compiler.abi.building import BuildError, build
from halflow_compiler.abi.processors import Processor
from halflow_compiler.settings import Settings


@pytest.fixture
def source(tmp_path):
    folder = tmp_path / "with späce"
    folder.mkdir()
    (folder / "name.h").write_text("#ifndef NAME\n#define NAME first\n#endif\n")
    (folder / "kernel.c").write_text('#include "name.h"\nvoid NAME(void) {}\n')
    return folder / "kernel.c"


def defined(source, **settings):
    symbols = read_binary(build(source, Processor(), Settings(**settings)).content).files[0].symbols
    return [name for name, symbol in symbols.items() if symbol.is_exported]


def test_a_build_is_reused_until_an_input_changes(source, monkeypatch):
    first = build(source, Processor(), Settings())
    with monkeypatch.context() as patch:
        patch.delattr("subprocess.run")
        assert build(source, Processor(), Settings()) == first
    source.with_name("name.h").write_text("#define NAME second\n")
    assert defined(source) == ["second"]


def test_a_damaged_cache_is_rebuilt(source, private_cache):
    assert defined(source) == ["first"]
    (path,) = private_cache.iterdir()
    path.write_bytes(path.read_bytes()[:200])
    assert defined(source) == ["first"]


def test_concurrent_builds_agree(source):
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(defined, [source] * 4)) == [["first"]] * 4


def test_only_harmless_flags_reach_the_compiler(source):
    assert defined(
        source, c_flags=("-DNAME=chosen", "-fplugin=missing.so", "-Wl,x", "@missing", "-D@name.h", "-I", "-E")
    ) == ["chosen"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [(Settings(c_compiler="no-such-cc"), "no C compiler `no-such-cc`"), (Settings(is_trusted=False), "untrusted")],
)
def test_refusals_say_why(settings, message, source):
    with pytest.raises(BuildError, match=message):
        build(source, Processor(), settings)


def test_a_cache_that_cannot_be_written_changes_nothing(source, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(source))
    assert defined(source) == ["first"]


def test_a_compiler_that_hangs_is_ended_with_its_children(source, monkeypatch):
    header = source.with_name("name.h")
    header.unlink()
    os.mkfifo(header)
    monkeypatch.setattr(building, "_COMPILE_SECONDS", 0.5)
    with pytest.raises(BuildError, match="took more than"):
        build(source, Processor(), Settings())
    for _ in range(200):
        if not any(os.fsencode(source) in command for command in running_commands()):
            return
        time.sleep(0.05)
    pytest.fail("the compiler is still running")


def running_commands():
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            yield path.read_bytes()
