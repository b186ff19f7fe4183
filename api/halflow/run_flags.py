"""The flags of `run`, `bench` and `test`, and the request that they make."""

from __future__ import annotations

import argparse
import math
import sys
from pathlib import Path

from msgspec.structs import replace

from halflow.checking import InputError
from halflow.opening import RunnableText, open_to_run
from halflow.paths import add_search_path_flag
from halflow_compiler.settings import Settings
from halflow_runner.protocol.requests import (
    TOLERANCE_FLAGS,
    Call,
    Expected,
    FunctionCall,
    KernelCall,
    RunRequest,
    anchored,
    anchored_plugin,
)


def add_call_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="or - for standard input")
    parser.add_argument("--flagfile", metavar="FILE", help="read more flags, one to a line")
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
    machine.add_argument("--device", metavar="NAME", help="local-sync means --threads=1; all run on this CPU")
    machine.add_argument("--timeout", type=_seconds, metavar="S", help="stop native code after S seconds (default: 10)")
    _repeated(machine, "--executable_plugin", "FILE", "a shared library that provides runtime imports")
    _repeated(machine, "--parameters", "[SCOPE=]FILE", "an .irpa or .safetensors file of parameters")
    add_search_path_flag(machine)
    tolerances = parser.add_argument_group("tolerances", "As in iree-run-module.")
    for flag in TOLERANCE_FLAGS:
        tolerances.add_argument(f"--{flag}", metavar="approximate|exact" if flag.endswith("mode") else "X")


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
        threads=options.threads or (1 if (options.device or "").startswith("local-sync") else settings.threads),
        timeout=options.timeout or settings.timeout,
        object_search_paths=(*(folder.absolute() for folder in options.search_paths), *settings.object_search_paths),
    )


def with_run_flags(request: RunRequest, options: argparse.Namespace) -> RunRequest:
    """The command line comes before a run comment. Its paths are relative to the working directory."""
    given = {flag: value for flag in TOLERANCE_FLAGS if (value := getattr(options, flag)) is not None}
    return replace(
        request,
        tolerances=request.tolerances | given,
        plugins=tuple(anchored_plugin(plugin, Path()) for plugin in options.executable_plugin) or request.plugins,
        parameters=tuple(anchored(each, Path()) for each in options.parameters) or request.parameters,
        max_result_bytes=0,
    )


def announced(opened: RunnableText) -> RunnableText:
    if opened.remark:
        print(f"halflow: {opened.remark}", file=sys.stderr)
    return opened


def read_request(options: argparse.Namespace, *, is_translated: bool = True) -> tuple[RunRequest, str]:
    """The request, and what its reports call the file. Raises InputError."""
    call = _read_call(options)
    try:
        directory = Path.cwd()
    except OSError as error:
        raise InputError(f"the working directory cannot be used: {error.strerror}") from None
    opened = announced(open_to_run(options.file, is_translated=is_translated))
    request = RunRequest(
        text=opened.text,
        call=call,
        from_comments=call in (FunctionCall(call.name), KernelCall(call.name)),
        path=opened.path,
        settings=with_flags(opened.settings, options),
        directory=directory,
        compile_flags=tuple(options.compile_flags or ()),
        expected=tuple(map(Expected, options.expected_output)),
    )
    return with_run_flags(request, options), opened.label


def _read_call(options: argparse.Namespace) -> Call:
    flags = options.workload, options.workgroup_count, options.constant, options.binding
    if options.export is None and not any(flags):
        return FunctionCall(options.function, tuple(options.input))
    if options.function is not None or options.input:
        raise InputError("--export, --workload, --constant and --binding run a kernel; --function and --input do not")
    try:
        return KernelCall.from_flags(options.export, *flags)
    except ValueError as error:
        raise InputError(str(error)) from None
