"""Lists what a file can run, each with the inputs and expectations that its comments give."""

from __future__ import annotations

import bisect
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from msgspec import Struct, field, structs

from halflow_compiler.backend.native import LoweringError
from halflow_compiler.checks.wording import nearest_name
from halflow_compiler.model.benchmarks import is_benchmark
from halflow_compiler.model.functions import is_private
from halflow_compiler.settings import Settings
from halflow_parser.incremental.source import SourceFile
from halflow_parser.ir.tree import Op, Span
from halflow_runner.discovery import runnables
from halflow_runner.discovery.comments import KNOWN_FLAGS, CheckLine, Command, Flag, read_check_lines, read_commands
from halflow_runner.discovery.runnables import Kind, Parameter
from halflow_runner.protocol.requests import TOLERANCE_FLAGS, Call, Expected, FunctionCall, KernelCall, RunRequest

_BLANK_OR_COMMENTS = re.compile(r"(?:\s|//[^\r\n]*+)*+")
_UNEXPANDED = re.compile(r"[$%]")


class Case(Struct, frozen=True):
    """One way to run something."""

    call: Call
    name: str  # as `halflow test` prints it: `f`, then `f#2`
    span: Span | None = None  # of its flags in a comment; None when its inputs are generated
    expected: tuple[Expected, ...] = ()
    plugins: tuple[str, ...] = ()
    is_test: bool = False  # it has expectations, or the function has `check.*` ops
    problem: str | None = None  # why the comment cannot be run
    tolerances: dict[str, str] = {}
    parameters: tuple[str, ...] = ()

    def applied_to(self, request: RunRequest) -> RunRequest:
        """What the request itself gives comes first."""
        return structs.replace(
            request,
            call=self.call,
            expected=request.expected or self.expected,
            tolerances=self.tolerances | request.tolerances,
            plugins=request.plugins or self.plugins,
            parameters=request.parameters or self.parameters,
        )


class Runnable(Struct):
    kind: Kind
    op: Op
    name: str  # `f`, or `executable::variant::export`
    parameters: tuple[Parameter, ...] = ()  # of a host function
    cases: list[Case] = field(default_factory=list)  # never empty; the first is what Run uses
    is_callable: bool = True  # false when no input can be given for some argument

    def request(self, case: Case, path: Path | None, settings: Settings) -> RunRequest:
        text, offset = self.op.document.text, self.op.start
        return case.applied_to(RunRequest(text=text, call=case.call, path=path, offset=offset, settings=settings))


class Listing(Struct):
    runnables: list[Runnable]
    orphans: list[Case]  # run comments that name nothing in the file


class _Place(Struct, frozen=True):
    """A case, and the text from its run comment to the end of that block of comments."""

    owner: Runnable
    position: int
    start: int = 0
    end: int = 0


def list_runnables(file: SourceFile, *, with_broken: bool = False) -> Listing:
    ops = (each for document in file.documents for each in runnables.find_runnables(document, with_broken=with_broken))
    found = [_runnable(kind, op) for kind, op in ops]
    index = _Index(found, file.documents)
    orphans: list[Case] = []
    places: list[_Place] = []
    for command in read_commands(file.lines):
        if owner := _owner_of(command, index):
            places.append(_Place(owner, _add_case(owner, _read_case(command, owner)), command.span.start, command.end))
        elif command.subject and not _UNEXPANDED.match(command.subject.value):
            orphans.append(_orphan(command, command.subject))
    for runnable in found:
        if not runnable.cases and (case := _generated_case(runnable)):
            runnable.cases.append(case)
    _attach_check_lines(read_check_lines(file.lines), places, index)
    return Listing([runnable for runnable in found if runnable.cases], orphans)


def _runnable(kind: Kind, op: Op) -> Runnable:
    runnable = Runnable(kind, op, runnables.qualified_name(op))
    try:
        runnable.parameters = runnables.parameters_of(op) if kind == "function" and not runnables.is_broken(op) else ()
    except LoweringError:
        runnable.is_callable = False
    return runnable


class _Index:
    def __init__(self, found: list[Runnable], documents: Sequence[Op]) -> None:
        self._found = found
        self._starts = [runnable.op.start for runnable in found]
        self._documents = documents
        self._by_symbol: dict[tuple[Op | None, str | None], list[Runnable]] = {}
        for runnable in found:
            for document in (runnable.op.document, None):
                self._by_symbol.setdefault((document, runnable.op.symbol), []).append(runnable)
        public = [each for each in found if each.kind == "function" and not is_private(each.op)]
        self.only_function = public[0] if len(public) == 1 else None

    def named(self, name: str, offset: int, is_function: bool) -> Runnable | None:
        """Of several with the name, the one in the document of the offset."""
        own = self._documents[max(bisect.bisect(self._documents, offset, key=lambda each: each.start) - 1, 0)]
        symbol = name.rpartition("::")[2].removeprefix("@")
        candidates = (each for document in (own, None) for each in self._by_symbol.get((document, symbol), ()))
        of_kind = (each for each in candidates if (each.kind == "function") == is_function)
        return next((each for each in of_kind if runnables.answers_to(each.op, name)), None)

    def beside(self, offset: int) -> Runnable | None:
        """The one that a comment stands in, or directly above."""
        following = bisect.bisect(self._starts, offset)
        if following and _contains(self._found[following - 1].op, offset):
            return self._found[following - 1]
        if following < len(self._found):
            runnable = self._found[following]
            if _BLANK_OR_COMMENTS.fullmatch(runnable.op.document.text, offset, self._starts[following]):
                return runnable
        return None


def _contains(op: Op, offset: int) -> bool:
    return 0 <= offset - op.start <= op.length


def _owner_of(command: Command, index: _Index) -> Runnable | None:
    if (subject := command.subject) is None:
        return index.beside(command.end) or index.only_function
    return index.named(subject.value, subject.span.start, subject.name == "function")


def _orphan(command: Command, subject: Flag) -> Case:
    problem = f"the file has no {subject.name} @{subject.value}"
    is_test = any(flag.name.startswith("expect") for flag in command.flags)
    return Case(FunctionCall(subject.value), subject.value, command.span, is_test=is_test, problem=problem)


def _read_case(command: Command, owner: Runnable) -> Case:
    expected = tuple(Expected(flag.value, flag.span) for flag in command.flags if flag.name == "expected_output")
    problem = next((_why_unknown(flag) for flag in command.flags if flag.name not in KNOWN_FLAGS), None)
    case = Case(
        FunctionCall(owner.name, command.values("input")),
        owner.name,
        command.span,
        expected,
        plugins=tuple(plugin for plugin in command.values("executable_plugin") if not _UNEXPANDED.search(plugin)),
        is_test=bool(expected or problem) or (owner.kind == "function" and runnables.has_check_ops(owner.op)),
        problem=problem,
        tolerances={flag.name: flag.value for flag in command.flags if flag.name in TOLERANCE_FLAGS},
        parameters=command.values("parameters"),
    )
    if owner.kind == "function":
        return case
    try:
        call = KernelCall.from_flags(
            owner.name,
            command.values("workload"),
            next(iter(command.values("workgroup_count")), None),
            command.values("constant"),
            command.values("binding"),
        )
    except ValueError as error:
        return structs.replace(case, call=KernelCall(owner.name), problem=str(error))
    return structs.replace(case, call=call)


def _why_unknown(flag: Flag) -> str:
    if flag.name == "flagfile":
        return "--flagfile is read only on the command line; write its flags in the comment"
    close = nearest_name(flag.name, KNOWN_FLAGS)
    return f"there is no flag --{flag.name}" + (f"; did you mean --{close}?" if close else "")


def _add_case(owner: Runnable, case: Case) -> int:
    """Gives its position. A comment that repeats a call adds only its expectations."""
    for position, earlier in enumerate(owner.cases):
        is_same = (earlier.call, earlier.parameters) == (case.call, case.parameters)
        if is_same and not (earlier.expected and case.expected) and not case.problem:
            owner.cases[position] = structs.replace(
                earlier,
                expected=earlier.expected or case.expected,
                tolerances=earlier.tolerances if earlier.expected else case.tolerances,
                plugins=earlier.plugins or case.plugins,
                is_test=earlier.is_test or case.is_test,
            )
            return position
    owner.cases.append(structs.replace(case, name=f"{case.name}#{len(owner.cases) + 1}") if owner.cases else case)
    return len(owner.cases) - 1


def _generated_case(runnable: Runnable) -> Case | None:
    if runnable.kind == "export":
        return Case(KernelCall(runnable.name), runnable.name)
    if is_private(runnable.op) or not runnable.is_callable:
        return None
    if runnable.kind == "bare":
        return Case(KernelCall(runnable.name), runnable.name)
    inputs = ("1",) if is_benchmark(runnable.op) else runnables.generate_inputs(runnable.parameters)
    is_test = not inputs and runnables.has_check_ops(runnable.op)
    return Case(FunctionCall(runnable.name, inputs), runnable.name, is_test=is_test)


def _attach_check_lines(lines: Iterable[CheckLine], places: list[_Place], index: _Index) -> None:
    """A value belongs to the run comment directly above it, else to the last `EXEC @f`, else to what it is beside."""
    labelled: _Place | None = None
    label_counts: Counter[Op] = Counter()
    for line in lines:
        offset = line.span.start
        if line.label is not None:
            labelled = None
            if (owner := index.named(line.label, offset, is_function=True)) and owner.cases:
                labelled = _Place(owner, min(label_counts[owner.op], len(owner.cases) - 1), offset)
                label_counts[owner.op] += 1
        elif line.value is not None and "{{" not in line.value:
            last = bisect.bisect(places, offset, key=lambda place: place.start)
            above = places[last - 1] if last else None
            is_direct = above and offset <= above.end and (labelled is None or labelled.start < above.start)
            beside = (owner := index.beside(line.span.end)) and owner.cases and _Place(owner, 0)
            if place := above if is_direct else labelled or beside or above:
                _expect(place, Expected(line.value, line.span, is_check_line=True))


def _expect(place: _Place, expected: Expected) -> None:
    case = place.owner.cases[place.position]
    if case.span is not None or not place.owner.parameters:  # else it says nothing about our generated inputs
        place.owner.cases[place.position] = structs.replace(case, expected=(*case.expected, expected), is_test=True)
