"""`halflow bisect`."""

from __future__ import annotations

import argparse
import re
import sys
from pathlib import Path

import msgspec

from halflow.bisecting import find_fault
from halflow.checking import InputError
from halflow.run_flags import add_call_flags, read_request
from halflow.running import progress_line
from halflow_parser.files import write_atomically
from halflow_runner.bisect.rows import Bisection, BisectRow

_LONGEST_DIFF = 120
_WIDEST_DIFF = 200
_BOILERPLATE = re.compile(r"layout\(<[^()\n]*>\)(?= binding| ordinal)")  # which would push the change out of sight


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = """%(prog)s LOG [options]
       %(prog)s FILE --against=TRACE [options]
       %(prog)s FILE [options] -- IREE_COMPILE_FLAGS..."""
    parser.epilog = "A LOG is what iree-compile prints with --mlir-print-ir-after-all. Inputs not given are generated."
    parser.add_argument(
        "--against", type=Path, metavar="TRACE", help="what a device printed under --iree-flow-trace-dispatch-tensors"
    )
    parser.add_argument(
        "--dispatch", metavar="NAME", help="only this kernel; a part of its name is enough, such as dispatch_3"
    )
    parser.add_argument("--save", type=Path, metavar="DIR", help="write a reproducer for a bug report")
    parser.add_argument("--format", choices=("text", "json"), default="text")
    add_call_flags(parser)


def main(options: argparse.Namespace) -> int:
    request, _ = read_request(options, is_translated=False)
    with progress_line() as on_progress:
        found = find_fault(request, options.against, options.compile_flags is not None, options.dispatch, on_progress)
    if options.format == "json":
        print(msgspec.json.format(msgspec.json.encode(found.rows).decode(), indent=2))
        sys.stdout.flush()
        print(*map(_printable, found.conclusions), sep="\n", file=sys.stderr)
    else:
        print(*map(_printable, [*_table(found.rows), "", *_excerpt(found.diff), *found.conclusions]), sep="\n")
    if options.save:
        _save(found, options.save)
    return 1 if found.first_bad else 0 if found.is_complete else 2


def _printable(line: str) -> str:
    """A log's text must not be able to steer the terminal."""
    return "".join(character if character.isprintable() else " " for character in line)


def _table(rows: list[BisectRow]) -> list[str]:
    """A message is printed once for the rows that share it."""
    names = [row.pass_name or row.name for row in rows]
    width, lines = max(map(len, names), default=0), [f"{'line':>7}  verdict  {'error':>8}  what ran"]
    for row, name, earlier in zip(rows, names, [None, *rows], strict=False):
        error = "" if row.error is None else f"{row.error:.2g}"
        subject = f"@{row.subject}" if row.pass_name and not (earlier and earlier.subject == row.subject) else ""
        lines.append(f"{row.line:>7}  {row.status:7}  {error:>8}  {name:{width}}  {subject}".rstrip())
        if row.message and not (earlier and earlier.message == row.message):
            lines.append(f"{'':28}  {row.message}")
    return lines


def _excerpt(diff: str) -> list[str]:
    lines = [
        line if len(line) <= _WIDEST_DIFF else f"{line[:_WIDEST_DIFF]} ..."
        for line in _BOILERPLATE.sub("layout(...)", diff).splitlines()
    ]
    rest = [f"... {len(lines) - _LONGEST_DIFF} more lines; --save writes both sides"] * (len(lines) > _LONGEST_DIFF)
    return [*lines[:_LONGEST_DIFF], *rest, ""] if lines else []


def _save(found: Bisection, folder: Path) -> None:
    sys.stdout.flush()
    if not found.reproducer:
        print("halflow: there is no reproducer to save", file=sys.stderr)
        return
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, content in found.reproducer.items():
            write_atomically(folder / name, content)
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror}") from None
    print(f"halflow: saved {', '.join(found.reproducer)} in {folder}", file=sys.stderr)
