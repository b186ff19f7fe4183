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
from halflow_parser.files import append, write_atomically
from halflow_parser.text.lines import LineIndex
from halflow_runner.process.client import run_once
from halflow_runner.protocol.outcomes import Outcome, Shown, TimedDispatch, Traced
from halflow_runner.protocol.requests import FileForm, RunRequest, Workgroup, read_triple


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
    output.add_argument(
        "--output-value",
        action="append",
        default=[],
        metavar="NAME=WHERE",
        help="save or print a value of the function, as in %%sum=@sum.npy",
    )
    output.add_argument("--output_max_element_count", type=positive_integer, default=1024, metavar="N")
    output.add_argument("--emit", choices=("llvm", "asm"), help="print the generated code, and run nothing")
    debugging = parser.add_argument_group("debugging")
    debugging.add_argument("--trace", action="store_true", help="show each host value and dispatch")
    debugging.add_argument("--workgroup", metavar="X,Y,Z", help="show the scalars of this workgroup")
    debugging.add_argument("--thread", metavar="X,Y,Z", help="in a GPU kernel, of this thread")
    debugging.add_argument(
        "--compare-iree", action="store_true", help="also run IREE, with the compiler flags after --, and compare"
    )
    debugging.add_argument("--fast", action="store_true", help="turn the guards off")


def main(options: argparse.Namespace) -> int:
    request, file = read_request(options)
    request = _with_options(request, options)
    outcome = run_with_progress(run_once, request)
    _print_outcome(outcome, request, file, options)
    if outcome.iree_trace:
        from halflow_runner.bisect.traces import first_differing_dispatch  # which loads numpy

        print(first_differing_dispatch(request, outcome.iree_trace))
    return conclude(outcome, file, request.text)


def _with_options(request: RunRequest, options: argparse.Namespace) -> RunRequest:
    if request.compile_flags and not options.compare_iree:
        raise InputError("the flags after `--` are for IREE's compiler, and need --compare-iree")
    picked = None
    try:
        if options.workgroup or options.thread:
            thread = read_triple("--thread", options.thread, default=0) if options.thread else None
            picked = Workgroup(read_triple("--workgroup", options.workgroup or "0", default=0), thread=thread)
    except ValueError as error:
        raise InputError(str(error)) from None
    forms = {str(number): _form(where) for number, where in enumerate(options.output) if where not in ("", "-")}
    return replace(
        request,
        guards=not options.fast and not options.emit,
        trace=options.trace,
        materialize=(0,) if options.trace else (),
        workgroup=picked,
        compare_iree=options.compare_iree,
        device=options.device,
        emit=options.emit,
        max_elements=options.output_max_element_count,
        save=forms | {name: _form(where) for name, where in _named_outputs(options)},
    )


def _named_outputs(options: argparse.Namespace) -> list[tuple[str, str]]:
    parts = (flag.partition("=") for flag in options.output_value)
    return [(f"%{name.removeprefix('%')}", where or "-") for name, _, where in parts]


def _form(where: str) -> FileForm:
    if where == "-":
        return "text"
    if where[0] not in "@+" or len(where) == 1:
        raise InputError(f"--output takes @FILE, +FILE, - or nothing, not `{where}`")
    return "npy" if where.endswith(".npy") else "raw"


def _print_outcome(outcome: Outcome, request: RunRequest, file: str, options: argparse.Namespace) -> None:
    sys.stdout.write(outcome.code)
    if outcome.finished or outcome.output:
        print(f"EXEC @{outcome.name}")
        sys.stdout.write(outcome.output + "\n" * (outcome.output[-1:] not in "\n"))
    if options.trace or request.workgroup:
        _print_trace(outcome, request.text, file, with_dispatches=options.trace)
    _put_values(outcome, _named_outputs(options))
    if outcome.finished:
        _put_results(outcome, options.output)
        _print_verdicts(outcome)


def _put_values(outcome: Outcome, wanted: list[tuple[str, str]]) -> None:
    for name, where in wanted:
        if name not in outcome.saved and outcome.finished:
            raise InputError(f"{name} is not a tensor or a number that the host code computes in this run")
        if name in outcome.saved and where == "-":
            print(f"{name}: {outcome.saved[name].decode()}")
        elif name in outcome.saved:
            _write(outcome.saved[name], where)


def _put_results(outcome: Outcome, places: list[str]) -> None:
    if places and len(places) != len(outcome.results):
        results = count(len(outcome.results), "result")
        raise InputError(f"@{outcome.name} has {results}, but --output is given {count(len(places), 'time')}")
    for position, (result, name) in enumerate(zip(outcome.results, outcome.result_names, strict=True)):
        if str(position) in outcome.saved:
            _write(outcome.saved[str(position)], places[position])
        elif not places or places[position]:
            _print_result(result, position, name)


def _print_verdicts(outcome: Outcome) -> None:
    for position, comparison in enumerate(outcome.comparisons):
        print(f"iree[{position}]: {comparison.theirs.text}\n{comparison.message}")
    if any(verdict.result is not None for verdict in outcome.expectations) and outcome.status == "ok":
        print("[SUCCESS] all function outputs matched their expected values.")
    for verdict in outcome.expectations:
        if not verdict.passed and verdict.span is None:
            print(f"[FAILED] {verdict.message}")


def _print_result(result: Shown, position: int, name: str) -> None:
    if not name.startswith("result"):
        sys.stdout.flush()
        print(f"halflow: result[{position}] is {name}", file=sys.stderr)
    heading = "" if result.is_scalar else "hal.buffer_view\n"
    print(f"result[{position}]: {heading}{result.text}")


def _write(content: bytes, where: str) -> None:
    sys.stdout.flush()
    try:
        (write_atomically if where[0] == "@" else append)(Path(where[1:]), content)
    except OSError as error:
        raise InputError(f"cannot write {where[1:]}: {error.strerror}") from None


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
