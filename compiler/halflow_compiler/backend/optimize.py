"""Turns LLVM IR into object code for this CPU, and remembers the result on disk."""

from __future__ import annotations

import functools
from enum import Enum, auto
from typing import NamedTuple

import llvmlite
from llvmlite import binding

from halflow_parser.files import recall, remember


class InvalidCodeError(ValueError):
    """LLVM refused a module."""


class Effort(Enum):
    NONE = auto()
    LIGHT = auto()  # for loops that come vectorized and hoisted, on which the full pipeline only spends time
    FULL = auto()


class Source(NamedTuple):
    """A module of LLVM IR, and how hard to work on it."""

    text: str
    effort: Effort

    @property
    def is_optimized(self) -> bool:
        return self.effort is not Effort.NONE


@functools.cache
def host_features() -> frozenset[str]:
    return frozenset(name for name, is_present in binding.get_host_cpu_features().items() if is_present)


@functools.cache
def target_machine(optimized: bool) -> binding.TargetMachine:
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    binding.initialize_native_asmparser()
    return binding.Target.from_default_triple().create_target_machine(
        cpu=binding.get_host_cpu_name(),
        features=binding.get_host_cpu_features().flatten(),
        opt=2 if optimized else 0,
        reloc="pic",
        codemodel="small",
    )


def object_code(source: Source) -> bytes:
    if (code := cached_code(source)) is None:
        code = target_machine(source.is_optimized).emit_object(_prepare(source))
        remember("code", _cache_key(source), code)
    return code


def cached_code(source: Source) -> bytes | None:
    return recall("code", _cache_key(source))


def optimized_text(source: Source) -> str:
    return str(_prepare(source))


def assembly(source: Source) -> str:
    return str(target_machine(source.is_optimized).emit_assembly(_prepare(source)))


def compile_bitcode(data: bytes) -> bytes:
    """A `.bc` object as ELF."""
    try:
        module = binding.parse_bitcode(data)
        module.verify()
    except RuntimeError as error:
        raise InvalidCodeError(str(error).strip()) from None
    return bytes(target_machine(True).emit_object(_retarget(module, Effort.FULL)))


def _prepare(source: Source) -> binding.ModuleRef:
    # Past this point LLVM answers invalid code by aborting the process.
    try:
        module = binding.parse_assembly(source.text, binding.create_context())
        module.verify()
    except RuntimeError as error:
        raise InvalidCodeError(str(error).strip()) from None
    return _retarget(module, source.effort)


def _retarget(module: binding.ModuleRef, effort: Effort) -> binding.ModuleRef:
    machine = target_machine(effort is not Effort.NONE)
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    if effort is not Effort.NONE:
        tuning = binding.create_pipeline_tuning_options(speed_level=2)
        tuning.loop_vectorization = tuning.slp_vectorization = True
        passes = binding.create_pass_builder(machine, tuning)
        (_light_pipeline() if effort is Effort.LIGHT else passes.getModulePassManager()).run(module, passes)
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


def _cache_key(source: Source) -> bytes:
    return f"{_compiler_identity()} {source.effort} {source.text}".encode()
