"""Which function or export a command means, and the request that runs it."""

from __future__ import annotations

from weakref import WeakKeyDictionary

from msgspec import structs

from halflow_compiler.model.executables import export_of
from halflow_compiler.model.functions import is_private
from halflow_lsp.documents.open_file import OpenFile
from halflow_lsp.runs.grids import full_id
from halflow_lsp.runs.protocol import RunArguments
from halflow_lsp.server.core import RequestError
from halflow_parser.incremental.source import SourceFile
from halflow_parser.ir.tree import Op
from halflow_runner.discovery.listing import Case, Runnable, list_runnables
from halflow_runner.discovery.runnables import answers_to
from halflow_runner.protocol.requests import Call, FunctionCall, KernelCall, RunRequest, Workgroup

_listings: WeakKeyDictionary[OpenFile, tuple[SourceFile, list[Runnable]]] = WeakKeyDictionary()


def runnables_of(file: OpenFile) -> list[Runnable]:
    """Remembered until `forget_runnables`, or until the file is parsed afresh."""
    source, found = _listings.get(file, (None, []))
    if source is not file.analysis.file:
        found = [] if file.is_large_log else list_runnables(file.analysis.file).runnables
        _listings[file] = file.analysis.file, found
    return found


def forget_runnables(file: OpenFile) -> None:
    _listings.pop(file, None)


def ops_of(runnable: Runnable) -> list[Op]:
    """Its own op and, for an export, the function that it names."""
    export = export_of(runnable.op) if runnable.kind == "export" else None
    return [runnable.op, export.function] if export and export.function else [runnable.op]


def arguments_for(file: OpenFile, runnable: Runnable, case: int = 0) -> RunArguments:
    line = file.lines.line_of(runnable.op.start)
    if runnable.kind == "function":
        return RunArguments(file.uri, function=runnable.name, line=line, case=case)
    return RunArguments(file.uri, export=runnable.name, line=line, case=case)


def find_runnable(file: OpenFile, arguments: RunArguments) -> Runnable | None:
    """None leaves it to the runner, which can run a private function and knows what to suggest for a wrong name."""
    name = arguments.export or arguments.function
    found = [
        runnable
        for runnable in runnables_of(file)
        if (runnable.kind == "function") == (arguments.export is None)
        and (answers_to(runnable.op, name) if name else not is_private(runnable.op))
    ]
    if len(found) > 1 and (arguments.line is None or not name):
        return found[0] if name and len({runnable.name for runnable in found}) == 1 else None
    line = arguments.line or 0
    return min(found, key=lambda runnable: abs(file.lines.line_of(runnable.op.start) - line), default=None)


def request_for(file: OpenFile, runnable: Runnable | None, arguments: RunArguments) -> RunRequest:
    if runnable is None:
        call = KernelCall(arguments.export) if arguments.export else FunctionCall(arguments.function)
        offset = None if arguments.line is None else file.lines.line_start(arguments.line)
        call = _with_arguments(call, arguments)
        request = RunRequest(text=file.text, call=call, path=file.path, offset=offset, settings=file.settings)
    else:
        request = runnable.request(_case_for(runnable, arguments), file.path, file.settings)
    wanted = set(arguments.values)
    ops = runnable.op.walk() if runnable and wanted else ()
    return structs.replace(
        request,
        trace=arguments.emit is None,
        materialize=tuple(value.location.span.start for op in ops for value in op.results if value.name in wanted),
        workgroup=_workgroup(arguments),
        compare_iree=arguments.compare_iree,
        emit=arguments.emit,
    )


def _workgroup(arguments: RunArguments) -> Workgroup | None:
    if not arguments.workgroup and not arguments.thread:
        return None
    return Workgroup(full_id(arguments.workgroup), thread=full_id(arguments.thread) if arguments.thread else None)


def _case_for(runnable: Runnable, arguments: RunArguments) -> Case:
    """A comment's expectations hold only for that comment's inputs."""
    if arguments.case >= len(runnable.cases):
        raise RequestError(f"@{runnable.name} has no run comment number {arguments.case + 1}.")
    chosen = runnable.cases[arguments.case]
    call = _with_arguments(chosen.call, arguments)
    case = next((case for case in (chosen, *runnable.cases) if case.call == call), None)
    if case and case.problem:
        raise RequestError(f"The run comment of @{runnable.name} is wrong: {case.problem}")
    return case or Case(call, runnable.name, plugins=chosen.plugins)


def _with_arguments(call: Call, arguments: RunArguments) -> Call:
    flags = arguments.workload, arguments.workgroup_count, arguments.constants, arguments.bindings
    has_flags = any(flag is not None for flag in flags)
    if isinstance(call, FunctionCall):
        if has_flags or arguments.export:
            raise RequestError("workload, workgroupCount, constants and bindings are for an export, not a function.")
        return call if arguments.inputs is None else structs.replace(call, inputs=arguments.inputs)
    if arguments.inputs or arguments.function:
        raise RequestError("An export takes constants and bindings, and neither inputs nor a function.")
    if not has_flags:
        return call
    workload, constants = map(str, arguments.workload or ()), map(str, arguments.constants or ())
    count = ",".join(map(str, arguments.workgroup_count)) if arguments.workgroup_count else None
    try:
        return KernelCall.from_flags(call.name, workload, count, constants, arguments.bindings or ())
    except ValueError as error:
        raise RequestError(str(error)) from None
