"""Running code from the editor, through standard LSP.

protocol       the commands' arguments and answers, which are public
targets        which function a command means, and the request that runs it
catalog        what a file can run, for an editor's own interface
engine         starts, cancels and repeats runs
progress       reports on a long run
grids          workgroups by id and by number
notes          what an outcome says about each place in the text
records        keeps those places through edits, and shows them as hints and diagnostics
offers         code lenses and code actions
answers        an outcome for the client
elements       the elements of its values
freshness      notices when it no longer holds
logs           compares, runs and bisects the dumps of a log
earlier_dumps  finds what a dump is compared with
tests          lists and runs the tests of a file
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

import msgspec
from lsprotocol import types

from halflow_lsp.documents.open_file import OpenFile
from halflow_lsp.runs import offers, protocol, tests
from halflow_lsp.runs.catalog import describe_runs
from halflow_lsp.runs.engine import Engine
from halflow_lsp.runs.logs import Logs
from halflow_lsp.runs.protocol import DumpArguments, FileArguments, RunArguments, TestArguments, ValueArguments
from halflow_lsp.server.core import Server, read_arguments

T = TypeVar("T")


def register(server: Server) -> None:
    engine = Engine(server)
    logs = Logs(server, engine)
    _add_commands(server, engine, logs)

    async def code_lenses(file: OpenFile, _params: types.CodeLensParams) -> list[types.CodeLens]:
        runs = engine.runs_of(file)
        return await file.read(lambda: [*offers.lenses(file, runs), *logs.lenses(file)])

    server.answer(types.TEXT_DOCUMENT_CODE_LENS, code_lenses)
    hooks = server.hooks
    hooks.source_actions.append(lambda file, span: offers.actions(file, engine.runs_of(file), span))
    hooks.inlay_hints.append(
        lambda file, span: engine.runs_of(file).hints(file, span, server.editor_settings.inline_values)
    )
    hooks.diagnostics.append(lambda file: engine.runs_of(file).diagnostics(file))
    hooks.source_actions.append(logs.actions)
    hooks.inlay_hints.append(logs.hints)
    hooks.diagnostics.append(logs.diagnostics)
    hooks.edited.append(logs.forget)
    hooks.closed.append(logs.forget)
    hooks.opened.append(engine.warm_up)
    hooks.edited.append(engine.note_edits)
    hooks.saved.append(engine.note_save)
    hooks.closed.append(engine.forget)
    hooks.exiting.append(engine.close)


def _add_commands(server: Server, engine: Engine, logs: Logs) -> None:
    def add(name: str, kind: type[T], handler: Callable[[T], Awaitable[object]]) -> None:
        async def command(sent: Any) -> object:
            return msgspec.to_builtins(await handler(read_arguments(sent, kind)))

        server.add_command(name, command)

    async def run_dispatch(arguments: RunArguments) -> object:
        return await engine.run(await server.file(arguments.uri), arguments)

    async def cancel_run(arguments: FileArguments) -> None:
        engine.runs_of(await server.file(arguments.uri)).cancel()

    async def list_runs(arguments: FileArguments) -> object:
        file = await server.file(arguments.uri)
        return await file.read(lambda: describe_runs(file))

    add(protocol.RUN, RunArguments, run_dispatch)
    add(protocol.CANCEL, FileArguments, cancel_run)
    add(protocol.LIST, FileArguments, list_runs)
    add(protocol.READ, ValueArguments, engine.read_value)
    add(protocol.LIST_TESTS, FileArguments, lambda arguments: tests.describe_tests(server, arguments.uri))
    add(protocol.RUN_TEST, TestArguments, lambda arguments: tests.run_test(server, engine, arguments))
    add(protocol.BISECT, DumpArguments, logs.bisect)
    add(protocol.DIFF_DUMP, DumpArguments, logs.diff)
