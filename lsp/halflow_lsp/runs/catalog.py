"""What a file can run, for an editor's input form and list of tests."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Literal

from halflow_compiler.model.executables import Export, export_of
from halflow_compiler.model.interface import interface_of
from halflow_lsp.documents.open_file import OpenFile
from halflow_lsp.runs.protocol import Argument, RunInfo
from halflow_lsp.runs.targets import arguments_for, ops_of, runnables_of
from halflow_parser.ir.tree import Value
from halflow_runner.discovery.listing import Case, Runnable
from halflow_runner.discovery.runnables import Parameter
from halflow_runner.protocol.requests import FunctionCall, KernelCall

_MOST_SLOTS = 256  # a layout may declare any number


def describe_runs(file: OpenFile) -> list[RunInfo]:
    line_of = file.lines.line_of
    return [
        RunInfo(
            name=f"@{case.name}",
            request=arguments_for(file, runnable, number),
            lines=[(line_of(op.start), line_of(op.start + op.length)) for op in ops_of(runnable)],
            arguments=list(_arguments(runnable, case)),
            test=case.name if case.is_test else None,
        )
        for runnable in runnables_of(file)
        for number, case in enumerate(runnable.cases)
    ]


def _arguments(runnable: Runnable, case: Case) -> Iterator[Argument]:
    if isinstance(case.call, FunctionCall):
        yield from _fields("inputs", runnable.parameters, case.call.inputs)
    elif export := export_of(runnable.op):
        yield from _export_arguments(export, case.call)


def _export_arguments(export: Export, call: KernelCall) -> Iterator[Argument]:
    interface = interface_of(export)
    constants, bindings = interface.constant_count, interface.binding_count
    readers = [[read.meaning for read in interface.reads_of(slot)] for slot in range(min(constants, _MOST_SLOTS))]
    views = [[view.value for view in interface.subspans_of(slot)] for slot in range(min(bindings, _MOST_SLOTS))]
    yield from _fields("workload", export.workload or [], call.workload, "workload")
    yield from _fields("constants", [next(iter(values), None) for values in readers], call.constants, "constant")
    yield from _fields("bindings", [next(iter(values), None) for values in views], call.bindings, "binding")


def _fields(
    field: Literal["inputs", "workload", "constants", "bindings"],
    takers: Sequence[Parameter | Value | None],
    given: Sequence[object],
    slot_word: str | None = None,
) -> Iterator[Argument]:
    for slot, taker in enumerate(takers):
        name = taker.name if taker else "unused"
        name = f"{slot_word} {slot} ({name})" if slot_word else name
        yield Argument(field, name, str(taker.type) if taker else "", str(given[slot]) if slot < len(given) else "")
