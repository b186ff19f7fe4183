"""Real output of IREE's compiler: a file of dumps to open, and logs of every pass."""

from __future__ import annotations

import functools
import os
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from benchmarks import rival
from benchmarks.client import Buffer, Client, halflow_command
from benchmarks.editing import milliseconds
from benchmarks.gpu import MATMUL
from benchmarks.processes import run_tool, tool
from benchmarks.report import Row
from benchmarks.workloads import PROGRAMS

_GPU = "--iree-hal-target-device=hip", "--iree-rocm-target=gfx942"
_EVERY_PASS = "--compile-to=executable-targets", "--mlir-print-ir-after-all", "--mlir-disable-threading"
_NAMES = "softmax", "matmul-512", "row-reduction", "elementwise-chain", "matmul-dynamic", "transpose-4096"
_MODELS = [PROGRAMS / f"{name}.mlir" for name in _NAMES]
_PHASES = "flow", "stream", "executable-configurations", "executable-targets"
_HEADER = re.compile(r"^// -----// IR Dump.*", re.MULTILINE)
_OPENED_LINES, _CHECKED_BYTES, _OPENED_BYTES = 4_900, 26_000_000, 100_000_000


def _compile(model: Path, *flags: str) -> subprocess.CompletedProcess[str]:
    command = [str(tool("iree-compile")), str(model), *flags]
    return subprocess.run(command, capture_output=True, text=True, check=True)


@functools.cache
def _log_of(model: Path) -> str:
    return _compile(model, *_GPU, *_EVERY_PASS, "--mlir-print-ir-module-scope").stderr


def _log(size: int) -> str:
    """Of as many compilations as it takes, cut at a dump."""
    text = ""
    while len(text) < size:
        for model in _MODELS:
            text += _log_of(model) if len(text) < size else ""
    end = _HEADER.search(text, size)
    return text[: end.start() if end else None]


def first_open(scratch: Path) -> Iterator[Row]:
    dumps: list[str] = []
    for model in _MODELS:
        for phase in _PHASES:
            if sum(dump.count("\n") for dump in dumps) < _OPENED_LINES:
                dumps.append(_compile(model, *_GPU, f"--compile-to={phase}").stdout)
    text = "// -----\n".join(dumps)

    def start_and_open(command: list[str]) -> float:
        clients: list[Client] = []

        def start() -> None:
            clients.append(Client(command))
            Buffer(clients[0], scratch / "dumps.mlir", text).open().await_diagnostics()

        spent = milliseconds(start)
        with clients[0]:
            return spent

    rounds = [[start_and_open(command) for command in (halflow_command(), rival.server_command())] for _ in range(7)]
    lines = text.count("\n")
    title = f"Start the server, to the diagnostics of {lines:,} lines of dumps"
    yield Row(title, median(ours for ours, _ in rounds), median(theirs for _, theirs in rounds), least_ratio=0.1)


def check_log(scratch: Path) -> Iterator[Row]:
    text, log, split = _log(_CHECKED_BYTES), scratch / "passes.log", scratch / "split.mlir"
    log.write_text(text)
    split.write_text(_HEADER.sub("// -----", text))
    ours = run_tool("halflow", "check", log)
    theirs = run_tool("iree-opt", "--split-input-file", split, "-o", os.devnull, may_fail=True)
    size = len(text) / 1e6
    yield Row(f"Check a log of {size:.0f} MB", ours.seconds, theirs.seconds, "s", least_ratio=8)
    yield Row("Its peak memory", ours.megabytes, theirs.megabytes, "MB", most=10 * size)


def open_log(scratch: Path) -> Iterator[Row]:
    text = _log(_OPENED_BYTES)
    at = text.index("hal.interface.binding.subspan", len(text) // 2)
    mistake = text.index("binding(", at) + len("binding(")
    text = f"{text[:mistake]}9{text[mistake + 1 :]}"
    with Client(halflow_command()) as client:
        buffer = Buffer(client, scratch / "passes.mlir", text)
        document, position = {"textDocument": {"uri": buffer.uri}}, buffer.position(at)

        def look() -> None:
            buffer.open()
            outline = client.request("textDocument/documentSymbol", document)
            if not outline or not client.request("textDocument/hover", document | {"position": position}):
                raise RuntimeError("the outline or the hover is empty")
            buffer.await_report_on(position["line"])

        seconds, size = milliseconds(look) / 1000, len(text) / 1e6
        yield Row(f"Open a log of {size:.0f} MB: outline, hover and diagnostics in view", seconds, unit="s", most=3)
        yield Row("Its peak memory", client.peak_megabytes, unit="MB", most=5 * size)


def bisect_log(scratch: Path) -> Iterator[Row]:
    model, log = scratch / "small.mlir", scratch / "bisected.log"
    model.write_text(MATMUL.format(m=64, n=64))
    log.write_text(_compile(model, *_GPU, *_EVERY_PASS).stderr)
    dumps = len(_HEADER.findall(log.read_text()))
    yield Row(f"Bisect a gfx942 log of {dumps} dumps", run_tool("halflow", "bisect", log).seconds, unit="s", most=30)
