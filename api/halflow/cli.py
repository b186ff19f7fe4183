"""The `halflow` command."""

from __future__ import annotations

import argparse
import gc
import importlib
import io
import os
import re
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

import halflow

_COMMANDS = {
    "check": "report the mistakes in MLIR files",
    "run": "run a function or one export on this machine's CPU",
    "test": "run the tests and expectations in MLIR files",
    "bisect": "name the dispatch and the pass that made the numbers wrong",
    "bench": "time a function or one export",
    "build": "compile a file's C sources into the objects that it names",
    "header": "print the C prototypes that a file's external functions lower to",
    "lsp": "start the language server on standard input and output",
}
_RUNNING = {"run", "test", "bench", "bisect"}
_OBJECTS_BETWEEN_COLLECTIONS = 1_000_000
_INTERRUPTED = 130
_BROKEN_PIPE = 141


def entry() -> NoReturn:
    """The installed command."""
    # Imports and trees are objects that all stay alive, which the collector would walk again and again.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    for name in ("SIGTERM", "SIGHUP"):  # so that compilers are ended and temporary folders removed
        if (number := getattr(signal, name, None)) and signal.getsignal(number) is signal.SIG_DFL:
            signal.signal(number, lambda number, _frame: sys.exit(128 + number))
    status = main()
    gc.freeze()  # or the interpreter would take every tree apart on its way out
    sys.exit(status)


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        status = _run(arguments)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return _INTERRUPTED
    except OSError as error:
        # Python would otherwise complain once more as it flushes on its way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            return _BROKEN_PIPE
        print(f"halflow: {error.filename or 'cannot write the output'}: {error.strerror}", file=sys.stderr)
        return 2
    except MemoryError:
        print("halflow: out of memory", file=sys.stderr)
        return 1
    return status


def _split_off_compile_flags(arguments: list[str]) -> tuple[list[str], list[str] | None]:
    """Those after `--` are for `iree-compile`, unless it only marks the start of a file's name."""
    cut = arguments.index("--") if "--" in arguments and arguments[0] in ("run", "bisect") else 0
    rest = arguments[cut + 1 :]
    return (arguments[:cut], rest) if cut > 1 and (not rest or re.match(r"--\w|-O\d", rest[0])) else (arguments, None)


def _run(arguments: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(prog="halflow", description="Check and run hand-written IREE dispatches.")
    parser.add_argument("--version", action="version", version=f"halflow {halflow.__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in _COMMANDS.items():
        # No abbreviations: a flag added later must not change what an existing command line means.
        command = commands.add_parser(
            name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.", allow_abbrev=False
        )
        # Only the command in use is imported: the server's libraries alone take half a second.
        if list(arguments[:1]) == [name]:
            module = importlib.import_module(f"halflow.commands.{name}")
            module.add_arguments(command)
            command.set_defaults(main=module.main)
    try:
        if _RUNNING.intersection(arguments[:1]):
            arguments = list(importlib.import_module("halflow.iree_flags").expand_flags(arguments))
        own, compile_flags = _split_off_compile_flags(list(arguments))
        options = parser.parse_args(own)
        options.compile_flags = compile_flags
        status: int = options.main(options)
    except halflow.InputError as error:
        sys.stdout.flush()
        print(f"halflow: {error}", file=sys.stderr)
        return 2
    return status
