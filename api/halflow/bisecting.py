"""Finds the dispatch or the pass that made a program's numbers wrong."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from halflow.checking import InputError, read_file
from halflow.opening import open_to_run
from halflow_runner.bisect import models
from halflow_runner.bisect.rows import Bisection
from halflow_runner.bisect.rows import BisectRow as BisectRow
from halflow_runner.process.client import ProgressListener
from halflow_runner.protocol.failures import RunRefusal
from halflow_runner.protocol.requests import FunctionCall, Input, RunRequest
from halflow_runner.values import arrays


def bisect(
    path: str | os.PathLike[str],
    *,
    against: str | os.PathLike[str] | None = None,
    compile_flags: Sequence[str] | None = None,
    dispatch: str | None = None,
    function: str | None = None,
    inputs: Sequence[Any] = (),
) -> list[BisectRow]:
    """The rows of `halflow bisect`. Each input is a numpy array, or is spelled as for `--input`."""
    opened = open_to_run(Path(path), is_translated=False)
    request = RunRequest(
        text=opened.text,
        call=FunctionCall(function, tuple(map(_to_input, inputs))),
        path=opened.path,
        settings=opened.settings,
        directory=Path.cwd(),
        compile_flags=tuple(compile_flags or ()),
    )
    found = find_fault(request, None if against is None else Path(against), compile_flags is not None, dispatch)
    if not found.is_complete and not found.first_bad:
        raise InputError(f"{path}: {found.conclusions[-1]}")
    return found.rows


def find_fault(
    request: RunRequest,
    against: Path | None,
    makes_log: bool,
    dispatch: str | None,
    on_progress: ProgressListener | None = None,
) -> Bisection:
    trace = read_file(against).text if against else None
    try:
        return models.bisect(request, trace=trace, makes_log=makes_log, dispatch=dispatch, on_progress=on_progress)
    except RunRefusal as error:
        raise InputError(str(error)) from None


def _to_input(value: Any) -> Input:
    if not isinstance(value, np.ndarray | np.generic):
        return str(value)
    try:
        element = arrays.element_of_dtype(value.dtype)
    except RunRefusal as error:
        raise InputError(str(error)) from None
    return arrays.Array(np.asarray(value, arrays.dtype_of(element)), element).to_tensor()
