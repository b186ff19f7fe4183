"""Reads what `iree-run-module` prints for a module built with `--iree-flow-trace-dispatch-tensors`."""

from __future__ import annotations

import re

from msgspec import Struct

from halflow_runner.iree import TRACE_FLAG
from halflow_runner.protocol.failures import RunRefusal

# An empty line ends a block. Standard output may have been written into the same file.
_BLOCK = re.compile(r"^=== (?P<name>\S+) (?P<side>inputs|outputs)\b.* ===\n(?P<lines>(?:.+\n?)*+)(?P<end>\n)?", re.M)
_VALUE = re.compile(r"^(?:\d+x)*[a-z]\w*=.*", re.M)


class TracedDispatch(Struct, frozen=True):
    name: str  # `executable::export`
    inputs: list[str]
    outputs: list[str] | None  # None if the trace ends before they do

    @property
    def executable(self) -> str:
        return self.name.partition("::")[0]

    @property
    def export(self) -> str:
        return self.name.rpartition("::")[2]


def read_trace(text: str) -> list[TracedDispatch]:
    dispatches: list[TracedDispatch] = []
    for block in _BLOCK.finditer(text.replace("\r\n", "\n")):
        name, values = block["name"], _VALUE.findall(block["lines"])
        if block["side"] == "inputs":
            dispatches.append(TracedDispatch(name, values, None))
        elif block["end"] and dispatches and dispatches[-1].name == name and dispatches[-1].outputs is None:
            dispatches[-1] = TracedDispatch(name, dispatches[-1].inputs, values)
    if not dispatches:
        raise RunRefusal(
            f"the trace has no `=== NAME inputs ===` line. Compile with {TRACE_FLAG}, "
            "and keep what iree-run-module prints as errors (2>trace.txt)"
        )
    return dispatches
