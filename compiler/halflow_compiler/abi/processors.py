"""The processor that a CPU target compiles for: how wide its pointers and vector registers are, and its features."""

from __future__ import annotations

import functools
import re
from pathlib import Path

from msgspec import Struct, structs

from halflow_compiler.model.targets import Target
from halflow_parser.ir.attributes import as_string

X86_64 = "x86_64"
# Each level of x86-64 adds features to the one before, and is reached by these CPUs.
_LEVELS = (
    ("sse sse2", r"generic|x86-64|k8|opteron|athlon.*"),
    ("sse3 ssse3 sse4.1 sse4.2 popcnt", r"x86-64-v2|nehalem|corei7|westmere|silvermont|goldmont.*|tremont"),
    ("avx", r"sandybridge|corei7-avx"),
    (
        "avx2 bmi bmi2 f16c fma lzcnt movbe",
        r"x86-64-v3|haswell|core-avx2|broadwell|skylake|znver[123]|(alder|raptor|meteor|arrow|lunar|panther)lake.*|"
        r"gracemont|sierraforest|grandridge|clearwaterforest",
    ),
    (
        "avx512f avx512bw avx512cd avx512dq avx512vl",
        r"x86-64-v4|skylake-avx512|skx|(cascade|cooper|cannon|ice|tiger|rocket)lake.*|\w+rapids.*|znver[4-9]",
    ),
)
_LEVEL_FEATURES = frozenset(feature for features, _ in _LEVELS for feature in features.split())
# Each of these needs the one before it, and other features need one of them.
_CHAIN = ("sse", "sse2", "sse3", "ssse3", "sse4.1", "sse4.2", "avx", "avx2", "avx512f")
_NEEDS = {r"avx512\w+|avx10.*": "avx512f", r"avx\w+|vaes": "avx2", r"fma4?|f16c|xop|vpclmulqdq": "avx"}
_WORD = re.compile(r"\w[\w.-]*", re.ASCII)
_TRIPLES = {"x86_32": "i686", "arm_64": "aarch64", "arm_32": "armv7a", "riscv_64": "riscv64", "riscv_32": "riscv32"}


class Processor(Struct, frozen=True):
    architecture: str = X86_64  # in IREE's words
    triple: str = "x86_64-none-elf"
    cpu: str = ""  # empty when the text leaves it to IREE's flags
    features: frozenset[str] = frozenset()  # as LLVM names them: those written, and on x86-64 those implied
    abi: str = ""  # such as lp64d

    @property
    def pointer_size(self) -> int:
        return 4 if self.architecture.endswith("_32") else 8

    @property
    def vector_bytes(self) -> int:
        """Of the widest register that passes an argument."""
        return 64 if "avx512f" in self.features else 32 if "avx" in self.features else 16

    @property
    def is_generic(self) -> bool:
        """Whether `features` are all that it has. A named CPU has more."""
        return self.cpu.startswith(("generic", "x86-64"))

    def lacks(self, feature: str) -> bool:
        """False when that is not known."""
        is_listed = self.architecture == X86_64 and _level_of(self.cpu) is not None
        knows = self.is_generic or (is_listed and feature in _LEVEL_FEATURES)
        return (knows and feature not in self.features) or any(map(self.lacks, _needed_by(feature)[-1:]))

    def limited_to(self, features: frozenset[str]) -> Processor:
        """Without what a machine lacks, so that code built for it runs there."""
        return self if self.features <= features else structs.replace(self, cpu="", features=self.features & features)


@functools.lru_cache(maxsize=64)
def processor_of(target: Target | None) -> Processor:
    """Where the text does not say, IREE's default for this machine."""
    if target is None or not target.is_cpu:
        return Processor()
    architecture = target.triple_architecture or target.format_architecture or X86_64
    triple = target.triple or f"{_TRIPLES.get(architecture, architecture)}-none-elf"
    cpu = as_string(target.configuration.get("cpu")) or ("generic" if target.triple else "")
    level = _level_of(cpu) if architecture == X86_64 else None
    features = {name for names, _ in _LEVELS[: 0 if level is None else level + 1] for name in names.split()}
    for word in map(str.strip, (as_string(target.configuration.get("cpu_features")) or "").split(",")):
        name = word.lstrip("+-")
        if word.startswith("-"):
            features = {each for each in features if name not in (each, *_needed_by(each))}
        elif word == "host":
            cpu = word
        elif _WORD.fullmatch(name):
            features |= {name, *(_needed_by(name) if architecture == X86_64 else ())}
    if cpu == "host":
        features |= _host_features()
    abi = as_string(target.configuration.get("target_abi")) or ""
    return Processor(architecture, triple, cpu if _WORD.fullmatch(cpu) else "", frozenset(features), abi)


def _level_of(cpu: str) -> int | None:
    return next((level for level, (_, cpus) in enumerate(_LEVELS) if re.fullmatch(cpus, cpu)), None)


def _needed_by(feature: str) -> tuple[str, ...]:
    if feature in _CHAIN:
        return _CHAIN[: _CHAIN.index(feature)]
    needed = next((needed for pattern, needed in _NEEDS.items() if re.fullmatch(pattern, feature)), None)
    return (*_needed_by(needed), needed) if needed else ()


@functools.cache
def _host_features() -> frozenset[str]:
    try:
        with Path("/proc/cpuinfo").open() as lines:
            flags = next((line for line in lines if line.startswith("flags")), "").split()
    except OSError:
        return frozenset()
    return frozenset(name for flag in flags if flag in _LEVEL_FEATURES for name in (flag, *_needed_by(flag)))
