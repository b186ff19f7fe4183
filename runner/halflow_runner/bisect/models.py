"""Goes from a model to the dispatch and on to the pass, with what IREE's compiler makes of it."""

from __future__ import annotations

import re

from msgspec import structs

from halflow_compiler.programs import scratch
from halflow_parser.incremental.source import SourceFile
from halflow_runner.bisect.passes import bisect_log
from halflow_runner.bisect.printed import read_trace
from halflow_runner.bisect.rows import Bisection, BisectRow
from halflow_runner.bisect.traces import bisect_trace, read_tensor
from halflow_runner.discovery.dumps import is_log
from halflow_runner.iree import TRACE_FLAG, IreeError, compile_with_iree, require_iree
from halflow_runner.machine.objects import stage_objects
from halflow_runner.process.client import ProgressListener
from halflow_runner.protocol.failures import RunRefusal
from halflow_runner.protocol.outcomes import Progress
from halflow_runner.protocol.requests import RunRequest

_LOG_FLAGS = (
    "--mlir-print-ir-after-all",
    "--mlir-print-ir-after-change",
    "--mlir-disable-threading",
    "--mlir-print-local-scope",
    "--compile-to=executable-targets",
)
_SOURCE_LINE = re.compile(r'"program\.mlir":(\d+):')


def bisect(
    request: RunRequest,
    *,
    trace: str | None = None,
    makes_log: bool = False,
    dispatch: str | None = None,
    on_progress: ProgressListener | None = None,
) -> Bisection:
    """The request's text is a log, unless there is a trace or a log is to be made. Raises RunRefusal."""
    if is_log(request.text) and (makes_log or trace is not None):
        raise RunRefusal("a trace and compiler flags go with a model, and this file is a log of passes")
    request = structs.replace(request, compile_flags=tuple(it for it in request.compile_flags if it != TRACE_FLAG))
    if trace is None:
        log = _compile(request, _LOG_FLAGS, on_progress) if makes_log else request.text
        return _with_log(
            bisect_log(structs.replace(request, text=log), dispatch=dispatch, on_progress=on_progress), log, makes_log
        )
    traced = read_trace(trace)
    is_flow = "flow.dispatch @" in request.text or "flow.dispatch {@" in request.text
    is_flow &= all(f"@{each.name.partition('::')[0]}" in request.text for each in traced) or not makes_log
    flow = (
        request.text
        if is_flow
        else _compile(request, ("--compile-to=flow", "--mlir-print-debuginfo", "--mlir-print-local-scope"), on_progress)
    )
    found = bisect_trace(structs.replace(request, text=flow), traced, dispatch=dispatch, on_progress=on_progress)
    if not is_flow:
        lines = flow.split("\n")
        found = structs.replace(found, rows=[_in_source(row, lines) for row in found.rows])
    if not makes_log or (guilty := found.first_bad) is None:
        return found
    samples = list(map(read_tensor, next(each for each in traced if each.name == guilty.name).inputs))
    log = _compile(request, _LOG_FLAGS, on_progress)
    passes = bisect_log(
        structs.replace(request, text=log), dispatch=guilty.subject, samples=samples, on_progress=on_progress
    )
    advice = [] if passes.first_bad else ["Look at what follows them: LLVM, the driver or the device."]
    conclusions = [*found.conclusions, *passes.conclusions, *advice]
    both = Bisection([*found.rows, *passes.rows], conclusions, passes.diff, passes.reproducer or found.reproducer)
    return _with_log(both, log, makes_log)


def _with_log(found: Bisection, log: str, is_ours: bool) -> Bisection:
    """The rows count lines in it, and the user has no copy."""
    return structs.replace(found, reproducer=found.reproducer | {"passes.log": log.encode()}) if is_ours else found


def _compile(request: RunRequest, flags: tuple[str, ...], on_progress: ProgressListener | None) -> str:
    """The log if the flags ask for one, else the program."""
    require_iree("bisecting a model that is not yet in dispatches, or making its log,")
    if on_progress:
        on_progress(Progress("compiling", "running iree-compile"))
    with scratch() as place:
        try:
            for document in SourceFile(request.text).documents if "hal.executable.object" in request.text else ():
                stage_objects(document, request.path, request.settings, place.folder)
            done = compile_with_iree(request.text, request, place, *flags)
        except IreeError as error:
            raise RunRefusal(str(error)) from None
    return (done.stderr if flags is _LOG_FLAGS else done.stdout).decode(errors="replace")


def _in_source(row: BisectRow, flow_lines: list[str]) -> BisectRow:
    found = _SOURCE_LINE.search(flow_lines[row.line - 1])
    return structs.replace(row, line=int(found[1]) if found else 1)
