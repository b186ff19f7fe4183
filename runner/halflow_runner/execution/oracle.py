"""Runs the same call through real IREE, and compares."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from pathlib import Path

from msgspec import structs

from halflow_compiler.programs import Scratch, scratch
from halflow_parser.ir.tree import Op
from halflow_parser.ir.types import BF16, FloatType, IntegerType
from halflow_runner.execution.preparing import Invocation
from halflow_runner.execution.wrapping import WRAPPER, with_wrapper
from halflow_runner.iree import TRACE_FLAG, IreeError, call_iree, compile_with_iree, require_iree
from halflow_runner.machine.objects import stage_objects
from halflow_runner.protocol import codes
from halflow_runner.protocol.failures import RunFailure, RunRefusal
from halflow_runner.protocol.limits import COMPILE_SECONDS
from halflow_runner.protocol.outcomes import Comparison, IreeTrace
from halflow_runner.protocol.requests import RunRequest, anchored, anchored_plugin
from halflow_runner.values import arrays
from halflow_runner.values.arrays import Array
from halflow_runner.values.comparing import (
    Tolerance,
    are_alike,
    difference_mask,
    first_difference,
    largest_difference,
    tolerance_for,
)
from halflow_runner.values.reading import ValueReader
from halflow_runner.values.showing import measure, show

_STARTUP_SECONDS = 10


class Oracle:
    def __init__(self, request: RunRequest, invocation: Invocation, directory: Path) -> None:
        """Raises RunRefusal."""
        require_iree("comparing")
        self._request = structs.replace(request, directory=directory)
        self._invocation = invocation
        self._directory = directory
        subject, document = invocation.subject, invocation.target.document
        text, self._function = (
            (document.extent.text, subject.symbol) if isinstance(subject, Op) else (with_wrapper(subject), WRAPPER)
        )
        # The blank lines keep the line numbers of IREE's messages right.
        self._text = "\n" * document.text.count("\n", 0, document.start) + text

    def compare(self, results: Sequence[Array], slots: Sequence[int]) -> tuple[Comparison, ...]:
        """For an export, `slots` are the bindings that the results lie at the ends of."""
        wholes = [self._invocation.arguments[slot] for slot in slots] or results
        files = [f"output{n}.{'npy' if _fits_npy(whole) else 'bin'}" for n, whole in enumerate(wholes)]
        with scratch() as place:
            try:
                self._run(place, [], [f"--output=@{name}" for name in files])
                reader = ValueReader(place.folder)
                theirs = [_read_output(name, whole, reader) for name, whole in zip(files, wholes, strict=True)]
            except (IreeError, RunRefusal) as error:
                raise RunFailure(codes.IREE.at(self._invocation.target.location, str(error))) from None
        if slots:
            theirs = list(map(_end_of, theirs, results))
        pairs = enumerate(zip(results, theirs, strict=True))
        return tuple(_compare(f"result[{position}]", *pair, self._request) for position, pair in pairs)

    def trace(self, result_count: int) -> IreeTrace | None:
        with scratch() as place, contextlib.suppress(IreeError):
            printed = self._run(place, [TRACE_FLAG], ["--output="] * result_count)
            flow = compile_with_iree(self._text, self._request, place, "--compile-to=flow").stdout
            return IreeTrace(flow.decode(errors="replace"), printed.decode(errors="replace"))
        return None

    def _run(self, place: Scratch, compile_flags: list[str], run_flags: list[str]) -> bytes:
        request, directory = self._request, self._directory
        stage_objects(self._invocation.target.document, request.path, request.settings, place.folder)
        compile_with_iree(self._text, request, place, "-o", "program.vmfb", *compile_flags)
        inputs = (
            _write_input(each, place.folder / f"input{n}.bin") for n, each in enumerate(self._invocation.arguments)
        )
        flags = [
            "--module=program.vmfb",
            f"--device={request.device or 'local-sync'}",
            f"--function={self._function}",
            *(f"--executable_plugin={anchored_plugin(plugin, directory)}" for plugin in request.plugins),
            *(f"--parameters={anchored(each, directory)}" for each in request.parameters),
            *(f"--input={'&' * (n in self._invocation.storage)}{value}" for n, value in enumerate(inputs)),
        ]
        seconds = COMPILE_SECONDS if compile_flags else request.settings.timeout + _STARTUP_SECONDS
        return call_iree("iree-run-module", [*flags, *run_flags], place, seconds).stderr


def _write_input(argument: Array, path: Path) -> str:
    if argument.is_scalar:
        return repr(float(argument.data) if argument.is_float else int(argument.data))
    arrays.raw_bytes(argument).tofile(path)
    return f"{argument.type}=@{path.name}"


def _fits_npy(array: Array) -> bool:
    """Such a file also tells IREE's shape."""
    element = array.element
    return array.is_scalar or (element != BF16 and isinstance(element, FloatType | IntegerType) and element.width >= 16)


def _read_output(name: str, ours: Array, reader: ValueReader) -> Array:
    theirs = reader.read(f"@{name}" if name.endswith(".npy") else f"{ours.type}=@{name}", ours.element)
    if ours.is_scalar:  # IREE widens narrow ones
        return Array(theirs.data.astype(ours.data.dtype), ours.element, is_scalar=True)
    return theirs


def _end_of(binding: Array, ours: Array) -> Array:
    memory = arrays.raw_bytes(binding)
    return arrays.load(memory[memory.size - ours.byte_size :], ours.element, ours.data.shape)


def _compare(name: str, ours: Array, theirs: Array, request: RunRequest) -> Comparison:
    shown = show(theirs, request.max_elements, request.max_result_bytes)
    if not are_alike(ours, theirs):
        return Comparison(shown, None, False, f"{name} is {ours.type}, but IREE gives {theirs.type}")
    # Sums taken in another order differ in proportion to their terms, which may be much larger than a small sum.
    found, usual = measure(theirs), tolerance_for(ours.element, request.tolerances)
    scale = max(abs(found.minimum or 0), abs(found.maximum or 0))
    tolerance = Tolerance(usual.absolute + usual.relative * scale, float(usual.absolute))
    gap, difference = largest_difference(ours, theirs), first_difference(ours, theirs, tolerance)
    mask = difference_mask(ours, theirs, tolerance) if shown.tensor else None
    if difference is None:
        return Comparison(shown, gap, True, f"{name} agrees with IREE; the largest difference is {gap:.3g}", mask)
    difference = difference.replace(", expected ", ", and in IREE ")
    return Comparison(shown, gap, False, f"{name} differs from IREE by up to {gap:.3g}: {difference}", mask)
