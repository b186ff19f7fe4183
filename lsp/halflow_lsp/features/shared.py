"""The requests whose answers are put together from hooks."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from typing import Annotated, Any

from lsprotocol import converters, types
from msgspec import Meta, Struct

from halflow_lsp.documents.open_file import OpenFile, OutdatedError, path_of
from halflow_lsp.server.core import Server, read_arguments

_HOVER_PATIENCE = 0.025  # seconds
_APPLY_EDIT = "halflow.applyEdit"
OPEN_FILE = "halflow.openFile"


class _FileLine(Struct):
    uri: str
    line: Annotated[int, Meta(ge=0, lt=2**31)] = 0


def register(server: Server) -> None:
    @server.feature(types.TEXT_DOCUMENT_HOVER)
    async def hover(params: types.HoverParams) -> types.Hover | None:
        if (file := server.files.get(params.text_document.uri)) is None:
            return None
        try:
            async with asyncio.timeout(_HOVER_PATIENCE if file.is_large else None):
                return await file.in_turn(lambda: explain(file, file.offset(params.position)))
        except TimeoutError:
            return types.Hover(server.markup("halflow is still reading this file.", "hover.content_format"))

    def explain(file: OpenFile, offset: int) -> types.Hover | None:
        parts = [part for part in server.call_each(server.hooks.hovers, file, offset) if part]
        contents = server.markup("\n\n---\n\n".join(text for _, text in parts), "hover.content_format")
        return types.Hover(contents, file.range(parts[0][0])) if parts else None

    def inlay_hints(file: OpenFile, params: types.InlayHintParams) -> list[types.InlayHint]:
        return server.collect(server.hooks.inlay_hints, file, file.span(params.range))

    async def code_actions(file: OpenFile, params: types.CodeActionParams) -> Sequence[object]:
        version = file.version
        await file.checked()
        if file.version != version:
            raise OutdatedError
        is_automatic = params.context.trigger_kind == types.CodeActionTriggerKind.Automatic
        hooks = server.hooks.code_actions + ([] if is_automatic else server.hooks.source_actions)
        actions = server.collect(hooks, file, file.span(params.range))
        if only := params.context.only:
            kinds = tuple(f"{_name(kind)}." for kind in only)
            actions = [action for action in actions if f"{_name(action.kind)}.".startswith(kinds)]
        return list(map(_as_command, actions)) if server.lacks("code_action.code_action_literal_support") else actions

    async def apply_edit(sent: Any) -> None:
        edit = converters.get_converter().structure(sent, types.WorkspaceEdit)
        await server.workspace_apply_edit_async(types.ApplyWorkspaceEditParams(edit))

    async def open_file(sent: Any) -> None:
        arguments = read_arguments(sent, _FileLine)
        if path_of(arguments.uri):
            server.show_file(arguments.uri, arguments.line)

    server.add_command(_APPLY_EDIT, apply_edit)
    server.add_command(OPEN_FILE, open_file)
    server.answer(types.TEXT_DOCUMENT_INLAY_HINT, inlay_hints)
    server.answer(types.TEXT_DOCUMENT_CODE_ACTION, code_actions)


def _as_command(action: types.CodeAction) -> types.Command:
    if action.command and action.edit is None:
        return action.command
    return types.Command(action.title, _APPLY_EDIT, arguments=[action.edit])


def _name(kind: types.CodeActionKind | str | None) -> str:
    return kind.value if isinstance(kind, types.CodeActionKind) else kind or ""
