"""Compiles and runs MLIR in this process, through the same pipeline as `halflow run`.

call(text, "f", np.arange(4, dtype="f4"), 2.5)   numpy in, numpy out; asserts a clean run
printed(text, "f", "4xf32=1")                    the results as `halflow run` prints them
run(text, "f", "4xf32=1", trace=True)            the whole Outcome; keywords are fields of RunRequest
run_export(text, "k", constants=("8",))          keywords are fields of KernelCall or RunRequest
"""

import numpy as np

from halflow_runner.process.session import Session
from halflow_runner.protocol.requests import FunctionCall, KernelCall, RunRequest
from halflow_runner.values import arrays


def run(text, function=None, *inputs, **fields):
    call = FunctionCall(function, tuple(map(_to_input, inputs)))
    return Session().run(RunRequest(text=text, call=call, **fields))


def run_export(text, name, **fields):
    own = {key: fields.pop(key) for key in KernelCall.__struct_fields__ if key in fields}
    own["bindings"] = tuple(map(_to_input, own.get("bindings", ())))
    return Session().run(RunRequest(text=text, call=KernelCall(name, **own), **fields))


def printed(text, function=None, *inputs, **fields):
    return [result.text for result in assert_clean(run(text, function, *inputs, **fields)).results]


def call(text, function=None, *inputs, **fields):
    """One array, or a tuple of several."""
    results = arrays_of(assert_clean(run(text, function, *inputs, max_result_bytes=None, **fields)))
    return results[0] if len(results) == 1 else tuple(results)


def arrays_of(outcome):
    return [arrays.from_tensor(result.tensor).data for result in outcome.results]


def assert_clean(outcome):
    """NaNs and notes are allowed."""
    reports = [each for each in outcome.reports if each.code not in ("run/non-finite", "run/note", "run/unguarded")]
    assert outcome.status == "ok" and not reports, [outcome.message, *reports]
    return outcome


def only_report(outcome, text):
    """The run's one report, apart from those of guards that gave up, and the line of `text` that it marks."""
    reports = [report for report in outcome.reports if report.code != "run/unguarded"] or outcome.reports
    assert len(reports) == 1, [outcome.message, *outcome.reports]
    (report,) = reports
    return report, text.splitlines()[text.count("\n", 0, report.location.start)].strip()


def _to_input(value):
    if isinstance(value, np.ndarray | np.generic):
        return arrays.Array(np.asarray(value), arrays.element_of_dtype(value.dtype)).to_tensor()
    return str(value)
