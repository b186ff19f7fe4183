"""Compiles a C or C++ source for a target. Checks, runs and `halflow build` all get the same object from here."""

from __future__ import annotations

import os
import platform
import re
import subprocess
import sys
from pathlib import Path

import msgspec

from halflow_compiler.abi.binary import MARK
from halflow_compiler.abi.locating import LANGUAGES
from halflow_compiler.abi.processors import X86_64, Processor
from halflow_compiler.abi.sources import header_places, identity
from halflow_compiler.diagnostics import FilePosition
from halflow_compiler.model.targets import ARCHITECTURES
from halflow_compiler.programs import Scratch, find_program, scratch
from halflow_compiler.settings import HARMLESS_C_FLAG, Settings
from halflow_parser.files import digest, recall, remember

# What IREE's embedded linker needs of an object: position independence, and no calls that the compiler adds itself.
_FLAGS = ("-O2", "-g", "-fPIC", "-ffreestanding", "-fno-stack-protector", "-fno-math-errno")
_CXX_FLAGS = ("-fno-exceptions", "-fno-rtti", "-fno-threadsafe-statics")
_INCLUDE_VARIABLES = ("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH")
_COMPILER_ERROR = re.compile(r"^(.+?):(\d+):(\d+): (?:fatal )?error: (.*)$", re.MULTILINE)
_COMPILE_SECONDS = 30
# LLVM aborts on some bad input, and checking must not load it, so it gets a process of its own.
_BITCODE_TO_ELF = """
import sys
from llvmlite import binding as llvm
llvm.initialize_all_targets(), llvm.initialize_all_asmprinters()
module = llvm.parse_bitcode(sys.stdin.buffer.read())
machine = llvm.Target.from_triple(module.triple).create_target_machine(opt=0, reloc="pic", codemodel="small")
sys.stdout.buffer.write(machine.emit_object(module))
"""


class BuildError(Exception):
    """The message is for the user."""

    def __init__(self, message: str, position: FilePosition | None = None) -> None:
        super().__init__(message)
        self.position = position  # of the compiler's first error


class Build(msgspec.Struct, frozen=True):
    content: bytes
    inputs: dict[bytes, str]  # the paths and digests of the source and its headers, but for the system's

    @property
    def paths(self) -> list[Path]:
        return [Path(os.fsdecode(name)) for name in self.inputs]


def this_machine() -> Processor:
    names = (name for name, pattern in ARCHITECTURES.items() if re.fullmatch(pattern, platform.machine().lower()))
    return Processor(next(names, X86_64))


def can_build_for(processor: Processor) -> bool:
    return _is_native(processor) or find_program("clang") is not None


def build(source: Path, processor: Processor, settings: Settings, *, as_bitcode: bool = False) -> Build:
    """Raises `BuildError`."""
    if not settings.is_trusted:
        raise BuildError(f"{source.name} is not compiled in an untrusted workspace")
    source = source.absolute()
    compiler = _compiler(source, processor, settings, as_bitcode)
    language = LANGUAGES.get(source.suffix, "c")
    flags = [*_FLAGS, *(_CXX_FLAGS if language == "c++" else ()), *filter(HARMLESS_C_FLAG.fullmatch, settings.c_flags)]
    arguments = [*flags, "-x", language, str(source)]
    # A new header may hide one that the cached object was built with.
    headers = [place for place, exists in header_places(source, settings).items() if exists]
    surroundings = identity(Path(compiler[0])), headers, [os.environ.get(name) for name in _INCLUDE_VARIABLES]
    key = ascii((compiler, _processor_flags(processor), arguments, surroundings)).encode()
    if cached := _cached(key):
        return cached
    try:
        with scratch() as place:
            built = _compile(place, compiler, _processor_flags(processor), arguments, source)
    except subprocess.TimeoutExpired:
        raise BuildError(f"compiling {source.name} took more than {_COMPILE_SECONDS} s") from None
    except OSError as error:
        raise BuildError(f"cannot compile {source.name}: {error}") from error
    remember("objects", key, msgspec.msgpack.encode(built))
    return built


def bitcode_as_elf(content: bytes) -> bytes | None:
    """Only for reading its symbols and prototypes. None if llvmlite's LLVM cannot compile it."""
    if cached := recall("objects", content):
        return cached
    try:
        with scratch() as place:
            done = place.run([sys.executable, "-P", "-c", _BITCODE_TO_ELF], _COMPILE_SECONDS, content)
    except (OSError, subprocess.TimeoutExpired):
        return None
    if done.returncode:
        return None
    remember("objects", content, done.stdout)
    return done.stdout


def _is_native(processor: Processor) -> bool:
    return sys.platform == "linux" and processor.architecture == this_machine().architecture


def _compiler(source: Path, processor: Processor, settings: Settings, as_bitcode: bool) -> list[str]:
    if _is_native(processor) and not as_bitcode:
        if compiler := find_program(settings.c_compiler):
            return [compiler]
        raise BuildError(
            f"{source.name} must be compiled, but there is no C compiler `{settings.c_compiler}`; "
            "install gcc or clang, or build the object yourself"
        )
    if clang := find_program("clang"):
        return [clang, f"--target={processor.triple}", *(["-emit-llvm"] if as_bitcode else [])]
    wanted = "bitcode" if as_bitcode else processor.architecture
    raise BuildError(f"compiling {source.name} to {wanted} needs clang; install it, or build the object yourself")


def _processor_flags(processor: Processor) -> list[str]:
    cpu = {"host": "native", "generic": ""}.get(processor.cpu, processor.cpu)
    features = sorted(processor.features)
    if processor.architecture == X86_64:
        removed = [f"-mno-{name}" for name in ("avx", "avx2", "avx512f") if cpu and processor.lacks(name)]
        return [*([f"-march={cpu}"] if cpu else []), *(f"-m{name}" for name in features), *removed]
    flags = [f"-mcpu={cpu}"] if cpu and not processor.is_generic else []
    flags += [f"-mabi={processor.abi}"] if processor.abi else []
    if _is_native(processor):  # the compiler may be gcc, which has no way to name LLVM's features
        return flags
    return [*flags, *(word for name in features for word in ("-Xclang", "-target-feature", "-Xclang", f"+{name}"))]


def _cached(key: bytes) -> Build | None:
    try:
        built = msgspec.msgpack.decode(recall("objects", key) or b"", type=Build)
        return built if [digest(path.read_bytes()) for path in built.paths] == list(built.inputs.values()) else None
    except (OSError, msgspec.DecodeError):
        return None


def _compile(place: Scratch, compiler: list[str], tuning: list[str], arguments: list[str], source: Path) -> Build:
    # Read first: if the source is saved while it compiles, the cached build is then stale and not wrong.
    inputs = {os.fsencode(source): digest(source.read_bytes())}
    (place.folder / "mark.h").write_text(f"__attribute__((used)) static const char {MARK} = 0;\n")
    output = ["-include", "mark.h", f"-fdebug-prefix-map={place.folder}=/", "-c", "-o", "object"]
    while True:
        done = place.run([*compiler, *tuning, *output, "-MMD", "-MF", "rule", *arguments], _COMPILE_SECONDS)
        complaint = os.fsdecode(done.stderr or done.stdout).strip()
        # A compiler that is older than IREE's LLVM does not know every CPU and feature.
        known = [flag for flag in tuning if not re.search(rf"['(]{re.escape(flag.rpartition('=')[2])}'", complaint)]
        if done.returncode == 0 or known == tuning:
            break
        tuning = known
    if done.returncode:
        raise _failure(source, complaint)
    for header in filter(Path.is_absolute, _prerequisites(os.fsdecode((place.folder / "rule").read_bytes()))):
        inputs.setdefault(os.fsencode(header), digest(header.read_bytes()))
    return Build((place.folder / "object").read_bytes(), inputs)


def _failure(source: Path, complaint: str) -> BuildError:
    if first := _COMPILER_ERROR.search(complaint):
        position = FilePosition(source.parent / first[1], int(first[2]), int(first[3]))
        return BuildError(f"{source.name} does not compile: {position.path.name}:{position.line}: {first[4]}", position)
    return BuildError(f"{source.name} does not compile: {complaint.splitlines()[0] if complaint else 'no message'}")


def _prerequisites(rule: str) -> list[Path]:
    words = re.findall(r"(?:\\[ #]|[^\s\\])+", rule.partition(":")[2])
    return [Path(re.sub(r"\\([ #])", r"\1", word).replace("$$", "$")) for word in words]
