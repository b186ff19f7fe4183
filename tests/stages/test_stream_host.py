"""Stream host code: what it computes, and each mistake that a run or a check finds in it."""

import pytest

from halflow_runner.machine.runtime import the_runtime
from support.host_programs import CONSTANTS, STREAM_KERNEL, concurrent, fill, hidden, sized, stream_program, twice
from support.marks import codes
from support.running import only_report, printed, run

X = "4xf32=1 2 3 4"
DEALLOCATE = f"%freed = stream.resource.dealloca await(%done) => %y : {sized(32)} => !stream.timepoint"


def diagnose(text):
    return only_report(run(text, "main", X), text)


@pytest.mark.parametrize(
    ("commands", "expected"),
    [
        ([twice(), fill(16)], "2 4 6 8 7 7 7 7"),
        ([concurrent(twice(16), fill(0))], "7 7 7 7 2 4 6 8"),
        ([concurrent(twice(0), twice(16))], "2 4 6 8 2 4 6 8"),
        ([twice(), twice(16, "%out")], "2 4 6 8 4 8 12 16"),
        ([fill(0, 32), f"stream.cmd.copy %in[%c4], %out[%c8], %c8 : {sized(16)} -> {sized(32)}"], "7 7 2 3 7 7 7 7"),
    ],
)
@pytest.mark.parametrize("guards", [True, False])
def test_commands(commands, expected, guards):
    assert printed(stream_program(*commands), "main", X, guards=guards) == [f"8xf32={expected}"]


def test_a_range_outside_its_resource_is_found_without_running():
    assert codes(stream_program(twice(), fill(16))) == []
    assert codes(stream_program(twice(length=32), fill(16))) == ["dispatch/range-outside-resource"]
    assert codes(stream_program(twice(), fill(32, 4))) == ["dispatch/range-outside-resource"]


def test_a_range_that_is_shorter_than_the_kernels_subspan():
    assert codes(stream_program(twice(length=8), fill(16))) == ["abi/buffer-too-small"]
    assert codes(stream_program(twice(at=32), fill(16))) == ["abi/buffer-too-small"]


@pytest.mark.parametrize(
    ("command", "words"),
    [
        (fill(2, 8), "fills 8 bytes at offset 2"),
        (f"stream.cmd.copy %out[%c0], %out[%c4], %c16 : {sized(32)} -> {sized(32)}", "share 12 bytes"),
    ],
)
def test_a_transfer_that_a_device_refuses(command, words):
    report, line = diagnose(stream_program(fill(0, 32), command))
    assert words in report.message and line == command


def test_a_size_that_the_op_overstates_is_no_excuse():
    assert codes(stream_program(fill(0, 48).replace("{%c32}", "{%c48}"))) == ["dispatch/range-outside-resource"]


def test_a_range_outside_its_resource_is_found_by_a_run():
    report, line = diagnose(hidden(stream_program(twice(), fill(16, 48)), 48))
    assert report.code == "run/out-of-bounds" and line.startswith("stream.cmd.fill")
    assert report.message == "writes 48 bytes at offset 16 of %out, which has 32 bytes"


def test_a_use_after_dealloca():
    report, line = diagnose(stream_program(twice(), fill(16), then=DEALLOCATE, awaited="%freed"))
    assert report.code == "run/use-after-free" and line.startswith("util.return")
    assert "freed here" in report.related[0].message


@pytest.mark.parametrize("commands", [(fill(0, 32), fill(16)), (fill(0, 32), twice()), (twice(16), twice(16))])
def test_overlapping_writes_in_a_concurrent_region(commands):
    report, _ = diagnose(stream_program(fill(0, 32), concurrent(*commands)))
    assert report.code == "run/unordered" and "writes 16 bytes of %out" in report.message
    assert "concurrent region" in report.message


def test_a_read_of_what_is_written_at_the_same_time():
    report, _ = diagnose(stream_program(concurrent(twice(), twice(16, "%out"))))
    assert report.code == "run/unordered" and report.message.startswith("reads 16 bytes of %out")


def test_a_result_that_is_not_awaited():
    report, line = diagnose(stream_program(twice(), fill(16), awaited="%allocated"))
    assert report.code == "run/unordered" and line.startswith("util.return")


def test_a_result_that_nothing_wrote():
    report, line = diagnose(stream_program(twice()))
    assert report.code.startswith("run/un") and "stream.resource.alloca" in line


def test_a_trace_shows_what_each_dispatch_wrote():
    outcome = run(stream_program(twice(16), fill(0)), "main", X, trace=True)
    shown = {value.name: value.value.text for value in outcome.values}
    assert shown["%x"] == X and shown["%out"] == "4xf32=2 4 6 8" and shown["%result"] == "8xf32=7 7 7 7 2 4 6 8"


def test_repeated_calls_keep_no_memory():
    text, runtime = stream_program(twice(), fill(16)), the_runtime()
    before = runtime.bytes_in_use
    assert run(text, "main", X, guards=False, bench=True).timing.runs > 100
    assert runtime.bytes_in_use - before < 4096


def on_values(body):
    return f"""{STREAM_KERNEL}
    util.func public @main(%view: !hal.buffer_view) -> (!hal.buffer_view, !hal.buffer_view) {{
      {CONSTANTS}
      %nine = arith.constant 9.0 : f32
      %bits = arith.constant 0x41100000 : i32
      %x = stream.tensor.import %view : !hal.buffer_view -> tensor<4xf32> in {sized(16)}
      {body}
      %new = stream.tensor.export %y : tensor<4xf32> in {sized(16)} -> !hal.buffer_view
      %old = stream.tensor.export %x : tensor<4xf32> in {sized(16)} -> !hal.buffer_view
      util.return %new, %old : !hal.buffer_view, !hal.buffer_view
    }}"""


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (f"%y = stream.async.fill %bits, %x[%c4 to %c12 for %c8] : i32 -> %x as {sized(16)}", "1 9 9 4"),
        (f"%y = stream.tensor.fill %nine, %x[%c1 for %c2] : f32 -> tensor<4xf32> in %x as {sized(16)}", "1 9 9 4"),
        (f"%y = stream.tensor.splat %nine : f32 -> tensor<4xf32> in {sized(16)}", "9 9 9 9"),
        (
            f"""%part = stream.async.slice %x[%c8 to %c16] : {sized(16)} -> {sized(8)}
            %y = stream.async.update %part, %x[%c0 to %c8] : {sized(8)} -> %x as {sized(16)}""",
            "3 4 3 4",
        ),
        (
            f"""%y, %done = stream.async.execute with(%x as %in: {sized(16)}) -> {sized(16)} {{
              %out = stream.async.dispatch @ex::@twice(%in[%c0 to %c16 for %c16], %c0)
                : ({sized(16)}, index) -> {sized(16)}
              stream.yield %out : {sized(16)}
            }} => !stream.timepoint""",
            "2 4 6 8",
        ),
    ],
)
def test_before_allocation_a_write_leaves_the_old_value(body, expected):
    assert printed(on_values(body), "main", X) == [f"4xf32={expected}", X]


def test_an_op_that_cannot_be_run_is_named():
    text = stream_program(twice(), fill(16), then="%channel = stream.channel.create : !stream.channel")
    report, _ = diagnose(text)
    assert report.code == "run/unsupported" and "stream.channel.create" in report.message
