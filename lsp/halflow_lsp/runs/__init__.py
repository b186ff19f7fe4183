"""Running code from the editor, through standard LSP.

protocol  the commands' arguments and answers, which are public
targets   which function a command means, and the request that runs it
catalog   what a file can run, for an editor's own interface
engine    starts, cancels and repeats runs
progress  reports on a long run
grids     workgroups by id and by number
notes     what an outcome says about each place in the text
records   keeps those places through edits, and shows them as hints and diagnostics
offers    code lenses and code actions
answers   an outcome for the client, and the elements of its values
"""

from __future__ import annotations

from typing import Any

import msgspec
from lsprotocol import types

from halflow_lsp.documents.open_file import OpenFile
from halflow_lsp.runs import offers, protocol
from halflow_lsp.runs.catalog import describe_runs
from halflow_lsp.runs.engine import Engine
from halflow_lsp.runs.protocol import FileArguments, RunArguments, ValueArguments, read_arguments
from halflow_lsp.server.core import Server


def register(server: Server) -> None:
    engine = Engine(server)
    _add_commands(server, engine)

    async def code_lenses(file: OpenFile, _params: types.CodeLensParams) -> list[types.CodeLens]:
        runs = engine.runs_of(file)
        return await file.read(lambda: list(offers.lenses(file, runs)))

    server.answer(types.TEXT_DOCUMENT_CODE_LENS, code_lenses)
    hooks = server.hooks
    hooks.source_actions.append(lambda file, span: offers.actions(file, engine.runs_of(file), span))
    hooks.inlay_hints.append(
        lambda file, span: engine.runs_of(file).hints(file, span, server.editor_settings.inline_values)
    )
    hooks.diagnostics.append(lambda file: engine.runs_of(file).diagnostics(file))
    hooks.opened.append(engine.warm_up)
    hooks.edited.append(engine.note_edits)
    hooks.saved.append(engine.note_save)
    hooks.closed.append(engine.forget)
    hooks.exiting.append(engine.close)


def _add_commands(server: Server, engine: Engine) -> None:
    async def run_dispatch(sent: Any) -> object:
        arguments = read_arguments(sent, RunArguments)
        return msgspec.to_builtins(await engine.run(await server.file(arguments.uri), arguments))

    async def cancel_run(sent: Any) -> None:
        engine.runs_of(await server.file(read_arguments(sent, FileArguments).uri)).cancel()

    async def list_runs(sent: Any) -> object:
        file = await server.file(read_arguments(sent, FileArguments).uri)
        return msgspec.to_builtins(await file.read(lambda: describe_runs(file)))

    async def read_value(sent: Any) -> object:
        return msgspec.to_builtins(await engine.read_value(read_arguments(sent, ValueArguments)))

    server.add_command(protocol.RUN, run_dispatch)
    server.add_command(protocol.CANCEL, cancel_run)
    server.add_command(protocol.LIST, list_runs)
    server.add_command(protocol.READ, read_value)
