"""What someone at an editor waits for, over real LSP."""

from __future__ import annotations

import contextlib
import re
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks import rival
from benchmarks.client import Buffer, Client, Message, halflow_command
from benchmarks.kernels import assert_close
from benchmarks.report import Row
from benchmarks.texts import ENDLESS, SAXPY, many_dispatches

_X, _Y = (np.arange(19, dtype=np.float32) * scale - 2 for scale in (0.25, -0.5))
_INPUTS = [f"19xf32={' '.join(map(str, array))}" for array in (_X, _Y)]
_PAUSE_SECONDS = 0.02


def milliseconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return 1000 * (time.perf_counter() - start)


@contextlib.contextmanager
def both_servers() -> Iterator[tuple[Client, Client]]:
    with Client(halflow_command()) as ours, Client(rival.server_command()) as theirs:
        yield ours, theirs


def time_to_open(buffer: Buffer) -> float:
    return milliseconds(lambda: buffer.open().await_diagnostics())


def keystrokes(scratch: Path) -> Iterator[Row]:
    starts = [[_time_to_start(command) for command in (halflow_command(), rival.server_command())] for _ in range(3)]
    yield Row("Server start", *_medians(starts))
    for lines, count, goal in ((10_000, 40, 8), (100_000, 10, None)):
        with both_servers() as clients:
            buffers = [Buffer(client, scratch / "many.mlir", many_dispatches(lines)) for client in clients]
            ours, theirs = map(time_to_open, buffers)
            yield Row(f"First diagnostics, {lines:,} lines", ours, theirs)
            digits = [match.start(1) for match in re.finditer(r"ordinal\((1)\)", buffers[0].text)]
            places = digits[:: 2 * len(digits) // count][: count // 2]
            # A constant's ordinal moves past the layout, and back.
            edits = [(at, digit, digit == "7") for at in places for digit in "71"]
            times = [[time_to_type(buffer, *edit) for buffer in buffers] for edit in edits]
            yield Row(f"Keystroke to diagnostics, {lines:,} lines", *_medians(times), least_ratio=goal)


def alias_keystrokes(scratch: Path) -> Iterator[Row]:
    """In the layout that every dispatch uses."""
    with both_servers() as clients:
        buffers = [Buffer(client, scratch / "alias.mlir", many_dispatches(10_000)) for client in clients]
        for buffer in buffers:
            time_to_open(buffer)
        at, times, peaks = buffers[0].text.index("constants = 2") + len("constants = "), [], []
        for _ in range(2):
            times += [[time_to_type(buffer, at, digit, digit == "1") for buffer in buffers] for digit in "12" * 20]
            peaks.append(clients[0].peak_megabytes)
        breaking, mending = _medians(times[::2]), _medians(times[1::2])
        yield Row("Keystroke that breaks an alias which 10,000 lines use, to the first error", *breaking)
        yield Row("Keystroke that mends it", *mending)
        yield Row("The mean of the two", *_medians([list(breaking), list(mending)]), least_ratio=0.25)
        yield Row("Growth of peak memory from 40 of these to 80", peaks[1] / peaks[0], unit="times", most=1.1)


def _medians(pairs: list[list[float]]) -> tuple[float, float]:
    return median(pair[0] for pair in pairs), median(pair[1] for pair in pairs)


def _time_to_start(command: list[str]) -> float:
    with contextlib.ExitStack() as stack:
        return milliseconds(lambda: stack.enter_context(Client(command)))


def time_to_type(buffer: Buffer, offset: int, digit: str, is_mistake: bool = False) -> float:
    message = buffer.edit(offset, offset + 1, digit)
    time.sleep(_PAUSE_SECONDS)
    start = time.perf_counter()
    buffer.client.send(message)
    buffer.await_diagnostics(expect_error=is_mistake)
    return 1000 * (time.perf_counter() - start)


def edit_to_result(scratch: Path) -> Iterator[Row]:
    """Every edit gives a text that neither side has compiled before."""
    in_kernel = SAXPY.replace("arith.bitcast %alpha_bits : i32 to f32", "arith.constant 2.5 : f32")
    with Client(halflow_command()) as client:
        for place, text in (("the host function", SAXPY), ("the kernel", in_kernel)):
            buffer = Buffer(client, scratch / f"{place}.mlir", text).open()
            times = [_edit_and_run(buffer, text.index("2.5 : f32"), f"{alpha / 10:.1f}") for alpha in range(30, 45)]
            yield Row(f"Edit a constant in {place}, to the new result", *_medians(times[2:]), least_ratio=15)


def _edit_and_run(buffer: Buffer, offset: int, alpha: str) -> list[float]:
    message, expected = buffer.edit(offset, offset + len(alpha), alpha), float(alpha) * _X + _Y
    start = time.perf_counter()
    buffer.client.send(message)
    answer = buffer.client.request("workspace/executeCommand", _run_command(buffer, "saxpy", _INPUTS))
    middle = time.perf_counter()
    theirs = rival.Loaded(rival.compile_here(buffer.text), "saxpy", [_X, _Y]).result()
    end = time.perf_counter()
    assert_close("halflow", np.array(answer["results"][0].partition("=")[2].split(), np.float32), expected)
    assert_close("IREE", theirs, expected)
    return [1000 * (middle - start), 1000 * (end - middle)]


def _run_command(buffer: Buffer, function: str, inputs: list[str]) -> Message:
    return {
        "command": "halflow.runDispatch",
        "arguments": [{"uri": buffer.uri, "function": function, "inputs": inputs}],
    }


def hover_under_load(scratch: Path) -> Iterator[Row]:
    with both_servers() as clients:
        small = [Buffer(client, scratch / "small.mlir", SAXPY) for client in clients]
        slowest = []
        for buffer in small:
            time_to_open(buffer)
            _hover(buffer)
            large = Buffer(buffer.client, scratch / "large.mlir", many_dispatches(100_000)).open()
            slowest.append(_slowest_hover(buffer, partial(buffer.client.has, large.is_checked)))
        yield Row("Slowest hover while 100,000 lines are checked", slowest[0], slowest[1], most=50)

        endless = Buffer(clients[0], scratch / "endless.mlir", ENDLESS).open()
        has_ended = clients[0].ask("workspace/executeCommand", _run_command(endless, "spin", ["2"]))
        deadline = time.monotonic() + 3
        during_run = _slowest_hover(small[0], lambda: time.monotonic() > deadline)
        if clients[0].has(has_ended):
            raise RuntimeError(f"the endless run has ended: {clients[0].wait(has_ended)}")
        yield Row("Slowest hover during a run", during_run, most=50)


def _slowest_hover(buffer: Buffer, is_over: Callable[[], bool]) -> float:
    times: list[float] = []
    while not is_over():
        time.sleep(_PAUSE_SECONDS)
        times.append(milliseconds(partial(_hover, buffer)))
    return max(times)


def _hover(buffer: Buffer) -> None:
    position = buffer.position(buffer.text.index("layout(#layout)") + len("layout(#l"))
    if not buffer.client.request("textDocument/hover", {"textDocument": {"uri": buffer.uri}, "position": position}):
        raise RuntimeError("the hover on a layout is empty")
