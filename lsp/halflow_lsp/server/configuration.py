"""Gives each file its settings: the editor's over those of `halflow.toml`, which is read again as it changes."""

from __future__ import annotations

import asyncio
from pathlib import Path

from lsprotocol import types

from halflow_compiler.settings import Settings
from halflow_compiler.settings_file import SettingsError, load_settings
from halflow_lsp.server.checking import POLL_INTERVAL
from halflow_lsp.server.core import Server


class Configuration:
    def __init__(self, server: Server) -> None:
        self._server = server
        self._errors: dict[Path | None, str] = {}  # by MLIR file; each is shown once

    def receive(self, sent: object) -> None:
        server = self._server
        server.editor_settings, problems = server.editor_settings.updated(sent)
        for problem in problems:
            server.tell(problem)
        self._reload()

    async def keep_reloading(self) -> None:
        while True:
            await asyncio.sleep(POLL_INTERVAL)
            self._reload()

    def settings_for(self, path: Path | None) -> Settings:
        around = (folder for folder in self._server.folders if path is None or path.is_relative_to(folder))
        return self._server.editor_settings.over(self._stored(path), next(around, path.parent if path else Path()))

    def _reload(self) -> None:
        for file in self._server.files.values():
            if (settings := self.settings_for(file.path)) != file.settings:
                file.change_settings(settings)

    def _stored(self, path: Path | None) -> Settings:
        try:
            settings = load_settings(path)
        except SettingsError as error:
            if str(error) not in self._errors.values():
                self._server.tell(f"{error}. The file is ignored until it is mended.", types.MessageType.Error)
            self._errors[path] = str(error)
            return Settings()
        self._errors.pop(path, None)
        return settings
