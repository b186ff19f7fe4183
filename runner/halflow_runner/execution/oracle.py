"""Runs the same call through real IREE, and compares."""

from __future__ import annotations

import re
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from halflow_compiler.abi.building import ObjectError, linkable_files
from halflow_compiler.abi.locating import search_folders
from halflow_compiler.abi.objects import LINK_UNITS, host_objects
from halflow_compiler.iree_tools import has_iree, iree_tool
from halflow_parser.ir.tree import Op
from halflow_parser.ir.types import BF16, FloatType, IntegerType
from halflow_runner.execution.preparing import Invocation
from halflow_runner.protocol import codes
from halflow_runner.protocol.failures import RunFailure, RunRefusal
from halflow_runner.protocol.limits import COMPILE_SECONDS
from halflow_runner.protocol.outcomes import Comparison
from halflow_runner.protocol.requests import RunRequest, anchored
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

_COMPILE_FLAGS = (
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=host",
    "--iree-input-demote-f64-to-f32=false",
)
_STARTUP_SECONDS = 10
_LONGEST_COMPLAINT = 300


class _IreeError(Exception):
    pass


def require_iree(invocation: Invocation) -> None:
    if not has_iree():
        raise RunRefusal("comparing needs IREE, which is not installed: pip install 'halflow[iree]'")
    if invocation.is_export:
        raise RunRefusal("IREE runs only host functions, so an export cannot be compared alone")


def compare(
    request: RunRequest, invocation: Invocation, results: Sequence[Array], directory: Path
) -> tuple[Comparison, ...]:
    with tempfile.TemporaryDirectory(prefix="halflow-", dir=request.scratch) as scratch:
        try:
            _compile(request, invocation.target, Path(scratch))
            theirs = _run(request, invocation, results, directory, Path(scratch))
        except _IreeError as error:
            raise RunFailure(codes.IREE.at(invocation.target.location, str(error))) from None
    pairs = enumerate(zip(results, theirs, strict=True))
    return tuple(_compare(f"result[{position}]", *pair, request) for position, pair in pairs)


def _compile(request: RunRequest, function: Op, scratch: Path) -> None:
    document, source = function.document, scratch / "program.mlir"
    # The blank lines keep the line numbers of IREE's messages right.
    source.write_text("\n" * document.text.count("\n", 0, document.start) + document.extent.text, encoding="utf-8")
    _stage_objects(request, document, scratch)
    folders = search_folders(request.path, request.settings)
    search = [f"--iree-hal-executable-object-search-path={folder}" for folder in folders]
    _call("iree-compile", [source.name, "-o", "program.vmfb", *_COMPILE_FLAGS, *search], scratch, COMPILE_SECONDS)


def _stage_objects(request: RunRequest, document: Op, scratch: Path) -> None:
    """IREE looks in its working directory first. There it finds the objects that we linked, built ones included."""
    for reference in (each for op in document.walk() if op.name in LINK_UNITS for each in host_objects(op)):
        link = (scratch / reference.path).resolve()
        if reference.data is None and link.is_relative_to(scratch.resolve()) and not link.exists():
            try:
                (found,) = linkable_files([reference], request.path, request.settings)
            except ObjectError:
                continue
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(found.absolute())


def _run(
    request: RunRequest, invocation: Invocation, results: Sequence[Array], directory: Path, scratch: Path
) -> list[Array]:
    inputs = [_write_input(argument, scratch / f"input{n}.bin") for n, argument in enumerate(invocation.arguments)]
    outputs = [f"output{n}.{'npy' if _fits_npy(result) else 'bin'}" for n, result in enumerate(results)]
    flags = [
        "--module=program.vmfb",
        "--device=local-sync",
        f"--function={invocation.target.symbol}",
        *(f"--executable_plugin={(directory / plugin).absolute()}" for plugin in request.plugins),
        *(f"--parameters={anchored(each, directory)}" for each in request.parameters),
        *(f"--input={value}" for value in inputs),
        *(f"--output=@{name}" for name in outputs),
    ]
    _call("iree-run-module", flags, scratch, request.settings.timeout + _STARTUP_SECONDS)
    try:
        return [_read_output(name, ours, ValueReader(scratch)) for name, ours in zip(outputs, results, strict=True)]
    except RunRefusal as error:
        raise _IreeError(f"IREE's results cannot be read: {error}") from None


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


def _call(name: str, flags: list[str], scratch: Path, seconds: float) -> None:
    command = [str(iree_tool(name)), *flags]
    try:
        done = subprocess.run(command, cwd=scratch, capture_output=True, timeout=seconds, check=False)
    except subprocess.TimeoutExpired:
        raise _IreeError(f"{name} did not end within {seconds:g} s") from None
    if done.returncode < 0:
        raise _IreeError(f"{name} crashed")
    if done.returncode:
        output = (done.stderr or done.stdout).decode(errors="replace").strip()
        complaint = re.search(r"(?:\d+:\d+: )?error: .*|[A-Z_]{6,};.*", output)
        raise _IreeError(f"{name} failed: {(complaint[0] if complaint else output)[:_LONGEST_COMPLAINT]}")
