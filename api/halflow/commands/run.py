"""`halflow run`."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

from msgspec.structs import replace

from halflow.checking import InputError
from halflow.run_flags import add_call_flags, positive_integer, read_request
from halflow.running import conclude, run_with_progress
from halflow_compiler.checks.wording import count
from halflow_parser.text.lines import LineIndex
from halflow_runner.process.client import run_once
from halflow_runner.protocol.outcomes import Outcome, Shown, TimedDispatch, Traced
from halflow_runner.protocol.requests import RunRequest, Workgroup, read_triple


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_call_flags(parser)
    output = parser.add_argument_group("results")
    output.add_argument(
        "--output",
        action="append",
        default=[],
        metavar="WHERE",
        help="for each result in turn: @x.npy, @x.bin, +x.npy to append, - to print, or nothing to drop it",
    )
    output.add_argument("--output_max_element_count", type=positive_integer, default=1024, metavar="N")
    output.add_argument("--emit", choices=("llvm", "asm"), help="print the generated code, and run nothing")
    debugging = parser.add_argument_group("debugging")
    debugging.add_argument("--trace", action="store_true", help="show each host value and dispatch")
    debugging.add_argument("--workgroup", metavar="X,Y,Z", help="show the scalars of this workgroup")
    debugging.add_argument("--compare-iree", action="store_true", help="also run IREE, and compare")
    debugging.add_argument("--fast", action="store_true", help="turn the guards off")


def main(options: argparse.Namespace) -> int:
    try:
        request = _read_request(options)
        outcome = run_with_progress(run_once, request)
        _print_outcome(outcome, request, options)
    except InputError as error:
        print(f"halflow: {error}", file=sys.stderr)
        return 2
    return conclude(outcome, str(options.file), request.text)


def _read_request(options: argparse.Namespace) -> RunRequest:
    for where in options.output:
        if where not in ("", "-") and (where[0] not in "@+" or len(where) == 1):
            raise InputError(f"--output takes @FILE, +FILE, - or nothing, not `{where}`")
    try:
        workgroup = options.workgroup and Workgroup(read_triple("--workgroup", options.workgroup, default=0))
    except ValueError as error:
        raise InputError(str(error)) from None
    return replace(
        read_request(options),
        guards=not options.fast and not options.emit,
        trace=options.trace,
        materialize=(0,) if options.trace else (),
        workgroup=workgroup or None,
        compare_iree=options.compare_iree,
        emit=options.emit,
        max_elements=options.output_max_element_count,
        max_result_bytes=None if options.output else 0,
    )


def _print_outcome(outcome: Outcome, request: RunRequest, options: argparse.Namespace) -> None:
    sys.stdout.write(outcome.code)
    if outcome.finished or outcome.output:
        print(f"EXEC @{outcome.name}")
        sys.stdout.write(outcome.output + "\n" * (outcome.output[-1:] not in "\n"))
    if options.trace or options.workgroup:
        _print_trace(outcome, request.text, str(options.file), with_dispatches=options.trace)
    if not outcome.finished:
        return
    if options.output and len(options.output) != len(outcome.results):
        results = count(len(outcome.results), "result")
        raise InputError(f"@{outcome.name} has {results}, but --output is given {count(len(options.output), 'time')}")
    for position, (result, name) in enumerate(zip(outcome.results, outcome.result_names, strict=True)):
        _deliver(result, position, name, options.output[position] if options.output else "-")
    for position, comparison in enumerate(outcome.comparisons):
        print(f"iree[{position}]: {comparison.theirs.text}\n{comparison.message}")
    if any(verdict.result is not None for verdict in outcome.expectations) and outcome.status == "ok":
        print("[SUCCESS] all function outputs matched their expected values.")
    for verdict in outcome.expectations:
        if not verdict.passed and verdict.span is None:
            print(f"[FAILED] {verdict.message}")


def _deliver(result: Shown, position: int, name: str, where: str) -> None:
    if where == "-":
        if not name.startswith("result"):
            sys.stdout.flush()
            print(f"halflow: result[{position}] is {name}", file=sys.stderr)
        heading = "" if result.is_scalar else "hal.buffer_view\n"
        print(f"result[{position}]: {heading}{result.text}")
    elif where and result.tensor:
        path = Path(where[1:])
        try:
            with path.open("wb" if where[0] == "@" else "ab") as file:
                file.write(result.tensor.to_npy() if path.suffix == ".npy" else result.tensor.data)
        except OSError as error:
            raise InputError(f"cannot write {path}: {error.strerror}") from None


def _print_trace(outcome: Outcome, text: str, file: str, *, with_dispatches: bool) -> None:
    lines = LineIndex(text)
    rows = [(traced.span, _spell_value(traced)) for traced in outcome.values]
    rows += [(dispatch.span, _spell_dispatch(dispatch)) for dispatch in outcome.dispatches if with_dispatches]
    sys.stdout.flush()
    for span, words in sorted(rows):
        print(f"{file}:{lines.line_of(span.start) + 1}: {words}", file=sys.stderr)


def _spell_value(traced: Traced) -> str:
    if traced.value is None:
        return f"{traced.name} is never in memory"
    rest = [f"... {traced.value.summary}"] if traced.count > len(traced.history) > 0 else []
    return f"{traced.name} = {', '.join([*traced.history, *rest]) or traced.value.summary}"


def _spell_dispatch(dispatch: TimedDispatch) -> str:
    times = f", {dispatch.count} times" if dispatch.count > 1 else ""
    name = f"@{dispatch.name}" if dispatch.name else "dispatch"
    return f"{name}: {'x'.join(map(str, dispatch.grid))} workgroups{times}, {dispatch.milliseconds:.3g} ms"
