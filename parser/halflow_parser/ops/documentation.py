"""IREE's own description of an op, from the Python bindings of the installed compiler. They are read, never run."""

from __future__ import annotations

import functools
import re
import sys
import textwrap
from pathlib import Path

_CLASS = re.compile(r'^class \w+\(_ods_ir\.OpView\):\n  r"""(.*?)"""\s+OPERATION_NAME = "([\w.]+)"', re.M | re.S)


def installed_description(name: str) -> str | None:
    """Markdown, if iree-base-compiler is installed and describes the op."""
    dialect = name.partition(".")[0]
    return _descriptions(dialect).get(name) if dialect.isidentifier() else None


@functools.lru_cache(maxsize=64)
def _descriptions(dialect: str) -> dict[str, str]:
    # An empty or relative entry of the path is the workspace, whose files are not trusted.
    folders = (Path(entry, "iree/compiler/dialects") for entry in sys.path if Path(entry).is_absolute())
    files = (file for folder in folders for file in folder.glob(f"_*{dialect}_ops_gen.py"))
    classes = (match for file in files for match in _CLASS.finditer(file.read_text(errors="replace")))
    return {match[2]: textwrap.dedent(match[1]).strip() for match in classes}
