"""Turns LLVM IR into object code for this CPU, and remembers the result on disk."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import os
from pathlib import Path

import llvmlite
from llvmlite import binding

from halflow_parser.cache import cache_folder

_DIGEST_BYTES = 16
_MOST_CACHED = 4096


class InvalidCodeError(ValueError):
    """LLVM refused a module."""


@functools.cache
def host_features() -> frozenset[str]:
    return frozenset(name for name, is_present in binding.get_host_cpu_features().items() if is_present)


@functools.cache
def target_machine(optimized: bool) -> binding.TargetMachine:
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    return binding.Target.from_default_triple().create_target_machine(
        cpu=binding.get_host_cpu_name(),
        features=binding.get_host_cpu_features().flatten(),
        opt=2 if optimized else 0,
        reloc="pic",
        codemodel="small",
    )


def object_code(text: str, optimized: bool, light: bool = False) -> bytes:
    """`light` is for loops that come vectorized and hoisted, on which the full pipeline only spends time."""
    machine = target_machine(optimized)
    path = _cache_path(text, optimized, light)
    if (code := _read_cached(path)) is None:
        code = machine.emit_object(_prepare(text, optimized, light))
        _write_cached(path, code)
    return code


class Helpers:
    """Compiles on the other cores. llvmlite locks out other threads, so each helper is a fork that fills the cache."""

    def __init__(self) -> None:
        cores = len(os.sched_getaffinity(0))
        self._most = cores if cores > 1 else 0  # with one fewer, a core would idle until the next offer
        self._running: list[int] = []

    def __enter__(self) -> Helpers:
        return self

    def __exit__(self, *_: object) -> None:
        for pid in self._running:
            os.waitpid(pid, 0)

    def offer(self, text: str, light: bool = False) -> bool:
        """Whether a helper took on a module to optimize. If it fails, `object_code` does the work again."""
        self._running = [pid for pid in self._running if not os.waitpid(pid, os.WNOHANG)[0]]
        if len(self._running) >= self._most or os.access(_cache_path(text, True, light), os.R_OK):
            return False
        try:
            pid = os.fork()
        except OSError:
            return False
        if not pid:
            try:
                os.closerange(3, os.sysconf("SC_OPEN_MAX"))  # whoever waits for our parent's pipes must not wait for us
                object_code(text, True, light)
            finally:
                os._exit(0)
        self._running.append(pid)
        return True


def optimized_text(text: str, optimized: bool, light: bool) -> str:
    return str(_prepare(text, optimized, light))


def assembly(text: str, optimized: bool, light: bool) -> str:
    return str(target_machine(optimized).emit_assembly(_prepare(text, optimized, light)))


def compile_bitcode(data: bytes) -> bytes:
    """A `.bc` object as ELF."""
    try:
        module = binding.parse_bitcode(data)
        module.verify()
    except RuntimeError as error:
        raise InvalidCodeError(str(error).strip()) from None
    return bytes(target_machine(True).emit_object(_retarget(module, optimized=True, light=False)))


def _prepare(text: str, optimized: bool, light: bool) -> binding.ModuleRef:
    # Past this point LLVM answers invalid code by aborting the process.
    try:
        module = binding.parse_assembly(text, binding.create_context())
        module.verify()
    except RuntimeError as error:
        raise InvalidCodeError(str(error).strip()) from None
    return _retarget(module, optimized, light)


def _retarget(module: binding.ModuleRef, optimized: bool, light: bool) -> binding.ModuleRef:
    machine = target_machine(optimized)
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    if optimized:
        tuning = binding.create_pipeline_tuning_options(speed_level=2)
        tuning.loop_vectorization = tuning.slp_vectorization = True
        passes = binding.create_pass_builder(machine, tuning)
        (_light_pipeline() if light else passes.getModulePassManager()).run(module, passes)
    return module


def _light_pipeline() -> binding.ModulePassManager:
    pipeline = binding.create_new_module_pass_manager()
    pipeline.add_simplify_cfg_pass()
    pipeline.add_instruction_combine_pass()
    pipeline.add_loop_rotate_pass()
    pipeline.add_simplify_cfg_pass()
    return pipeline


@functools.cache
def _compiler_identity() -> str:
    return f"{llvmlite.__version__} {binding.get_host_cpu_name()} {sorted(host_features())}"


def _cache_path(text: str, optimized: bool, light: bool) -> Path:
    return cache_folder("code") / _digest(f"{_compiler_identity()} {optimized} {light} {text}".encode()).hex()


def _digest(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()[:_DIGEST_BYTES]


def _read_cached(path: Path) -> bytes | None:
    """An entry starts with the digest of the rest, so one that is damaged or half written is compiled again."""
    try:
        entry = path.read_bytes()
    except OSError:
        return None
    code = entry[_DIGEST_BYTES:]
    return code if entry[:_DIGEST_BYTES] == _digest(code) else None


def _write_cached(path: Path, code: bytes) -> None:
    with contextlib.suppress(OSError):  # without a cache, runs only take longer
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.write_bytes(_digest(code) + code)
        if path.name.startswith("00"):  # one write in 256
            for old in sorted(path.parent.iterdir(), key=lambda entry: entry.stat().st_mtime)[:-_MOST_CACHED]:
                old.unlink()
