import os

import pytest

from halflow_compiler import optimize

MODULE = "define i32 @answer() { ret i32 42 }"


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return tmp_path / "halflow" / "code"


def test_an_entry_is_reused(cache):
    code = optimize.object_code(MODULE, optimized=False)
    (entry,) = cache.iterdir()
    written = entry.stat().st_mtime_ns
    assert optimize.object_code(MODULE, optimized=False) == code
    assert entry.stat().st_mtime_ns == written


def test_a_damaged_entry_is_compiled_again(cache):
    code = optimize.object_code(MODULE, optimized=False)
    (entry,) = cache.iterdir()
    entry.write_bytes(entry.read_bytes()[:-20])
    assert optimize.object_code(MODULE, optimized=False) == code


def test_a_cache_that_cannot_be_written_is_done_without(cache):
    cache.parent.write_text("a file where the folder should be")
    assert optimize.object_code(MODULE, optimized=True).startswith(b"\x7fELF")


def test_invalid_code_is_an_error_and_not_an_abort(cache):
    with pytest.raises(optimize.InvalidCodeError, match="dominate"):
        optimize.object_code("define i32 @f() { %a = add i32 %b, 1\n %b = add i32 1, 1\n ret i32 %a }", optimized=True)


def test_bitcode_that_is_not_bitcode():
    with pytest.raises(ValueError, match="itcode"):
        optimize.compile_bitcode(b"BC\xc0\xde and then nothing")


def test_a_helper_leaves_its_code_in_the_cache(cache, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1})
    with optimize.Helpers() as helpers:
        assert helpers.offer(MODULE)
    (entry,) = cache.iterdir()
    assert entry.read_bytes().endswith(optimize.object_code(MODULE, optimized=True))
    with optimize.Helpers() as helpers:
        assert not helpers.offer(MODULE)
