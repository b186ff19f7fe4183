"""Finds what a request names, and the static errors that forbid running it."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec import structs

from halflow_compiler.analysis.file import Analysis
from halflow_compiler.checks.wording import nearest_name
from halflow_compiler.diagnostics import Diagnostic, Severity
from halflow_compiler.model.benchmarks import is_benchmark
from halflow_compiler.model.dispatches import dispatch_of
from halflow_compiler.model.executables import MODULE, export_of
from halflow_compiler.model.functions import callee_of, calls_in, is_private, reachable_functions
from halflow_compiler.model.variants import choices_of
from halflow_parser.incremental.source import SourceFile
from halflow_parser.ir.symbols import nearest_table
from halflow_parser.ir.tree import ALIAS, Op
from halflow_runner.discovery import runnables
from halflow_runner.discovery.listing import list_runnables
from halflow_runner.discovery.runnables import Kind
from halflow_runner.protocol.failures import RunRefusal
from halflow_runner.protocol.requests import FunctionCall, KernelCall, RunRequest

_MOST_NAMES = 6
_GLOBAL_STATE = ("util.global", "util.initializer")
# IREE would refuse or regret these, but they change nothing here.
_HARMLESS = (
    "compile/",
    "legacy/",
    "target/",
    "ordinal/duplicate-export",
    "ordinal/export-out-of-range",
    "abi/object-needs-library",
    "abi/object-not-loadable",
    "abi/offset-lost",
)
# With these warnings a run gives the intended numbers, and IREE may not.
_HIDDEN_BY_A_RUN = (
    "abi/offset-lost",
    "abi/stack-frame",
    "abi/narrow-argument",
    "abi/object-instructions",
    "abi/prototype",
)
# The guards stop these before they do damage, and say more.
_GUARDED = ("layout/write-to-read-only",)


class NotFoundError(RunRefusal):
    pass


def find_target(file: SourceFile, request: RunRequest) -> Op:
    call, offset = request.call, request.offset
    documents = [each for each in file.documents if offset is None or 0 <= offset - each.start <= each.length]
    found = [each for document in documents for each in runnables.find_runnables(document)]
    is_function = isinstance(call, FunctionCall)
    candidates = [op for kind, op in found if (kind == "function") == is_function]
    if call.name is not None:
        matches = [op for op in candidates if runnables.answers_to(op, call.name)]
        if not matches:
            raise NotFoundError(_describe_missing(call.name, is_function, found))
        return min(matches, key=lambda op: (op.start != offset, not _runs_here(op)))
    twins = {f"{op.symbol}$async" for op in candidates}  # which torch's front end leaves beside each function
    public = [op for op in candidates if not is_private(op) and op.symbol not in twins]
    chosen = public if len(public) == 1 else [op for op in public if op.symbol == "main"]
    if not chosen:
        raise NotFoundError(_describe_choice(found))
    return chosen[0]


def with_defaults(file: SourceFile, request: RunRequest) -> RunRequest:
    """Takes the inputs from a run comment, and the name too if none is given. An export needs no comment."""
    name, is_export = request.call.name, isinstance(request.call, KernelCall)
    listed = [
        runnable
        for runnable in list_runnables(file).runnables
        if name is None or (runnables.answers_to(runnable.op, name) and (runnable.kind != "function") == is_export)
    ]
    commented = [runnable for runnable in listed if runnable.cases[0].span is not None]
    if commented:
        case = commented[0].cases[0]
        if case.problem:
            raise RunRefusal(case.problem)
        directory = request.directory if request.expected else None
        return structs.replace(case.applied_to(request), offset=commented[0].op.start, directory=directory)
    if benchmark := next((each for each in listed if is_benchmark(each.op)), None):
        return structs.replace(request, call=FunctionCall(benchmark.name, ("1",)), offset=benchmark.op.start)
    if name is not None or not listed or any(each.kind == "function" for each in listed):
        return request
    if len({each.op.symbol for each in listed}) > 1:
        raise RunRefusal(_describe_choice([(each.kind, each.op) for each in listed]))
    return structs.replace(request, call=KernelCall(listed[0].op.symbol or ""))


def _runs_here(op: Op) -> bool:
    export = export_of(op)
    target = export.variant.target if export and export.variant else None
    return target is None or target.loads_on_x86_64


def _describe_missing(name: str, is_function: bool, found: list[tuple[Kind, Op]]) -> str:
    name = name.removeprefix("@")
    noun = "function" if is_function else "export"
    if any(runnables.answers_to(op, name) for _, op in found):
        actual, flag = ("a kernel", "export") if is_function else ("a host function", "function")
        return f"@{name} is {actual}: run it with --{flag}={name}"
    names = [op.symbol or "" for kind, op in found if (kind == "function") == is_function]
    if close := nearest_name(name.rpartition("::")[2], names):
        return f"there is no {noun} @{name}; did you mean @{close}?"
    return f"there is no {noun} @{name}; {_describe_choice(found)}"


def _describe_choice(found: list[tuple[Kind, Op]]) -> str:
    ordered = sorted(found, key=lambda each: each[0] != "function")
    flags = [f"--{'function' if kind == 'function' else 'export'}={op.symbol}" for kind, op in ordered]
    flags = list(dict.fromkeys(flag for flag, (_, op) in zip(flags, ordered, strict=True) if not is_private(op)))
    if not flags:
        return "the file has no public function or export to run"
    more = f", or one of {len(flags) - _MOST_NAMES} more" if len(flags) > _MOST_NAMES else ""
    return f"name what to run: {', '.join(flags[:_MOST_NAMES])}{more}"


def static_errors(analysis: Analysis, target: Op, *, guards: bool) -> tuple[list[Diagnostic], list[Diagnostic]]:
    """The errors in what the target reaches: those that stop the run, and those that do not."""
    reached = set(_reached_ops(target))
    holders = {holder for op in reached for holder in op.ancestors() if holder.parent and holder.name != MODULE}
    units = {_unit_of(op) for op in reached}
    found = [
        diagnostic
        for diagnostic in analysis.diagnostics_of(units)
        if _concerns(diagnostic.location.op, reached, holders)
    ]
    errors = [each for each in found if each.severity is Severity.ERROR]
    hidden = [each for each in found if each.severity is Severity.WARNING and each.code in _HIDDEN_BY_A_RUN]
    harmless = _HARMLESS + (_GUARDED if guards else ())
    return (
        [error for error in errors if not error.code.startswith(harmless)],
        [*(error for error in errors if error.code.startswith(harmless)), *hidden],
    )


def _concerns(op: Op, reached: set[Op], holders: set[Op]) -> bool:
    return op.name == ALIAS or op in holders or not reached.isdisjoint((op, *op.ancestors()))


def _unit_of(op: Op) -> Op:
    """The outermost op around it that is not a module."""
    return next(each for each in reversed([op, *op.ancestors()]) if each.parent is not None and each.name != MODULE)


def _reached_ops(target: Op) -> Iterator[Op]:
    """The functions, declarations, exports and globals that a run of the target may use."""
    is_host = export_of(target) is None
    pending = [target, *(op for op in nearest_table(target).children if is_host and op.name in _GLOBAL_STATE)]
    seen = set(pending)
    for root in pending:
        export = export_of(root)
        following = [export.function] if export and export.function else []
        for function in reachable_functions(root):
            yield function
            yield from filter(None, map(callee_of, calls_in(function)))
            dispatches = (each for op in function.walk() if (each := dispatch_of(op)) and each.exports)
            following += [choice.kernel.op for dispatch in dispatches for choice in choices_of(dispatch)]
        pending += [op for op in dict.fromkeys(following) if op not in seen]
        seen.update(following)
