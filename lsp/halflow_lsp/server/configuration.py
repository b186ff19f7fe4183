"""The settings of `halflow.toml`, for a server that goes on when that file is wrong."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from pathlib import Path

from halflow_compiler.settings import Settings
from halflow_compiler.settings_file import SettingsError, load_settings
from halflow_lsp.documents.uris import path_of
from halflow_lsp.server.editor_settings import EditorSettings


class StoredSettings:
    def __init__(self, complain: Callable[[str], None]) -> None:
        self._complain = complain
        self._errors: dict[Path | None, str] = {}  # by MLIR file; each is shown once

    def under(self, editor_settings: EditorSettings, path: Path | None, folder_uris: Iterable[str]) -> Settings:
        """Those of a file, with the editor's on top."""
        folders = filter(None, map(path_of, folder_uris))
        around = (folder for folder in folders if path is None or path.is_relative_to(folder))
        return editor_settings.over(self._load(path), next(around, path.parent if path else Path()))

    def _load(self, path: Path | None) -> Settings:
        try:
            settings = load_settings(path)
        except SettingsError as error:
            if str(error) not in self._errors.values():
                self._complain(f"{error}. The file is ignored until it is mended.")
            self._errors[path] = str(error)
            return Settings()
        self._errors.pop(path, None)
        return settings
