"""The requests whose answers are put together from hooks."""

from __future__ import annotations

import asyncio

from lsprotocol import types

from halflow_lsp.documents.open_file import OpenFile
from halflow_lsp.presentation import markdown
from halflow_lsp.server.core import Server

_HOVER_PATIENCE = 0.025  # seconds


def register(server: Server) -> None:
    @server.feature(types.TEXT_DOCUMENT_HOVER)
    async def hover(params: types.HoverParams) -> types.Hover | None:
        if (file := server.files.get(params.text_document.uri)) is None:
            return None
        try:
            async with asyncio.timeout(_HOVER_PATIENCE if file.is_large else None):
                await file.current()
        except TimeoutError:
            return types.Hover(markdown.content("halflow is still reading this file."))
        parts = [part for part in server.call_each(server.hooks.hovers, file, file.offset(params.position)) if part]
        if not parts:
            return None
        return types.Hover(markdown.content("\n\n---\n\n".join(text for _, text in parts)), file.range(parts[0][0]))

    def inlay_hints(file: OpenFile, params: types.InlayHintParams) -> list[types.InlayHint]:
        return server.collect(server.hooks.inlay_hints, file, file.span(params.range))

    async def code_actions(file: OpenFile, params: types.CodeActionParams) -> list[types.CodeAction]:
        await file.checked()
        is_automatic = params.context.trigger_kind == types.CodeActionTriggerKind.Automatic
        hooks = server.hooks.code_actions + ([] if is_automatic else server.hooks.source_actions)
        actions = server.collect(hooks, file, file.span(params.range))
        if not (only := params.context.only):
            return actions
        kinds = tuple(f"{_name(kind)}." for kind in only)
        return [action for action in actions if f"{_name(action.kind)}.".startswith(kinds)]

    server.answer(types.TEXT_DOCUMENT_INLAY_HINT, inlay_hints)
    server.answer(types.TEXT_DOCUMENT_CODE_ACTION, code_actions)


def _name(kind: types.CodeActionKind | str | None) -> str:
    return kind.value if isinstance(kind, types.CodeActionKind) else kind or ""
