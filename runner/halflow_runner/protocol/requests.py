"""What to run, and how."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from msgspec import Struct

from halflow_compiler.settings import Settings
from halflow_parser.ir.tree import Span
from halflow_runner.protocol.tensors import TensorBytes

Input = str | TensorBytes
"""A value as `iree-run-module` spells it (`2x2xf32=1 2 3 4`, `@x.npy`), or its bytes."""

FileForm = Literal["npy", "raw", "text"]

TOLERANCE_FLAGS = (
    *(f"expected_{element}_threshold" for element in ("f16", "bf16", "f32", "f64")),
    "expected_rtol",
    "equality_mode",
)


class Expected(Struct, frozen=True):
    """An `--expected_output`, or the value on a `CHECK:` line."""

    value: str
    span: Span | None = None  # where a comment gives it
    is_check_line: bool = False  # these may skip results and stop before the last element, as in FileCheck


class FunctionCall(Struct, frozen=True, tag=True):
    name: str | None = None  # None: the file's only public function
    inputs: tuple[Input, ...] = ()


class KernelCall(Struct, frozen=True, tag=True):
    """One dispatch of an export or a bare function. A binding that is left out or "" is generated."""

    name: str | None  # `export`, `executable::export` or `executable::variant::export`; None for the only one
    workload: tuple[int, ...] = ()
    workgroup_count: tuple[int, int, int] | None = None
    constants: tuple[str, ...] = ()
    bindings: tuple[Input, ...] = ()

    @classmethod
    def from_flags(
        cls,
        name: str | None,
        workload: Iterable[str],
        count: str | None,
        constants: Iterable[str],
        bindings: Iterable[Input],
    ) -> KernelCall:
        """Raises ValueError, with a message for the user."""
        sizes = tuple(size for flag in workload for size in _read_sizes("--workload", flag))
        grid = None if count is None else read_triple("--workgroup_count", count, default=1)
        return cls(name, sizes, grid, tuple(constants), tuple(bindings))


def read_triple(flag: str, text: str, default: int) -> tuple[int, int, int]:
    sizes = _read_sizes(flag, text)
    if len(sizes) > 3:
        raise ValueError(f"{flag} takes X, X,Y or X,Y,Z, not `{text}`")
    x, y, z = (*sizes, default, default)[:3]
    return x, y, z


def _read_sizes(flag: str, text: str) -> list[int]:
    words = re.split(r"\s*[,x ]\s*", text.strip())
    if not all(re.fullmatch("[0-9]{1,18}", word) for word in words):
        raise ValueError(f"{flag} takes whole numbers that are not negative, not `{text}`")
    return [int(word) for word in words]


def anchored(parameters: str, directory: Path) -> str:
    """`FILE` or `scope=FILE`, with an absolute path."""
    scope, equals, file = parameters.partition("=") if "=" in parameters else ("", "", parameters)
    return f"{scope}{equals}{(directory / file).absolute()}"


def anchored_plugin(plugin: str, directory: Path) -> str:
    """`FILE` or `embedded:FILE`, with an absolute path."""
    file = plugin.removeprefix("embedded:")
    return f"{plugin[: -len(file)]}{(directory / file).absolute()}"


Call = FunctionCall | KernelCall


class Workgroup(Struct, frozen=True):
    """The workgroup whose scalars are traced."""

    id: tuple[int, int, int]
    dispatch: int | None = None  # the start of a `TimedDispatch.span`; None for that workgroup of every dispatch
    thread: tuple[int, int, int] | None = None  # of a GPU kernel


class RunRequest(Struct, frozen=True, kw_only=True):
    text: str
    call: Call
    from_comments: bool = False  # the first run comment that fits `call.name` replaces the call
    path: Path | None = None  # of the file; objects are looked for beside it
    offset: int | None = None  # any offset in the `// -----` document to use; None for the first that has the name
    settings: Settings = Settings()
    directory: Path | None = None  # what `@x.npy` and plugin paths are relative to; None for the file's folder
    expected: tuple[Expected, ...] = ()
    tolerances: dict[str, str] = {}  # the values of `TOLERANCE_FLAGS`, as typed
    plugins: tuple[str, ...] = ()  # IREE executable plugins
    parameters: tuple[str, ...] = ()  # each is `FILE` or `scope=FILE`
    guards: bool = True
    trace: bool = False  # report each host value, and the workgroup that wrote each element
    materialize: tuple[int, ...] = ()  # the span starts of fused values to compute; any at all turns fusion off
    workgroup: Workgroup | None = None
    compare_iree: bool = False
    compile_flags: tuple[str, ...] = ()  # for `iree-compile`
    device: str | None = None  # for `iree-run-module`
    bench: bool = False  # repeat the call and report `Outcome.timing`
    emit: Literal["llvm", "asm"] | None = None  # report `Outcome.code` and run nothing
    max_elements: int = 1024  # of each value's `text`
    max_result_bytes: int | None = 1 << 26  # a larger result comes without `tensor`
    save: dict[str, FileForm] = {}  # for `Outcome.saved`: results by their number, and host values by their `%name`
    recorded_bytes: int | None = None  # report `Outcome.launches`, with the contents of bindings up to this size in all
