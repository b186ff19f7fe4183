"""Goes from a model to the dispatch and on to the pass, with what IREE's compiler makes of it."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator, Sequence

from msgspec import structs

from halflow_compiler.iree_tools import has_iree
from halflow_compiler.programs import Scratch, scratch
from halflow_parser.incremental.source import SourceFile
from halflow_parser.text.lines import LineIndex
from halflow_runner.bisect.passes import bisect_log
from halflow_runner.bisect.printed import TracedDispatch, read_trace
from halflow_runner.bisect.rows import Bisection, is_named
from halflow_runner.bisect.traces import bisect_trace, read_tensor
from halflow_runner.discovery.dumps import is_log
from halflow_runner.iree import TRACE_FLAG, IreeError, compile_with_iree, require_iree
from halflow_runner.machine.objects import stage_objects
from halflow_runner.process.client import ProgressListener
from halflow_runner.protocol.failures import RunRefusal
from halflow_runner.protocol.outcomes import Progress
from halflow_runner.protocol.requests import RunRequest
from halflow_runner.values.arrays import Array

_LOG_FLAGS = (
    "--mlir-print-ir-after-all",
    "--mlir-print-ir-after-change",
    "--mlir-disable-threading",
    "--mlir-print-local-scope",
)
_FLOW_FLAGS = ("--compile-to=flow", "--mlir-print-debuginfo", "--mlir-print-local-scope")
_SOURCES_FLAGS = ("--compile-to=executable-sources", "--iree-hal-dump-executable-sources-to=sources")
_SOURCES_HEADER = "// -----// IR Dump After MaterializeInterfacesPass: iree-hal-materialize-interfaces //----- //\n"
_SOURCE_LINE = re.compile(r'"program\.mlir":(\d+):')
# A log holds the whole model some fifty times.
_LARGE_MODEL, _LARGEST_LOGGED_MODEL = 1 << 18, 1 << 24


def bisect(
    request: RunRequest,
    *,
    trace: str | None = None,
    makes_log: bool = False,
    dispatch: str | None = None,
    on_progress: ProgressListener | None = None,
) -> Bisection:
    """The request's text is a log, unless there is a trace or a log is to be made. Raises RunRefusal."""
    if trace is None and not makes_log:
        return bisect_log(request, dispatch=dispatch, on_progress=on_progress)
    if is_log(request.text):
        raise RunRefusal("a trace and compiler flags go with a model, and this file is a log of passes")
    model = _Model(request, on_progress)
    if trace is None:
        return model.find_pass(dispatch)
    traced = read_trace(trace)
    found = model.find_dispatch(traced, dispatch)
    if not makes_log or (guilty := found.first_bad) is None:
        return found
    inputs = [each.inputs for each in traced if each.name == guilty.name]
    turn = [row for row in found.rows if row.name == guilty.name].index(guilty)
    passes = model.find_pass(guilty.subject, list(map(read_tensor, inputs[turn])))
    advice = [] if passes.first_bad else ["Look at what follows those passes: LLVM, the driver or the device."]
    conclusions = [*found.conclusions, *passes.conclusions, *advice]
    reproducer = passes.reproducer if passes.first_bad else found.reproducer | passes.reproducer
    return Bisection([*found.rows, *passes.rows], conclusions, passes.diff, reproducer)


class _Model:
    def __init__(self, request: RunRequest, on_progress: ProgressListener | None) -> None:
        flags = tuple(flag for flag in request.compile_flags if flag != TRACE_FLAG)
        self._request = structs.replace(request, compile_flags=flags)
        self._on_progress = on_progress

    def find_dispatch(self, traced: list[TracedDispatch], dispatch: str | None) -> Bisection:
        text = self._request.text
        is_flow = "flow.dispatch" in text and all(f"@{name}" in text for name in {it.executable for it in traced})
        if is_flow or ("flow.executable" in text and not has_iree()):
            return bisect_trace(self._request, traced, dispatch=dispatch, on_progress=self._on_progress)
        with self._compiler() as place:
            flow = _text(compile_with_iree(text, self._request, place, *_FLOW_FLAGS).stdout)
        request = structs.replace(self._request, text=flow)
        found = bisect_trace(request, traced, dispatch=dispatch, on_progress=self._on_progress)
        lines = LineIndex(flow)
        places = (_SOURCE_LINE.search(lines.line_text(row.line - 1)) for row in found.rows)
        rows = [structs.replace(row, line=int(at[1]) if at else 1) for row, at in zip(found.rows, places, strict=True)]
        return structs.replace(found, rows=rows)

    def find_pass(self, dispatch: str | None, samples: Sequence[Array] = ()) -> Bisection:
        text = self._request.text
        if not dispatch and len(text) > _LARGEST_LOGGED_MODEL:
            raise RunRefusal("the log of so large a model would not fit in memory; give --against or --dispatch")
        with self._compiler() as place:
            if dispatch and len(text) > _LARGE_MODEL:
                log = self._log_of_one(dispatch, place)
            else:
                log = _text(compile_with_iree(text, self._request, place, *_LOG_FLAGS, "--compile-to=hal").stderr)
        request = structs.replace(self._request, text=log)
        found = bisect_log(request, dispatch=dispatch, samples=samples, on_progress=self._on_progress)
        # The rows count lines in the log, of which the user has no copy.
        return structs.replace(found, reproducer=found.reproducer | {"passes.log": log.encode()})

    def _log_of_one(self, dispatch: str, place: Scratch) -> str:
        """The whole model once, for what its host passes to the kernel, and then that kernel's passes."""
        parts = [
            _SOURCES_HEADER,
            _text(compile_with_iree(self._request.text, self._request, place, *_SOURCES_FLAGS).stdout),
        ]
        for source in (_text(path.read_bytes()) for path in sorted(place.folder.glob("sources/*.mlir"))):
            if any(
                is_named(name, dispatch) for name in re.findall(r"hal\.executable\.export \w* ?@([\w$.-]+)", source)
            ):
                flags = *_LOG_FLAGS, "--compile-mode=hal-executable"
                parts.append(_text(compile_with_iree(source, self._request, place, *flags).stderr))
        return "".join(parts)

    @contextlib.contextmanager
    def _compiler(self) -> Iterator[Scratch]:
        require_iree("compiling the model")
        request = self._request
        if self._on_progress:
            self._on_progress(Progress("compiling", "running iree-compile"))
        with scratch() as place:
            for document in SourceFile(request.text).documents if "hal.executable.object" in request.text else ():
                stage_objects(document, request.path, request.settings, place.folder)
            try:
                yield place
            except IreeError as error:
                raise RunRefusal(str(error)) from None


def _text(printed: bytes) -> str:
    return printed.decode(errors="replace")
