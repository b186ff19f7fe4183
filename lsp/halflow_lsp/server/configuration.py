"""The settings of `halflow.toml`, for a server that goes on when that file is wrong."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from halflow_compiler.settings import Settings
from halflow_compiler.settings_file import SettingsError, load_settings


class StoredSettings:
    def __init__(self, complain: Callable[[str], None]) -> None:
        self._complain = complain
        self._errors: dict[Path | None, str] = {}  # by MLIR file; each is shown once

    def load(self, path: Path | None) -> Settings:
        try:
            settings = load_settings(path)
        except SettingsError as error:
            if str(error) not in self._errors.values():
                self._complain(f"{error}. The file is ignored until it is mended.")
            self._errors[path] = str(error)
            return Settings()
        self._errors.pop(path, None)
        return settings
