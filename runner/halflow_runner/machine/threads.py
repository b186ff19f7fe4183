"""Loads the virtual GPU, threads.ll and races.ll, when a program first needs it."""

from __future__ import annotations

import functools
from pathlib import Path
from typing import Any

from llvmlite import binding

from halflow_compiler.backend import native, optimize, threads
from halflow_runner.machine.runtime import Runtime


def thread_services(runtime: Runtime, program: native.Program) -> dict[str, int]:
    if not any(isinstance(site, threads.Device) for site in program.sites.values()):
        return {}
    return {name: _library(runtime)[name] for name in threads.SERVICES}


@functools.cache
def _library(runtime: Runtime) -> Any:
    text = "".join(Path(__file__).with_name(name).read_text() for name in ("races.ll", "threads.ll"))
    source = optimize.Source(text, optimize.Effort.FULL)
    builder = binding.JITLibraryBuilder().add_object_img(optimize.object_code(source))
    return runtime.link(builder.import_symbol(native.REPORT, runtime.services[native.REPORT]), list(threads.SERVICES))
