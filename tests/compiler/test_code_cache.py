import os

import pytest

from halflow_compiler.backend import batches, optimize
from halflow_compiler.backend.optimize import Effort, Source

MODULE = Source("define i32 @answer() { ret i32 42 }", Effort.NONE)
INVALID = Source("define i32 @f() { %a = add i32 %b, 1\n %b = add i32 1, 1\n ret i32 %a }", Effort.FULL)
MANY = [Source(f"define i32 @f() {{ ret i32 {n} }}", Effort.NONE) for n in range(6)]


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return tmp_path / "halflow" / "code"


def test_an_entry_is_reused(cache):
    code = optimize.object_code(MODULE)
    (entry,) = cache.iterdir()
    written = entry.stat().st_mtime_ns
    assert optimize.object_code(MODULE) == code
    assert entry.stat().st_mtime_ns == written


def test_a_damaged_entry_is_compiled_again(cache):
    code = optimize.object_code(MODULE)
    (entry,) = cache.iterdir()
    entry.write_bytes(entry.read_bytes()[:-20])
    assert optimize.object_code(MODULE) == code


def test_a_cache_that_cannot_be_written_is_done_without(cache):
    cache.parent.write_text("a file where the folder should be")
    assert optimize.object_code(MODULE._replace(effort=Effort.FULL)).startswith(b"\x7fELF")


def test_invalid_code_is_an_error_and_not_an_abort(cache):
    with pytest.raises(optimize.InvalidCodeError, match="dominate"):
        optimize.object_code(INVALID)


def test_bitcode_that_is_not_bitcode():
    with pytest.raises(ValueError, match="itcode"):
        optimize.compile_bitcode(b"BC\xc0\xde and then nothing")


@pytest.fixture
def helpers(monkeypatch):
    """The processes that are forked, on a machine with three cores where any work is worth a fork."""
    started, start = [], batches._start_helper
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1, 2})
    monkeypatch.setattr(batches, "_COST_WORTH_A_FORK", 1)
    monkeypatch.setattr(batches, "_start_helper", lambda share: started.append(start(share)) or started[-1])
    return started


def test_helpers_compile_their_share_and_only_once(cache, helpers):
    codes = batches.compile_all([*MANY, *MANY])
    assert len(helpers) == 2 and len(list(cache.iterdir())) == len(MANY)
    assert codes == {source: optimize.object_code(source) for source in MANY}
    assert batches.compile_all(MANY) == codes and len(helpers) == 2


@pytest.mark.parametrize("position", [0, 1], ids=["ours", "a helper's"])
def test_an_invalid_module_is_left_out_of_a_batch(cache, helpers, position):
    longer = Source(MODULE.text + " " * 10_000, Effort.NONE)
    sources = [INVALID, longer if position else MODULE]
    assert list(batches.compile_all(sources)) == sources[1:]


def test_a_batch_without_a_cache_gives_what_this_process_compiled(cache, helpers):
    cache.parent.write_text("a file where the folder should be")
    assert len(batches.compile_all(MANY)) == len(MANY) // 3
