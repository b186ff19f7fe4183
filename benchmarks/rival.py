"""Real IREE, at its best: its compiler's flags, its runtime in this process, and its language server."""

from __future__ import annotations

import functools
import statistics
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from iree import runtime
from iree.compiler import api

from benchmarks.processes import run_tool, tool

HOST_FLAGS = (
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=host",
)
FLAG_SETS = (
    (),
    ("--iree-opt-level=O3",),
    ("--iree-opt-level=O3", "--iree-opt-data-tiling", "--iree-llvmcpu-enable-ukernels=all"),
)
_SERVER = """
import ctypes, sys
sys.exit(ctypes.CDLL(sys.argv[1]).ireeMlirLspServerRunMain(2, (ctypes.c_char_p * 3)(b"server", b"--log=error", None)))
"""
_LEAST_CALLS = 5


def server_command() -> list[str]:
    return [sys.executable, "-IS", "-c", _SERVER, str(tool("iree-opt").with_name("libIREECompiler.so"))]


def compile_file(source: Path, output: Path, flags: Sequence[str]) -> bytes:
    run_tool("iree-compile", source, *HOST_FLAGS, *flags, "-o", output)
    return output.read_bytes()


@functools.cache
def _session() -> Any:
    return api.Session()


def compile_here(text: str) -> bytes:
    """In a warm compiler in this process, for a program that names its own device."""
    invocation, output = _session().invocation(), api.Output.open_membuffer()
    source = api.Source.wrap_buffer(_session(), text.encode(), buffer_name="program.mlir")
    if not invocation.parse_source(source) or not invocation.execute():
        raise RuntimeError("IREE refuses the program")
    invocation.output_vm_bytecode(output)
    return bytes(output.map_memory())


@functools.cache
def _device(threads: int) -> Any:
    if threads > 1:
        runtime.flags.parse_flags(f"--task_topology_group_count={threads}")
    # Without the caching allocator, IREE would pay for fresh pages in every call.
    return runtime.get_driver("local-task" if threads > 1 else "local-sync").create_default_device(["caching"])


class Loaded:
    """A compiled function, with its inputs already on the device."""

    def __init__(self, module: bytes, function: str, inputs: Sequence[np.ndarray], threads: int = 1) -> None:
        config = runtime.Config(device=_device(threads))
        self._module = runtime.load_vm_module(runtime.VmModule.copy_buffer(config.vm_instance, module), config)
        self._function = self._module[function]
        self._inputs = [runtime.asdevicearray(config.device, array) for array in inputs]

    def result(self) -> np.ndarray:
        return np.array(self._function(*self._inputs).to_host())

    def median_ms(self, seconds: float) -> float:
        times: list[float] = []
        while len(times) < _LEAST_CALLS or sum(times) < seconds:
            start = time.perf_counter()
            self._function(*self._inputs)
            times.append(time.perf_counter() - start)
        return 1000 * statistics.median(times)
