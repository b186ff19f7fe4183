"""`halflow build`: puts a file's objects where IREE finds them, and says how to compile the file."""

from __future__ import annotations

import contextlib
import itertools
import os
from collections.abc import Iterator, Sequence
from enum import StrEnum
from pathlib import Path

from msgspec import Struct

from halflow_compiler.abi.building import BuildError, build
from halflow_compiler.abi.comparing import fits_when_demoted
from halflow_compiler.abi.library import definition_of, read_file
from halflow_compiler.abi.locating import Whereabouts, locate, search_folders
from halflow_compiler.abi.objects import LINK_UNITS, objects_for, targets_of
from halflow_compiler.abi.printing import external_signatures
from halflow_compiler.abi.processors import Processor, processor_of
from halflow_compiler.abi.signature import CSignature
from halflow_compiler.abi.sources import is_file
from halflow_compiler.model.functions import FUNCTIONS
from halflow_compiler.model.targets import Target, devices_around
from halflow_compiler.settings import Settings
from halflow_parser.files import write_atomically
from halflow_parser.ir.tree import Op

_DEVICES = {"cuda": "cuda", "rocm": "hip", "vulkan-spirv": "vulkan", "metal-spirv": "metal"}


class Result(StrEnum):
    BUILT = "built"
    KEPT = "kept"
    FAILED = "cannot build"


class Shipped(Struct, frozen=True):
    written: str  # the path in the MLIR file
    result: Result
    path: Path | None = None
    source: Path | None = None
    reason: str = ""  # why it failed

    def describe(self, folder: Path) -> str:
        if self.path is None:
            return f"{self.result} {self.written}: {self.reason}"
        origin = f" from {short_path(self.source, folder)}" if self.source and self.result is Result.BUILT else ""
        return f"{self.result} {short_path(self.path, folder)}{origin}"


def short_path(path: Path, folder: Path) -> str:
    """From the folder if it is inside, and never like a flag."""
    relative = os.path.relpath(path, folder)
    return str(path) if relative.startswith("..") else f"./{relative}" if relative.startswith("-") else relative


def ship_objects(documents: Sequence[Op], mlir_path: Path, settings: Settings, folder: Path | None) -> list[Shipped]:
    """Builds each object that has a C or C++ source: under `folder`, else where it is or would be found first."""
    wanted: dict[str, list[Target | None]] = {}
    for unit in _link_units(documents):
        targets: list[Target | None] = [*targets_of(unit)] or [None]
        for target in targets:
            for reference in objects_for(unit, target):
                if reference.path and reference.data is None:
                    wanted.setdefault(reference.path, []).append(target)
    return [_ship(written, targets, mlir_path, settings, folder) for written, targets in wanted.items()]


def _link_units(documents: Sequence[Op]) -> Iterator[Op]:
    return (op for document in documents for op in document.walk() if op.name in LINK_UNITS)


def _ship(
    written: str, targets: list[Target | None], mlir_path: Path, settings: Settings, folder: Path | None
) -> Shipped:
    found = locate(written, mlir_path, settings)
    source = found.c_source if all(target is None or target.is_cpu for target in targets) else None
    try:
        if source is None:
            return Shipped(written, Result.KEPT, _check_ready_made(found), found.source)
        path = (folder.absolute() / written if folder else found.path) or _first_place(written, mlir_path, settings)
        is_foreign = (path.exists() or path.is_symlink()) and not read_file(path).is_made_by_halflow
        if is_foreign and path == found.path and not found.needs_build:
            return Shipped(written, Result.KEPT, path, source)
        if is_foreign:
            raise BuildError(
                f"{path} is in the way, and halflow did not make it; remove it, or pass another --output-dir"
            )
        content = build(source, _common_processor(targets), settings, as_bitcode=path.suffix == ".bc").content
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, content)
    except BuildError as error:
        return Shipped(written, Result.FAILED, reason=str(error))
    except OSError as error:
        return Shipped(
            written, Result.FAILED, reason=f"{error.filename or written} cannot be written: {error.strerror}"
        )
    return Shipped(written, Result.BUILT, path, source)


def _check_ready_made(found: Whereabouts) -> Path:
    if found.source and found.needs_build:
        raise BuildError(f"halflow compiles C and C++ for CPUs, and not {found.source.name}; build it yourself")
    if found.path is None:
        raise BuildError("neither it nor a source for it can be found")
    return found.path


def _first_place(written: str, mlir_path: Path, settings: Settings) -> Path:
    """A path such as `samples/cpu/kernel.o` is meant from the folder in which `samples/cpu` exists."""
    places = [folder / written for folder in search_folders(mlir_path, settings)]
    home = mlir_path.absolute().parent
    return next((place for place in places if place.parent == home), places[0])


def _common_processor(targets: list[Target | None]) -> Processor:
    """One object may serve several variants, and then uses only what all of them have."""
    processor, *others = dict.fromkeys(map(processor_of, targets))
    for other in others:
        if other.architecture != processor.architecture:
            raise BuildError(
                f"it is listed for both {processor.architecture} and {other.architecture}; give each its own"
            )
        processor = processor.limited_to(other.features)
    return processor


def search_path(shipped: Sequence[Shipped]) -> list[Path]:
    """The folders against which IREE must resolve the paths as they are written."""
    folders = []
    for each in shipped:
        if each.path and not Path(each.written).is_absolute():
            folders.append(Path(*each.path.parts[: -len(Path(each.written).parts)]))
    return list(dict.fromkeys(folders))


def shadows(shipped: Sequence[Shipped], working_folder: Path) -> Iterator[Path]:
    """The files that IREE, started in a folder, would take in place of these objects."""
    for each in shipped:
        places = (folder / each.written for folder in (working_folder, *search_path(shipped)))
        first = next(filter(is_file, places), None)
        with contextlib.suppress(OSError):
            if each.path and first and first.read_bytes() != each.path.read_bytes():
                yield first


def compile_flags(documents: Sequence[Op], mlir_path: Path, settings: Settings) -> list[str]:
    """What `iree-compile` needs to be told, because the text does not say it or because its default breaks a call."""
    functions = (op for document in documents for op in document.walk() if op.name in FUNCTIONS)
    names_devices = any(map(devices_around, list(_link_units(documents)) or itertools.islice(functions, 1)))
    signatures = (each for document in documents for each in external_signatures(document))
    keeps_f64 = any(_needs_f64(each, mlir_path, settings) for each in signatures if each.uses_f64)
    flags = [] if names_devices else _device_flags(_main_target(documents))
    return [*flags, "--iree-input-demote-f64-to-f32=false"] if keeps_f64 else flags


def device_name(documents: Sequence[Op]) -> str:
    """For `iree-run-module`."""
    target = _main_target(documents)
    return _DEVICES.get(target.backend if target else "", "local-task")


def _main_target(documents: Sequence[Op]) -> Target | None:
    """One that this machine can load, if there is any."""
    targets = [target for unit in _link_units(documents) for target in targets_of(unit)]
    return min(targets, key=lambda each: (not each.loads_on_x86_64, each.backend in _DEVICES), default=None)


def _needs_f64(signature: CSignature, mlir_path: Path, settings: Settings) -> bool:
    found = definition_of(signature.op, mlir_path, settings)
    return not (found and found.prototype and fits_when_demoted(signature, found.prototype))


def _device_flags(target: Target | None) -> list[str]:
    if target and target.backend in _DEVICES:
        return [f"--iree-hal-target-device={_DEVICES[target.backend]}"]
    processor = processor_of(target)
    flags = ["--iree-hal-target-device=local", "--iree-hal-local-target-device-backends=llvm-cpu"]
    flags.append(f"--iree-llvmcpu-target-cpu={processor.cpu or 'generic'}")
    if target and not target.loads_on_x86_64:
        flags.append(f"--iree-llvmcpu-target-triple={processor.triple}")
    if target and target.format.startswith("system-"):
        flags.append("--iree-llvmcpu-link-embedded=false")
    return flags
