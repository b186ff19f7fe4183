"""What can be done with the dumps of a log: compare two, run one, and find the pass that changed the results."""

from __future__ import annotations

import asyncio
import difflib
import functools
import threading
from collections.abc import Iterator

from lsprotocol import types

from halflow_lsp.documents.dumps import dumps_of, header_of
from halflow_lsp.documents.open_file import OpenFile
from halflow_lsp.presentation import markdown
from halflow_lsp.runs.earlier_dumps import body_of, earlier_form, is_identifiable
from halflow_lsp.runs.engine import Engine
from halflow_lsp.runs.offers import ACTION_KIND, cancel_command
from halflow_lsp.runs.protocol import BISECT, DIFF_DUMP, BisectAnswer, DiffAnswer, DumpArguments, DumpVerdict
from halflow_lsp.server.core import RequestError, Server
from halflow_parser.ir.tree import Span
from halflow_runner.bisect.rows import Bisection, BisectRow
from halflow_runner.discovery.dumps import Dump
from halflow_runner.process.client import ProgressListener
from halflow_runner.protocol.failures import RunRefusal
from halflow_runner.protocol.requests import FunctionCall, RunRequest

_MARKS = {"same": "✓ same", "differs": "✗ differs", "fault": "✗ fault", "skipped": "skipped"}


class Logs:
    def __init__(self, server: Server, engine: Engine) -> None:
        self._server, self._engine = server, engine
        self._rows: dict[OpenFile, dict[int, BisectRow]] = {}  # by the line of the header, until the next edit

    def forget(self, file: OpenFile, *_: object) -> None:
        self._rows.pop(file, None)

    def lenses(self, file: OpenFile) -> Iterator[types.CodeLens]:
        for dump, commands in file.while_current(self._commands(file)):
            yield from (types.CodeLens(file.range(header_of(file, dump)), command) for command in commands)

    def actions(self, file: OpenFile, span: Span) -> Iterator[types.CodeAction]:
        here = (commands for dump, commands in self._commands(file) if dump.span.start <= span.start < dump.span.end)
        return (types.CodeAction(command.title, ACTION_KIND, command=command) for command in next(here, ()))

    def hints(self, file: OpenFile, span: Span) -> Iterator[types.InlayHint]:
        """Before the header, which may be longer than the window."""
        for row in self._rows.get(file, {}).values():
            if span.start <= file.lines.line_start(row.line - 1) <= span.end:
                place, tooltip = types.Position(row.line - 1, 0), markdown.content(markdown.escape(_spell_row(row)))
                yield types.InlayHint(place, _MARKS[row.status], tooltip=tooltip, padding_right=True)

    def diagnostics(self, file: OpenFile) -> Iterator[types.Diagnostic]:
        """On each dump that is bad though the last one of its kernel was not."""
        rows, bad = self._rows.get(file, {}), set[str]()
        for dump in dumps_of(file) if rows else ():
            if (row := rows.get(dump.line)) is None or row.status == "skipped":
                continue
            if row.status == "same":
                bad.discard(row.subject)
            elif row.subject not in bad:
                bad.add(row.subject)
                place, severity = file.range(header_of(file, dump)), types.DiagnosticSeverity.Error
                yield types.Diagnostic(place, _spell_row(row), severity, source="halflow")

    async def diff(self, arguments: DumpArguments) -> DiffAnswer:
        file = await self._server.file(arguments.uri)
        log, dumps, dump = file.text, dumps_of(file), _dump_at(file, arguments.line or 0)
        if (found := await asyncio.to_thread(earlier_form, log, dumps, dump)) is None:
            raise RequestError(f"No earlier dump shows {dump.subject}.")
        earlier, before = found
        title = f"{dump.subject}: {earlier.pass_name} (line {earlier.line}) to {dump.pass_name} (line {dump.line})"
        answer = DiffAnswer(title, before, body_of(log, dump))
        if not self._server.supports("experimental.halflowDiff"):
            texts = answer.before.splitlines(keepends=True), answer.after.splitlines(keepends=True)
            lines = await asyncio.to_thread(list, difflib.unified_diff(*texts, earlier.title, dump.title))
            self._server.show_text(answer.title, ".diff", "".join(lines))
        return answer

    async def bisect(self, arguments: DumpArguments) -> BisectAnswer:
        file = await self._server.file(arguments.uri)
        if not file.settings.is_trusted:
            raise RequestError("Nothing is run in a workspace that is not trusted.")
        only = None if arguments.line is None else _dump_at(file, arguments.line)
        request = RunRequest(text=file.text, call=FunctionCall(), path=file.path, settings=file.settings)
        title = f"Running the dump after {only.pass_name}" if only else "Finding the guilty pass"
        found, edits = await self._engine.execute(file, title, None, functools.partial(_bisect, request, only))
        if found is None or edits or file.is_closed:
            return BisectAnswer([], [])
        self._rows.setdefault(file, {}).update((row.line, row) for row in found.rows)
        self._server.republish(file)
        self._server.refresh_inlay_hints()
        conclusions = found.conclusions if only is None else [_spell_row(next(iter(found.rows), None))]
        self._server.tell(
            " ".join(conclusions), types.MessageType.Warning if found.first_bad else types.MessageType.Info
        )
        if found.first_bad and only is None:
            self._server.show_file(file.uri, found.first_bad.line - 1)
        return BisectAnswer([DumpVerdict(row.line - 1, row.status, row.message) for row in found.rows], conclusions)

    def _commands(self, file: OpenFile) -> Iterator[tuple[Dump, list[types.Command]]]:
        is_running = self._engine.runs_of(file).active is not None
        bisect = types.Command("Find the guilty pass", BISECT, arguments=[{"uri": file.uri}])
        latest: dict[str, Dump] = {}
        for dump in dumps_of(file):
            here, commands = [{"uri": file.uri, "line": dump.line - 1}], []
            if file.settings.is_trusted:
                commands += [
                    cancel_command(file) if is_running else bisect,
                    types.Command("Run this dump", BISECT, arguments=here),
                ]
            if latest and is_identifiable(dump):
                last = latest.get(dump.subject)
                is_same = last and body_of(file.text, last) == body_of(file.text, dump)
                commands.append(types.Command("No change" if is_same else "Show the change", DIFF_DUMP, arguments=here))
            latest[dump.subject] = dump
            yield dump, commands


def _bisect(
    request: RunRequest, only: Dump | None, on_progress: ProgressListener, cancel: threading.Event
) -> Bisection | None:
    from halflow_runner.bisect.passes import bisect_log  # numpy would slow the server's start

    try:
        return bisect_log(request, only_line=only.line if only else None, on_progress=on_progress, cancel=cancel)
    except RunRefusal as refusal:
        if cancel.is_set():
            return None
        raise RequestError(str(refusal)) from None


def _spell_row(row: BisectRow | None) -> str:
    if row is None:
        return "This dump holds nothing to run."
    return f"@{row.subject} after {row.pass_name}: {_MARKS[row.status]}" + (f": {row.message}" if row.message else "")


def _dump_at(file: OpenFile, line: int) -> Dump:
    dump = next((dump for dump in reversed(dumps_of(file)) if dump.line - 1 <= line), None)
    if dump is None:
        raise RequestError(f"Line {line + 1} is in no dump of `--mlir-print-ir-after-all`.")
    return dump
