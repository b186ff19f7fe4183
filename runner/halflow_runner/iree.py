"""Calls the programs of real IREE."""

from __future__ import annotations

import re
import subprocess
from collections.abc import Sequence
from pathlib import Path

from halflow_compiler.abi.locating import search_folders
from halflow_compiler.iree_tools import has_iree, iree_tool
from halflow_compiler.programs import Scratch
from halflow_runner.protocol.failures import RunRefusal
from halflow_runner.protocol.limits import COMPILE_SECONDS
from halflow_runner.protocol.requests import RunRequest

TRACE_FLAG = "--iree-flow-trace-dispatch-tensors"

# Each default gives way to a flag of the user's that matches its pattern.
_DEFAULTS = {
    "--iree-hal-target-device=local": "--iree-hal-target-(device|backends)",
    "--iree-hal-local-target-device-backends=llvm-cpu": "--iree-hal-(local-target-device|target)-backends",
    "--iree-llvmcpu-target-cpu=host": "--iree-llvmcpu-target-(cpu|triple)",
    "--iree-input-demote-f64-to-f32=false": "--iree-input-demote-f64",
}
# The latest phase first, with the words that IREE's output holds from then on.
_PHASES = {
    "hal": ("hal.executable.binary", "hal.command_buffer.dispatch"),
    "executable-targets": ("stream.cmd.execute", "llvm.func"),
    "stream": ("stream.cmd.execute",),
}
_LONGEST_COMPLAINT = 300


class IreeError(Exception):
    """A program of IREE's failed."""


def require_iree(purpose: str) -> None:
    if not has_iree():
        raise RunRefusal(f"{purpose} needs IREE, which is not installed: pip install 'halflow[iree]'")


def compile_with_iree(
    text: str, request: RunRequest, scratch: Scratch, *flags: str
) -> subprocess.CompletedProcess[bytes]:
    """With the request's compiler flags, for this CPU unless they name a target."""
    (scratch.folder / "program.mlir").write_text(text, encoding="utf-8")
    given = [_anchored(flag, request.directory or Path()) for flag in request.compile_flags]
    defaults = [flag for flag, other in _DEFAULTS.items() if not any(re.match(other, each) for each in given)]
    defaults += [] if any(flag.startswith("--compile-from") for flag in given) else _resuming(text)
    folders = search_folders(request.path, request.settings)
    search = [f"--iree-hal-executable-object-search-path={folder.absolute()}" for folder in folders]
    return call_iree("iree-compile", ["program.mlir", *defaults, *search, *given, *flags], scratch, COMPILE_SECONDS)


def _resuming(text: str) -> list[str]:
    """Given its own output from the start, IREE compiles without a message a program that returns zeros."""
    is_output = "stream.affinity.default" in text
    phases = (phase for phase, words in _PHASES.items() if is_output and all(word in text for word in words))
    return [f"--compile-from={phase}" for phase in phases][:1]


def _anchored(flag: str, directory: Path) -> str:
    """The compiler runs in another folder."""
    name, _, value = flag.partition("=")
    is_path = bool(re.search(r"[./]", value)) and len(value) < 256 and (directory / value).exists()
    return f"{name}={(directory / value).absolute()}" if is_path else flag


def call_iree(name: str, flags: Sequence[str], scratch: Scratch, seconds: float) -> subprocess.CompletedProcess[bytes]:
    try:
        done = scratch.run([str(iree_tool(name)), *flags], seconds)
    except subprocess.TimeoutExpired:
        raise IreeError(f"{name} did not end within {seconds:g} s") from None
    if done.returncode < 0:
        raise IreeError(f"{name} crashed")
    if done.returncode:
        output = (done.stderr or done.stdout).decode(errors="replace").strip()
        complaint = re.search(r"(?:\d+:\d+: )?error: .*|[A-Z_]{6,};.*", output)
        raise IreeError(f"{name} failed: {(complaint[0] if complaint else output)[:_LONGEST_COMPLAINT]}")
    return done
