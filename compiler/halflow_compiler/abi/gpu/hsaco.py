"""Reads the kernels of an AMD code object from its metadata note, also inside one of clang's offload bundles."""

from __future__ import annotations

import re
import struct
from collections.abc import Iterator

import msgspec
from msgspec import Struct, structs

from halflow_compiler.abi.binary import DamagedObjectError, open_elf, read_binary
from halflow_compiler.abi.gpu.kernels import Format, GpuObject, Holds, Kernel, KernelParameter, UnreadFormatError

BUNDLE = b"__CLANG_OFFLOAD_BUNDLE__"
_METADATA_NOTE = 32
_POINTERS = ("global_buffer", "dynamic_shared_pointer")
_HOLDS = dict.fromkeys(("half", "float", "double"), Holds.FLOAT) | dict.fromkeys(
    ("char", "short", "int", "long"), Holds.INTEGER
)


class _Argument(Struct, rename=lambda name: f".{name}"):
    size: int
    value_kind: str
    name: str = ""
    type_name: str = ""


class _Kernel(Struct, rename=lambda name: f".{name}"):
    name: str
    args: list[_Argument] = []
    reqd_workgroup_size: tuple[int, ...] | None = None
    max_flat_workgroup_size: int | None = None
    wavefront_size: int | None = None


class _Metadata(Struct, rename=lambda name: f"amdhsa.{name}"):
    kernels: list[_Kernel] = []
    target: str = ""


def read_hsaco(content: bytes) -> GpuObject:
    if not content.startswith(BUNDLE):
        return _read_elf(content)
    members = [_read_elf(member) for member in _bundled(content) if member]
    if not members:
        raise DamagedObjectError("is an offload bundle that holds no GPU code")
    # The members have the same kernels, but each processor has its own size of a wave.
    kernels = {name: structs.replace(kernel, subgroup_size=None) for name, kernel in members[0].kernels.items()}
    processors = tuple(name for member in members for name in member.processors)
    return members[0] if len(members) == 1 else structs.replace(members[0], kernels=kernels, processors=processors)


def _bundled(content: bytes) -> Iterator[bytes]:
    try:
        position = len(BUNDLE) + 8
        for _ in range(*struct.unpack_from("<Q", content, len(BUNDLE))):
            start, size, name_size = struct.unpack_from("<QQQ", content, position)
            position += 24 + name_size
            if b"amdgcn" in content[position - name_size : position]:
                yield content[start : start + size]
    except (struct.error, OverflowError):
        raise DamagedObjectError("is a truncated or damaged offload bundle") from None


def _read_elf(content: bytes) -> GpuObject:
    files = read_binary(content).files
    if not files:
        raise UnreadFormatError("bundles code that is not yet compiled for a GPU")
    if files[0].architecture == "CUDA":
        raise UnreadFormatError("is a cubin, which is not read; PTX is")
    if files[0].architecture != "AMDGPU":
        raise DamagedObjectError(f"holds {files[0].architecture} code, which is not for a GPU")
    try:
        elf = open_elf(content)
        notes = (note for section in elf.iter_sections("SHT_NOTE") for note in section.iter_notes())
        described = [
            msgspec.msgpack.decode(note["n_descdata"], type=_Metadata)
            for note in notes
            if note["n_name"] == "AMDGPU" and note["n_type"] == _METADATA_NOTE
        ]
    except Exception as error:  # on damaged input, pyelftools raises whatever its parsers happen to hit
        raise DamagedObjectError("has damaged kernel metadata") from error
    if not described:
        raise UnreadFormatError("has no kernel metadata of code object version 3 or later")
    kernels = {kernel.name: _kernel(kernel) for metadata in described for kernel in metadata.kernels}
    return GpuObject(
        Format.HSACO,
        kernels,
        tuple(re.findall(r"gfx[\w-]+", described[0].target)),
        tuple(name for name, symbol in files[0].symbols.items() if symbol.is_function and name not in kernels),
        is_linked=elf["e_type"] == "ET_DYN",
    )


def _kernel(kernel: _Kernel) -> Kernel:
    written = (argument for argument in kernel.args if not argument.value_kind.startswith("hidden_"))
    return Kernel(
        kernel.name,
        tuple(map(_parameter, written)),
        workgroup_size=kernel.reqd_workgroup_size,
        most_threads=kernel.max_flat_workgroup_size,
        subgroup_size=kernel.wavefront_size,
    )


def _parameter(argument: _Argument) -> KernelParameter:
    if argument.value_kind in _POINTERS:
        return KernelParameter(argument.name, argument.type_name or "void*", Holds.POINTER, argument.size)
    is_scalar = argument.value_kind == "by_value" and argument.size <= 8
    holds = _HOLDS.get(argument.type_name.removeprefix("u"), Holds.BITS if is_scalar else Holds.AGGREGATE)
    return KernelParameter(argument.name, argument.type_name or f"b{8 * argument.size}", holds, argument.size)
