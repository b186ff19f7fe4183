"""Names the dispatch that is wrong on a device. Each runs on the trace's own inputs, so one fault shows only once."""

from __future__ import annotations

import itertools
import threading
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from msgspec import Struct, structs

from halflow_compiler.checks.wording import listed
from halflow_compiler.model.dispatches import Dispatch, dispatches_in
from halflow_compiler.model.executables import EXECUTABLES
from halflow_compiler.model.folding import fold
from halflow_compiler.model.functions import FUNCTIONS
from halflow_parser.incremental.source import SourceFile
from halflow_parser.ir.attributes import FloatAttr
from halflow_parser.ir.tree import ALIAS, Op, Value
from halflow_parser.ir.types import F32, ShapedType, Type
from halflow_runner.bisect.inputs import Inputs, View
from halflow_runner.bisect.printed import TracedDispatch, read_trace
from halflow_runner.bisect.reproducers import reproduce_dispatch
from halflow_runner.bisect.rounding import Reference, Results
from halflow_runner.bisect.rows import Bisection, BisectRow, Finding, is_named
from halflow_runner.bisect.workers import Workers, start_workers, trouble_in
from halflow_runner.process.client import ProgressListener
from halflow_runner.protocol.failures import RunRefusal
from halflow_runner.protocol.outcomes import IreeTrace, Progress
from halflow_runner.protocol.requests import KernelCall, RunRequest
from halflow_runner.values import arrays
from halflow_runner.values.arrays import Array
from halflow_runner.values.reading import ValueReader, can_stand_for, converted, read_type


class _Step(Struct, frozen=True):
    traced: TracedDispatch
    dispatch: Dispatch
    sizes: dict[Value, int]  # the host's values that the shapes in the trace have shown so far


def bisect_trace(
    request: RunRequest,
    trace: list[TracedDispatch],
    *,
    dispatch: str | None = None,
    on_progress: ProgressListener | None = None,
    cancel: threading.Event | None = None,
) -> Bisection:
    """The request's text is the program at the flow level. Raises RunRefusal."""
    with start_workers(request, on_progress, cancel) as workers:
        file = SourceFile(request.text)
        steps = list(_match(trace, [each for document in file.documents for each in dispatches_in(document)]))
        gap = _describe_gap(steps)
        if not (steps := [step for step in steps if not dispatch or is_named(step.traced.export, dispatch)]):
            raise RunRefusal(f"the trace has no dispatch {dispatch}; it has {listed(each.export for each in trace)}")
        judge, rows = _TraceJudge(request, file, workers), list[BisectRow]()
        for step, finding in zip(steps, workers.map(judge.judge, steps), strict=True):
            line = file.lines.line_of(step.dispatch.op.location.span.start) + 1
            name = step.traced.name
            rows.append(BisectRow(name, line, finding.status, finding.message, finding.error, step.traced.export))
            workers.report(Progress("running", f"{len(rows)} of {len(steps)}: {name}", len(rows) / len(steps)))
        result = Bisection(
            rows, _conclusions(rows, gap), is_complete=not gap and any(it.status != "skipped" for it in rows)
        )
        if result.first_bad is None:
            return result
        step = steps[rows.index(result.first_bad)]
        return structs.replace(result, reproducer=judge.reproduce(step, result.conclusions))


def first_differing_dispatch(request: RunRequest, trace: IreeTrace) -> str:
    """For a comparison with IREE that did not agree."""
    try:
        plain = structs.replace(request, text=trace.program, compare_iree=False, save={}, trace=False, workgroup=None)
        return bisect_trace(plain, read_trace(trace.printed)).conclusions[0]
    except RunRefusal:
        return "No dispatch of IREE's could be compared."


def read_tensor(text: str) -> Array:
    return ValueReader(Path()).read(text, F32)


class _TraceJudge:
    def __init__(self, request: RunRequest, file: SourceFile, workers: Workers) -> None:
        self._request = request
        self._file = file
        self._workers = workers

    def judge(self, step: _Step) -> Finding:
        if step.traced.outputs is None:
            return Finding("skipped", "the trace ends before this dispatch's outputs do")
        try:
            inputs, theirs = _inputs_and_results(step, list(map(read_tensor, step.traced.outputs)))
        except RunRefusal as error:
            return Finding("skipped", str(error))
        outcome = self._workers.run(self._request.text, inputs.call_to(_path_of(step.dispatch)))
        if trouble := trouble_in(outcome, lambda offset: self._file.lines.line_of(offset) + 1):
            return trouble
        ours = {name: value for name, value in inputs.results_of(outcome).items() if name in theirs}
        return self._reference(step, inputs, ours).judge(theirs, has_exact_inputs=False)

    def reproduce(self, step: _Step, conclusions: list[str]) -> dict[str, bytes]:
        inputs, _ = _inputs_and_results(step, list(map(read_tensor, step.traced.outputs or ())))
        outcome = self._workers.run(self._request.text, inputs.call_to(name := _path_of(step.dispatch)))
        aliases = (op.extent.text for op in step.dispatch.op.document.children if op.name == ALIAS)
        text = "\n".join([*aliases, _executable_of(step.dispatch).extent.text, ""])
        return reproduce_dispatch(text, name, inputs, outcome, self._reference(step, inputs, {}), conclusions)

    def _reference(self, step: _Step, inputs: Inputs, results: Results) -> Reference:
        def rerun(values: list[Array]) -> Results | None:
            call = structs.replace(inputs, values=values).call_to(_path_of(step.dispatch))
            outcome = self._workers.run(self._request.text, call)
            return inputs.results_of(outcome) if outcome.finished else None

        return Reference(_executable_of(step.dispatch), inputs.values, results, rerun, self._request.tolerances)


def _inputs_and_results(step: _Step, outputs: list[Array]) -> tuple[Inputs, Results]:
    """A result that is tied to an operand may have another shape."""
    dispatch, operands, values = step.dispatch, map(read_tensor, step.traced.inputs), list[Array]()
    written = {result.slot: value for result, value in zip(dispatch.results, outputs, strict=True)}
    for binding in dispatch.bindings:
        value = next(operands) if binding.operand else written[binding.slot]
        value = converted(value, binding.type.element) if isinstance(binding.type, ShapedType) else value
        values.append(value if binding.operand else Array(np.zeros_like(value.data), value.element))
    constants = tuple(_spell_scalar(use.value, step.sizes) for use in dispatch.constants)
    workload = itertools.takewhile(
        lambda size: size is not None, (fold(use.value, step.sizes) for use in dispatch.workload)
    )
    call = KernelCall(None, tuple(size or 0 for size in workload), constants=constants)
    inputs = Inputs(values, False, call, tuple(View(slot, 0) for slot in range(len(values))), tuple(values))
    results = {
        f"binding[{slot}]": arrays.load(arrays.raw_bytes(value), values[slot].element, values[slot].data.shape)
        for slot, value in written.items()
        if slot is not None and value.byte_size == values[slot].byte_size
    }
    if len(results) < len(written):
        raise RunRefusal("a result has another size than the operand that it is tied to")
    return inputs, results


def _spell_scalar(value: Value, sizes: dict[Value, int]) -> str:
    op = value.producer
    if op and op.name == "arith.bitcast":
        return _spell_scalar(op.operands()[0], sizes)
    if op and op.traits.is_constant and isinstance(number := op.attributes.get("value"), FloatAttr):
        return repr(number.value)
    if (integer := fold(value, sizes)) is None:
        raise RunRefusal(f"its operand {value.name} is a scalar, which a trace does not hold")
    return f"{integer:#x}" if integer > 0 else str(integer)


def _match(trace: list[TracedDispatch], dispatches: list[Dispatch]) -> Iterator[_Step]:
    """An export may be dispatched in several places. The one meant is the next that fits."""
    places: dict[tuple[str, str], list[int]] = {}
    for position, dispatch in enumerate(dispatches):
        for path in (export.path for export in dispatch.exports if export.path):
            places.setdefault((path[0], path[-1]), []).append(position)
    last, sizes = -1, dict[Value, int]()
    for traced in trace:
        named = places.get((traced.executable, traced.export))
        if not named:
            raise RunRefusal(f"the trace is of another model, or of other compiler flags: this has no {traced.name}")
        for position in sorted(named, key=lambda each: (each <= last, each)):
            if (shown := _sizes_shown(traced, dispatches[position])) is not None:
                last, sizes = position, sizes | shown
                yield _Step(traced, dispatches[position], sizes)
                break
        else:
            types = ", ".join(text.partition("=")[0] for text in (*traced.inputs, *(traced.outputs or ())))
            raise RunRefusal(f"the trace is of another model: {traced.name} does not take and give {types} here")


def _sizes_shown(traced: TracedDispatch, dispatch: Dispatch) -> dict[Value, int] | None:
    """None unless the tensors fit the dispatch."""
    if traced.outputs is None:
        return {}
    operands = [(each.type, each.dynamic_dims) for each in dispatch.bindings if each.operand]
    results = [(each.type, each.dynamic_dims) for each in dispatch.results]
    if (len(operands), len(results)) != (len(traced.inputs), len(traced.outputs)):
        return None
    sizes: dict[Value, int] = {}
    for (type_, dims), text in zip([*operands, *results], [*traced.inputs, *traced.outputs], strict=True):
        shape, element = read_type(text[: text.index("=")])
        if not isinstance(type_, ShapedType) or not _fits(shape, element, type_):
            return None
        sizes |= zip(dims, (size for size, own in zip(shape, type_.shape, strict=True) if own is None), strict=False)
    return sizes


def _fits(shape: tuple[int, ...], element: Type, type_: ShapedType) -> bool:
    is_shaped = len(shape) == type_.rank and all(
        own in (None, size) for size, own in zip(shape, type_.shape, strict=True)
    )
    return is_shaped and can_stand_for(element, type_.element)


def _describe_gap(steps: list[_Step]) -> str | None:
    """Without branches, a whole trace has every dispatch that stands directly in a function."""
    if unfinished := next((step for step in steps if step.traced.outputs is None), None):
        return f"The trace is cut off in {unfinished.traced.name}: the device stopped there, or the file is incomplete."
    function = steps[-1].dispatch.op.parent
    if function is None or function.name not in FUNCTIONS or len(function.regions[0].blocks) > 1:
        return None
    seen = {step.dispatch.op for step in steps}
    missing = [it for it in dispatches_in(function) if it.op.parent is function and it.references and it.op not in seen]
    return (
        f"The trace is cut off: it lacks {_dispatches(len(missing))}, such as {_path_of(missing[0])}."
        if missing
        else None
    )


def _conclusions(rows: list[BisectRow], gap: str | None) -> list[str]:
    guilty = {row.name: row for row in reversed(rows) if row.status in ("differs", "fault")}
    skipped = [row for row in rows if row.status == "skipped"]
    verbs = {"differs": "is wrong on the device", "fault": "has a fault"}
    conclusions = [f"{row.name} {verbs[row.status]}: {row.message}." for row in rows if guilty.get(row.name) is row]
    if not guilty and len(rows) > len(skipped):
        conclusions.append(f"The device agrees in the {_dispatches(len(rows) - len(skipped))} that ran.")
    if skipped and not (gap and len(skipped) == 1):
        conclusions.append(
            f"{_dispatches(len(skipped))} could not be run, such as {skipped[0].name}: {skipped[0].message}."
        )
    return [*conclusions, *filter(None, [gap])]


def _dispatches(number: int) -> str:
    return f"{number} dispatch{'es' * (number != 1)}"


def _path_of(dispatch: Dispatch) -> str:
    """Without the variant, so that the one for this machine is chosen."""
    path = dispatch.references[0].path
    return f"{path[0]}::{path[-1]}"


def _executable_of(dispatch: Dispatch) -> Op:
    return dispatch.exports[0].op.enclosing(*EXECUTABLES) or dispatch.op
