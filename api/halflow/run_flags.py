"""The flags of `run`, `bench` and `test`, and the request that they make."""

from __future__ import annotations

import argparse
import math
from pathlib import Path

from msgspec.structs import replace

from halflow.checking import InputError, read_file, settings_for
from halflow.paths import add_search_path_flag
from halflow_compiler.settings import Settings
from halflow_runner.protocol.requests import Call, Expected, FunctionCall, KernelCall, RunRequest


def add_call_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE")
    host = parser.add_argument_group("a host function", "Without inputs, those of its run comment are used.")
    host.add_argument("--function", metavar="F", help="needed when the file has several")
    _repeated(host, "--input", "V", "2x2xf32=1 2 3 4, 4xf32=1, 2.5, @x.npy or 4xf32=@x.bin")
    _repeated(host, "--expected_output", "V", "fail unless the result is close to V")
    alone = parser.add_argument_group("one dispatch", "What is left out is worked out from the kernel, or generated.")
    alone.add_argument("--export", metavar="NAME", help="an export, or a function with hal.interface ops")
    _repeated(alone, "--workload", "N", "an argument of the count region")
    alone.add_argument("--workgroup_count", metavar="X,Y,Z", help="the grid, in place of the count region")
    _repeated(alone, "--constant", "N", "a push constant; a float is passed as its bits")
    _repeated(alone, "--binding", "V", "a buffer, written as an input is")
    add_machine_flags(parser)


def add_machine_flags(parser: argparse.ArgumentParser) -> None:
    machine = parser.add_argument_group("the machine")
    machine.add_argument("--threads", type=positive_integer, metavar="N", help="default: one for each core")
    machine.add_argument("--device", choices=("local-sync", "local-task"), help="local-sync means --threads=1")
    machine.add_argument("--timeout", type=_seconds, metavar="S", help="stop native code after S seconds (default: 10)")
    _repeated(machine, "--executable_plugin", "FILE", "a shared library that provides runtime imports")
    add_search_path_flag(machine)


def _repeated(group: argparse._ArgumentGroup, flag: str, metavar: str, help: str) -> None:
    group.add_argument(flag, action="append", default=[], metavar=metavar, help=help)


def positive_integer(text: str) -> int:
    if not text.isdecimal() or not 0 < int(text) < 2**63:
        raise argparse.ArgumentTypeError(f"takes a whole number above 0, not `{text}`")
    return int(text)


def _seconds(text: str) -> float:
    try:
        seconds = float(text)
    except ValueError:
        seconds = math.nan
    if not 0 < seconds < math.inf:
        raise argparse.ArgumentTypeError(f"takes a number of seconds above 0, not `{text}`")
    return seconds


def with_flags(settings: Settings, options: argparse.Namespace) -> Settings:
    return replace(
        settings,
        threads=options.threads or (1 if options.device == "local-sync" else settings.threads),
        timeout=options.timeout or settings.timeout,
        object_search_paths=(*(folder.absolute() for folder in options.search_paths), *settings.object_search_paths),
    )


def plugins_of(options: argparse.Namespace) -> tuple[str, ...]:
    return tuple(str(Path(plugin).absolute()) for plugin in options.executable_plugin)


def read_request(options: argparse.Namespace) -> RunRequest:
    """For `run_once`. Raises InputError."""
    call = _read_call(options)
    try:
        directory = Path.cwd()
    except OSError as error:
        raise InputError(f"the working directory cannot be used: {error.strerror}") from None
    return RunRequest(
        text=read_file(options.file).text,
        call=call,
        from_comments=call in (FunctionCall(call.name), KernelCall(call.name or "")),
        path=options.file.absolute(),
        settings=with_flags(settings_for(options.file), options),
        directory=directory,
        expected=tuple(map(Expected, options.expected_output)),
        plugins=plugins_of(options),
        max_result_bytes=0,
    )


def _read_call(options: argparse.Namespace) -> Call:
    if options.export is None:
        if options.workload or options.workgroup_count or options.constant or options.binding:
            raise InputError("--workload, --workgroup_count, --constant and --binding need --export=NAME")
        return FunctionCall(options.function, tuple(options.input))
    if options.function is not None or options.input:
        raise InputError("--export takes --constant and --binding, not --function or --input")
    try:
        flags = options.workload, options.workgroup_count, options.constant, options.binding
        return KernelCall.from_flags(options.export, *flags)
    except ValueError as error:
        raise InputError(str(error)) from None
