"""The commands' arguments and answers, as docs/protocol.md describes them. Lines count from 0."""

from __future__ import annotations

from typing import Annotated, Literal

import msgspec
from lsprotocol import types
from msgspec import Meta, Struct

from halflow_compiler.diagnostics import Severity

RUN = "halflow.runDispatch"
CANCEL = "halflow.cancelRun"
LIST = "halflow.listRuns"
READ = "halflow.readValue"
LIST_TESTS = "halflow.listTests"
RUN_TEST = "halflow.runTest"
BISECT = "halflow.bisect"
DIFF_DUMP = "halflow.diffDump"
DID_RUN = "halflow/didRun"
DID_OUTDATE = "halflow/didOutdate"

Index = Annotated[int, Meta(ge=0, lt=2**62)]
Triple = Annotated[tuple[Index, ...], Meta(min_length=1, max_length=3)]
Slice = tuple[Index, Index, Annotated[int, Meta(ge=1)]]
Status = Literal["done", "pass", "fail", "error", "cancelled"]
Worst = Literal["value", "difference", "writer"]


class _Message(Struct, frozen=True, rename="camel", omit_defaults=True, forbid_unknown_fields=True):
    pass


class FileArguments(_Message, frozen=True):
    uri: str


class RunArguments(_Message, frozen=True):
    uri: str
    function: str | None = None
    export: str | None = None
    line: Index | None = None  # the nearest is taken when several have the name
    case: Index = 0  # which of its run comments
    inputs: tuple[str, ...] | None = None
    workload: tuple[Index | str, ...] | None = None
    workgroup_count: Triple | None = None
    constants: tuple[int | float | str, ...] | None = None
    bindings: tuple[str, ...] | None = None
    workgroup: Triple | None = None
    thread: Triple | None = None  # of that workgroup, in a GPU kernel
    values: tuple[str, ...] = ()  # to compute although fusion removes them
    compare_iree: bool = False
    emit: Literal["llvm", "asm"] | None = None

    def command(self, title: str, **changes: object) -> types.Command:
        return types.Command(title, RUN, arguments=[msgspec.to_builtins(msgspec.structs.replace(self, **changes))])


class ValueInfo(_Message, frozen=True):
    name: str
    type: str
    shape: tuple[int, ...]
    summary: str
    line: int
    differing: int | None = None
    first_difference: tuple[int, ...] | None = None


class Problem(_Message, frozen=True):
    message: str
    line: int
    severity: Severity


class RunAnswer(_Message, frozen=True):
    results: list[str]
    status: Status
    problems: list[Problem]
    values: list[ValueInfo]
    milliseconds: float
    request: RunArguments
    run: int
    version: int  # of the text that was run
    code: str | None = None


class Argument(_Message, frozen=True):
    field: Literal["inputs", "workload", "constants", "bindings"]
    name: str
    type: str
    value: str  # "" when it is left to be worked out from the kernel


class RunInfo(_Message, frozen=True):
    name: str
    request: RunArguments
    lines: list[tuple[int, int]]
    arguments: list[Argument]
    test: str | None = None


class TestInfo(_Message, frozen=True):
    id: str
    name: str
    line: int
    problem: str | None = None


class TestArguments(_Message, frozen=True):
    uri: str
    id: str


class ValueArguments(_Message, frozen=True):
    run: int
    value: Index
    slices: tuple[Slice, ...] | None = None
    worst: Worst | None = None  # a step then gives the worst element of its block, not the first
    save_to: str | None = None


class ValueAnswer(_Message, frozen=True):
    elements: list[str]
    positions: list[int]
    expected: list[str] | None = None
    differs: list[bool] | None = None
    differences: list[str] | None = None
    writers: list[tuple[int, int, int] | None] | None = None
    threads: list[tuple[int, int, int] | None] | None = None
    not_finite: int = 0
    unwritten: int = 0


class DumpArguments(_Message, frozen=True):
    uri: str
    line: Index | None = None


class DumpVerdict(_Message, frozen=True):
    line: int
    status: str
    message: str


class BisectAnswer(_Message, frozen=True):
    dumps: list[DumpVerdict]
    conclusions: list[str]


class DiffAnswer(_Message, frozen=True):
    title: str
    before: str
    after: str
