"""Fuzzes the scanner or the value reader with atheris. Not part of CI.

pip install atheris
python tools/fuzz.py mlir CORPUS_FOLDER -max_total_time=600 -timeout=20
python tools/fuzz.py values CORPUS_FOLDER -max_total_time=600 -timeout=20
"""

from __future__ import annotations

import contextlib
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["halflow_parser", "halflow_runner"]):
    from halflow_compiler.analysis.file import Analysis
    from halflow_parser.ir.types import F32
    from halflow_runner.protocol.failures import RunRefusal
    from halflow_runner.values.reading import ValueReader
    from halflow_runner.values.showing import spell

_EMPTY_FOLDER = tempfile.TemporaryDirectory()


def mlir(data: bytes) -> None:
    text = data.decode(errors="replace")
    for report in Analysis(text).diagnostics():
        assert report.code != "internal/check-failed", report.message
        assert 0 <= report.location.span.start <= report.location.span.end <= len(text), report


def values(data: bytes) -> None:
    text = data.decode(errors="surrogateescape")
    if "/" not in text:  # a value may name a file, and only the empty folder's are ours
        with contextlib.suppress(RunRefusal):
            spell(ValueReader(Path(_EMPTY_FOLDER.name)).read(text, F32), 64)


if __name__ == "__main__":
    atheris.Setup([sys.argv[0], *sys.argv[2:]], {"mlir": mlir, "values": values}[sys.argv[1]])
    atheris.Fuzz()
