"""Calls the functions of an MLIR file with numpy arrays."""

from __future__ import annotations

import atexit
import functools
import os
import sys
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from halflow.opening import open_to_run
from halflow.reports import Report, to_report
from halflow_compiler.backend.native import LoweringError
from halflow_parser.incremental.source import SourceFile
from halflow_parser.ir.tree import Op
from halflow_parser.ir.types import Type, element_of
from halflow_runner.discovery import runnables
from halflow_runner.process.client import Runner
from halflow_runner.protocol.failures import RunRefusal
from halflow_runner.protocol.outcomes import Outcome, Shown
from halflow_runner.protocol.requests import FunctionCall, RunRequest, anchored
from halflow_runner.protocol.tensors import TensorBytes
from halflow_runner.values import arrays


class RunError(Exception):
    """A call failed: the file has an error, an argument does not fit, or a kernel crashed or ran too long."""

    def __init__(self, message: str, reports: Sequence[Report] = ()) -> None:
        super().__init__(message)
        self.reports = list(reports)


class RunWarning(UserWarning):
    """A call returned, but a guard found something, such as elements that were never written."""


class Module:
    """The functions of a file as it was when loaded, as attributes. `module["a.b"]` reaches any name."""

    def __init__(self, path: str | os.PathLike[str], *, guards: bool = True, parameters: Sequence[str] = ()) -> None:
        source = open_to_run(Path(path))
        self._name, self._path, self._settings, self._guards = source.label, source.path, source.settings, guards
        self._parameters = tuple(anchored(os.fspath(each), Path()) for each in parameters)
        self._file = SourceFile(source.text)
        self._functions: dict[str, Op] = {}
        for document in self._file.documents:
            for kind, op in runnables.find_runnables(document):
                if kind == "function":
                    self._functions.setdefault(op.symbol or "", op)

    def __getitem__(self, name: str) -> Callable[..., Any]:
        return functools.partial(self._call, self._functions[name])

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name not in self.__dict__.get("_functions", ()):
            known = ", ".join(self.__dict__.get("_functions", ())) or "none; halflow.check may say why"
            raise AttributeError(f"the file has no function @{name}; it has {known}")
        return self[name]

    def __dir__(self) -> list[str]:
        return list(self._functions)

    def _call(self, function: Op, *arguments: Any) -> Any:
        request = RunRequest(
            text=self._file.text,
            call=FunctionCall(function.symbol, _to_tensors(function, arguments)),
            path=self._path,
            offset=function.start,
            settings=self._settings,
            guards=self._guards,
            parameters=self._parameters,
            max_elements=0,
            max_result_bytes=None,
        )
        outcome = _runner(os.getpid()).run(request)
        sys.stdout.write(outcome.output)
        self._raise_reports(outcome)
        results = tuple(map(_from_shown, outcome.results))
        return results[0] if len(results) == 1 else results or None

    def _raise_reports(self, outcome: Outcome) -> None:
        reports = [to_report(each, self._name, self._file.lines) for each in outcome.reports]
        if outcome.status != "ok":
            errors = [str(report) for report in reports if report.severity == "error"]
            raise RunError("\n".join(errors) or outcome.message, reports)
        for report in reports:
            if report.severity == "warning":
                warnings.warn(str(report), RunWarning, stacklevel=3)


def load(path: str | os.PathLike[str], *, guards: bool = True, parameters: Sequence[str] = ()) -> Module:
    """Reads an MLIR file. Each function is compiled at its first call, and runs in another process."""
    return Module(path, guards=guards, parameters=parameters)


@functools.cache
def _runner(_process: int) -> Runner:
    """A forked copy of this process must not share its worker."""
    runner = Runner()
    atexit.register(runner.close)
    return runner


def _to_tensors(function: Op, arguments: Sequence[Any]) -> tuple[TensorBytes, ...]:
    try:
        elements = [element_of(parameter.type) for parameter in runnables.parameters_of(function)]
    except LoweringError as error:
        raise RunError(error.message) from None
    tensors = []
    for position, argument in enumerate(arguments):
        try:
            tensors.append(_to_tensor(argument, elements[position] if position < len(elements) else None))
        except (RunRefusal, TypeError, ValueError, ArithmeticError) as error:
            raise RunError(f"input {position} of @{function.symbol}: {error}") from None
    return tuple(tensors)


def _to_tensor(argument: Any, wanted: Type | None) -> TensorBytes:
    """Python's numbers and lists take the parameter's type. An array keeps its own, as a cast would hide mistakes."""
    data = np.asarray(argument)
    element = arrays.element_of_dtype(data.dtype)
    if wanted is not None and not hasattr(argument, "dtype"):
        if arrays.dtype_of(wanted).kind in "iub" and data.dtype.kind in "fc":
            raise ValueError(f"floats are given for {wanted}")
        with np.errstate(over="raise"):
            data, element = np.asarray(argument, arrays.dtype_of(wanted)), wanted
    return arrays.Array(data.astype(arrays.dtype_of(element), copy=False), element).to_tensor()


def _from_shown(shown: Shown) -> Any:
    assert shown.tensor is not None
    data = arrays.from_tensor(shown.tensor).data
    return data.item() if shown.is_scalar else data.copy()
