"""The settings that the editor sends, which override `halflow.toml`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from halflow_compiler.settings import Settings


class EditorSettings(Struct, frozen=True, rename="camel"):
    """What is None or empty is left to `halflow.toml`."""

    ignore: tuple[str, ...] = ()
    iree_verifier: bool | None = None
    iree_path: str | None = None
    object_search_paths: tuple[str, ...] = ()
    c_flags: tuple[str, ...] = ()
    c_compiler: str | None = None
    timeout: Annotated[float, Meta(gt=0)] | None = None
    threads: Annotated[int, Meta(ge=1)] | None = None
    trusted: bool = True
    slot_hints: bool = True
    rerun: Literal["off", "save", "type"] = "off"
    inline_values: Literal["all", "results", "off"] = "all"

    def updated(self, sent: object) -> tuple[EditorSettings, list[str]]:
        """The settings after the editor sent some, bare or under `halflow`, and what is wrong with them.

        A setting that is absent, null or wrong has its default, except that trust is never regained by omission.
        """
        section = sent.get("halflow", sent) if isinstance(sent, dict) else None
        if not isinstance(section, dict) or not section:
            return self, []
        values: dict[str, Any] = {"trusted": self.trusted}
        problems = []
        for field in msgspec.structs.fields(self):
            if (value := section.get(field.encode_name)) is not None:
                try:
                    values[field.name] = msgspec.convert(value, field.type)
                except msgspec.ValidationError as error:
                    problems.append(f"The setting halflow.{field.encode_name} is ignored: {error}")
        return EditorSettings(**values), problems

    def over(self, settings: Settings, folder: Path) -> Settings:
        """Relative search paths start at `folder`."""
        search_paths = tuple(folder / Path(path).expanduser() for path in self.object_search_paths)
        return msgspec.structs.replace(
            settings,
            ignore=self.ignore or settings.ignore,
            iree_verifier=settings.iree_verifier if self.iree_verifier is None else self.iree_verifier,
            iree_path=folder / Path(self.iree_path).expanduser() if self.iree_path else None,
            object_search_paths=search_paths or settings.object_search_paths,
            c_flags=self.c_flags or settings.c_flags,
            c_compiler=self.c_compiler or settings.c_compiler,
            timeout=self.timeout or settings.timeout,
            threads=self.threads or settings.threads,
            is_trusted=self.trusted,
        )
