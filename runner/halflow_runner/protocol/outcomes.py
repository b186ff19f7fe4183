"""What a run reports. Spans are offsets in the text that was run."""

from __future__ import annotations

from pathlib import Path
from typing import Literal

from msgspec import Struct

from halflow_compiler.diagnostics import Diagnostic
from halflow_parser.ir.tree import Span
from halflow_runner.protocol.tensors import TensorBytes


class Statistics(Struct, frozen=True):
    """Minimum, maximum and mean are over the finite elements; None when there is none."""

    minimum: float | None
    maximum: float | None
    mean: float | None
    nan_count: int
    infinity_count: int


class Shown(Struct, frozen=True, kw_only=True):
    """A computed value, ready to show."""

    type: str  # `8xf32`, `f32`
    text: str  # as `iree-run-module` prints it: `8xf32=96 96 ...`, cut after `RunRequest.max_elements`
    summary: str  # short enough for an inlay hint: `8`, `8xf32=96`, `64x64xf32 -1..1 mean 0.02`
    is_scalar: bool = False  # as opposed to a tensor, which may have rank 0
    statistics: Statistics | None = None
    tensor: TensorBytes | None = None  # None when it is too large to send
    writers: TensorBytes | None = None  # i32, of the same shape: the linear id of the workgroup that wrote each, or -1
    grid: tuple[int, int, int] | None = None  # that `writers` counts in, x fastest
    threads: TensorBytes | None = None  # the same for the thread of that workgroup, in a GPU kernel
    thread_counts: tuple[int, int, int] | None = None  # that `threads` counts in


class Traced(Struct, frozen=True):
    """A value of the host function, or a scalar of the picked workgroup."""

    name: str  # `%0`
    span: Span  # of the name, where it is defined
    value: Shown | None  # the last one; None when fusion removed it: see `RunRequest.materialize`
    count: int = 1  # how often it was computed
    history: tuple[str, ...] = ()  # summaries of the first few, when it was computed more than once
    in_kernel: bool = False


class TimedDispatch(Struct, frozen=True):
    name: str  # of the export; "" for one that the compiler made from host ops
    span: Span  # of the op's name
    grid: tuple[int, int, int]  # the last one
    milliseconds: float  # of all its executions together
    count: int = 1


class Verdict(Struct, frozen=True):
    """The verdict on an expected output, a `CHECK:` line or a `check.*` op."""

    passed: bool
    message: str  # when it failed, names the first differing element
    span: Span | None = None  # None for one that no comment or op gives
    result: int | None = None  # which result it was compared with
    expected: TensorBytes | None = None  # in the result's element type
    differs: TensorBytes | None = None  # i1, of the same shape: the elements outside the tolerance


class Comparison(Struct, frozen=True):
    """One result beside IREE's."""

    theirs: Shown
    largest_difference: float | None  # None when types or shapes differ
    agrees: bool
    message: str
    differs: TensorBytes | None = None  # i1, of the same shape: the elements outside the tolerance


class IreeTrace(Struct, frozen=True):
    """What IREE passed to each dispatch, and what it got back."""

    program: str  # at the flow level
    printed: str


class Launch(Struct, frozen=True):
    """The first time that the host dispatched a kernel."""

    constants: tuple[int, ...]
    bindings: tuple[bytes, ...]  # empty if they are too large


class Timing(Struct, frozen=True):
    median_ms: float
    min_ms: float
    runs: int


class Progress(Struct, frozen=True, tag=True):
    stage: Literal["parsing", "checking", "compiling", "running", "reading", "comparing"]
    message: str
    fraction: float | None = None  # of this stage


Status = Literal["ok", "failed", "refused", "cancelled"]
"""`failed`: an error in the program, or an expectation not met. `refused`: a wrong name or input, or a missing tool."""


class Outcome(Struct, frozen=True, kw_only=True, tag=True):
    status: Status
    message: str = ""  # why the status is not `ok`, in one line
    name: str = ""  # of what was run
    span: Span | None = None  # of that op's name
    started: bool = False  # it was compiled and called
    finished: bool = False  # the call returned, so `results` are all there
    results: tuple[Shown, ...] = ()  # for an export, the bindings that it may write
    result_names: tuple[str, ...] = ()  # `result[0]`; for an export, `binding[2]`
    reports: tuple[Diagnostic[Span], ...] = ()  # `run/...` findings, or the static errors that stopped the run
    values: tuple[Traced, ...] = ()
    dispatches: tuple[TimedDispatch, ...] = ()
    expectations: tuple[Verdict, ...] = ()
    comparisons: tuple[Comparison, ...] = ()
    iree_trace: IreeTrace | None = None  # when a comparison does not agree
    launches: dict[str, Launch] = {}  # by the export's name, for `RunRequest.recorded_bytes`
    saved: dict[str, bytes] = {}  # for `RunRequest.save`: what each file should hold
    files: tuple[Path, ...] = ()  # all that the run read or looked for, besides its text
    output: str = ""  # what kernels printed
    code: str = ""  # for `RunRequest.emit`
    compile_ms: float = 0.0  # from text to linked code
    run_ms: float = 0.0
    timing: Timing | None = None
