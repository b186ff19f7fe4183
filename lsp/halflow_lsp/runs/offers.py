"""The code lenses that start runs, and the same as code actions for editors that show no lenses."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator

from lsprotocol import types

from halflow_compiler.iree_tools import has_iree
from halflow_compiler.model.dispatches import dispatch_of
from halflow_lsp.documents.open_file import OpenFile
from halflow_lsp.runs.grids import Xyz, full_id, id_at, number_of, spell_grid
from halflow_lsp.runs.notes import shorten
from halflow_lsp.runs.protocol import CANCEL, RunArguments
from halflow_lsp.runs.records import FileRuns, RanKernel, Record, compute_command
from halflow_lsp.runs.targets import arguments_for, ops_of, runnables_of
from halflow_parser.ir.tree import Op, Span
from halflow_runner.discovery.listing import Case, Runnable
from halflow_runner.protocol.requests import FunctionCall

# Editors list `source` actions on request, and light no bulb for them.
ACTION_KIND = "source.halflow"
_INPUTS_WIDTH = 60
_MOST_CASES = 4
_has_iree = functools.cache(has_iree)


def lenses(file: OpenFile, runs: FileRuns) -> Iterator[types.CodeLens]:
    if not file.settings.is_trusted:
        return
    last_runs = {record.place(record.subject): record for record in runs.records}
    for runnable in file.while_current(runnables_of(file)):
        span = runnable.op.location.span
        commands = list(_run_commands(file, runnable, "▶ Run", _MOST_CASES))
        if runs.active and runs.active.progress.is_shown and runs.active.subject == span:
            commands.insert(0, cancel_command(file))
        elif (record := last_runs.get(span)) and not record.why_stale:
            commands.append(record.again(file).command(plain_title(record.verdict)))
        yield from (types.CodeLens(file.range(span), command) for command in commands)
    for record, kernel, span in _kernels(runs):
        yield from (types.CodeLens(file.range(span), command) for command in _workgroup_commands(file, record, kernel))


def actions(file: OpenFile, runs: FileRuns, span: Span) -> Iterator[types.CodeAction]:
    if file.settings.is_trusted:
        for command in _commands_at(file, runs, span.start):
            yield types.CodeAction(command.title, ACTION_KIND, command=command)


def _commands_at(file: OpenFile, runs: FileRuns, offset: int) -> Iterator[types.Command]:
    if runs.active:
        yield cancel_command(file)
    line = file.lines.line_of(offset)
    for record in runs.records:
        for note in record.notes:
            if note.fused_value and (span := record.place(note.span)) and file.lines.line_of(span.start) == line:
                yield compute_command(file, record, note.fused_value)
    indentation = len(text := file.lines.line_text(line)) - len(text.lstrip())
    op = file.analysis.file.op_at(max(offset, file.lines.line_start(line) + indentation))
    if op is None:
        return
    around = {op, *op.ancestors()}
    for runnable in runnables_of(file):
        if not around.isdisjoint(ops_of(runnable)):
            yield from _run_commands(file, runnable, f"Run @{runnable.op.symbol}", len(runnable.cases))
            yield from _code_commands(file, _dispatched(file, op) or runnable)
    names = {holder.location.span for holder in around}
    for record, kernel, span in _kernels(runs):
        if span in names:
            yield from _workgroup_commands(file, record, kernel)


def _run_commands(file: OpenFile, runnable: Runnable, verb: str, most: int) -> Iterator[types.Command]:
    for number, case in enumerate(runnable.cases[:most]):
        yield arguments_for(file, runnable, number).command(plain_title(f"{verb}{_spell_inputs(case)}"))
    if runnable.kind == "function" and _has_iree():
        yield arguments_for(file, runnable).command("Compare with IREE", compare_iree=True)


def _spell_inputs(case: Case) -> str:
    if isinstance(case.call, FunctionCall):
        given = [str(value) for value in case.call.inputs]
    else:
        given = [str(value) for value in (*case.call.constants, *case.call.bindings)]
    if not given:
        return ""
    width = max(_INPUTS_WIDTH // len(given), 16)
    spelled = ", ".join([*(shorten(value, width) for value in given[:3]), *(["…"] if given[3:] else [])])
    return f" with {spelled}" if case.span else f" with generated {spelled}"


def _code_commands(file: OpenFile, runnable: Runnable) -> Iterator[types.Command]:
    arguments = arguments_for(file, runnable)
    yield arguments.command(f"Show the LLVM IR of @{runnable.op.symbol}", emit="llvm")
    yield arguments.command(f"Show the assembly of @{runnable.op.symbol}", emit="asm")


def _dispatched(file: OpenFile, op: Op) -> Runnable | None:
    exports = [export.op for export in dispatch.exports] if (dispatch := dispatch_of(op)) else []
    return next((runnable for runnable in runnables_of(file) if runnable.op in exports), None)


def _kernels(runs: FileRuns) -> Iterator[tuple[Record, RanKernel, Span]]:
    """Those of the newest run, each once."""
    for record in runs.records[:1]:
        for kernel in {kernel.span: kernel for kernel in record.kernels}.values():
            if span := record.place(kernel.span):
                yield record, kernel, span


def _workgroup_commands(file: OpenFile, record: Record, kernel: RanKernel) -> Iterator[types.Command]:
    arguments = record.again(file)
    yield from _stepping(arguments, "workgroup", arguments.workgroup, kernel.grid)
    if kernel.threads and (arguments.workgroup or arguments.thread):
        yield from _stepping(arguments, "thread", full_id(arguments.thread), kernel.threads)


def _stepping(arguments: RunArguments, unit: str, chosen: tuple[int, ...] | None, grid: Xyz) -> Iterator[types.Command]:
    """`unit` is the argument that chooses one of the grid."""

    def show(title: str, number: int) -> types.Command:
        id_ = id_at(number, grid)
        return arguments.command(title.format(unit, f"{id_} of {spell_grid(grid)}"), **{unit: id_})

    if (last := math.prod(grid) - 1) < 0:
        return
    picked = number_of(full_id(chosen), grid) if chosen else None
    current = picked or 0
    yield show("Show values in {} {}" if picked is None else "Showing {} {}", current)
    if current > 0:
        yield show("Previous {}", current - 1)
    if picked is not None and current + 1 < last:
        yield show("Next {}", current + 1)
    if current < last:
        yield show("Last {}", last)


def cancel_command(file: OpenFile) -> types.Command:
    return types.Command("■ Cancel the run", CANCEL, arguments=[{"uri": file.uri}])


def plain_title(title: str) -> str:
    """VS Code draws `$(name)` as an icon."""
    return title.replace("$(", "$ (")
