"""Writes docs/diagnostics.md from the checks, docs/ops.md from the ops, and the server's list of its capabilities."""

from __future__ import annotations

import importlib
import itertools
from pathlib import Path

from halflow_compiler.checks.registry import load_checks
from halflow_compiler.diagnostics import RULES
from halflow_compiler.lower.entries.program import runnable_ops
from halflow_lsp.main import capabilities
from halflow_lsp.server.greeting import CAPABILITIES
from halflow_parser.ops.definitions import all_definitions

DOCS = Path(__file__).resolve().parent.parent / "docs"
_GENERATED = "<!-- Written by `make docs`. Change the source, not this page. -->"
_FAMILIES = {
    "syntax": "Text that is not MLIR.",
    "ssa": "Names of values, blocks, aliases and symbols.",
    "type": "The operand, result and region rules of [the known ops](ops.md).",
    "ordinal": "The numbers of exports, constants, bindings and grid dimensions.",
    "layout": "A pipeline layout against the kernel that reads it and the dispatch that feeds it.",
    "abi": "What crosses from the host to a kernel, and from a kernel to [C](calling-c.md).",
    "dispatch": "A dispatch against its export, its count region and its function.",
    "target": "Targets, devices and workgroup sizes.",
    "compile": "What passes IREE's verifier and fails later: in `iree-compile`, in the loader, or with wrong numbers.",
    "legacy": "Spellings of older IREE releases. `halflow check --fix` rewrites them for IREE 3.14.",
    "run": "What goes wrong [while a program runs](running.md).",
    "internal": "About halflow itself.",
}
_SEVERITIES = """\
An **error** means that IREE would refuse the file, crash or compute wrongly, or that a documented rule is broken. A
**warning** is very likely a mistake. **information** and **hint** are the rest. Where halflow does not know, it says
nothing. [Settings](settings.md#silencing-a-report) shows how to silence a code."""
_OPS = """\
halflow reads any op, and knows [the name of every op of IREE](vocabulary.md). For those below it also knows the syntax
and the types, and may be able to run them. Any other op keeps its values and regions, and stops a run with a message
that names it."""


def diagnostics_page() -> str:
    load_checks()
    for module in (
        "halflow_compiler.analysis.logs",
        "halflow_compiler.analysis.second_opinion",
        "halflow_runner.protocol.codes",
    ):
        importlib.import_module(module)
    parts = ["# Diagnostics", _GENERATED, _SEVERITIES]
    for family, summary in _FAMILIES.items():
        parts += [f"## {family}", summary]
        for code in sorted(code for code in RULES if code.startswith(f"{family}/")):
            parts += [f"### {code}", f"*{RULES[code].severity.value.capitalize()}.* {RULES[code].explanation.strip()}"]
    return "\n\n".join(parts) + "\n"


def ops_page() -> str:
    runnable = runnable_ops()
    rows = ["| Dialect | Checked and run | Checked only |", "|---|---|---|"]
    for dialect, group in itertools.groupby(all_definitions(), key=lambda op: op.name.partition(".")[0]):
        names = [definition.name for definition in group]
        cells = (
            " ".join(f"`{name.partition('.')[2]}`" for name in names if (name in runnable) == runs)
            for runs in (True, False)
        )
        rows.append(f"| {dialect} | {' | '.join(cells)} |")
    return "\n\n".join(["# Supported ops", _GENERATED, _OPS, "\n".join(rows)]) + "\n"


PAGES = {DOCS / "diagnostics.md": diagnostics_page, DOCS / "ops.md": ops_page, CAPABILITIES: capabilities}

if __name__ == "__main__":
    for path, page in PAGES.items():
        path.write_text(page(), encoding="utf-8")
