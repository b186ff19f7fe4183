"""What a GPU object says about its kernels, in one form for PTX, SPIR-V and AMD code objects."""

from __future__ import annotations

from enum import StrEnum

from msgspec import Struct


class Format(StrEnum):
    PTX = "PTX"
    SPIRV = "SPIR-V"
    HSACO = "an AMD code object"


class UnreadFormatError(Exception):
    """The object may be sound, but is in a form that is not read. The message completes "kernel.co ..."."""


class Holds(StrEnum):
    POINTER = "pointer"
    FLOAT = "float"
    AGGREGATE = "struct"
    INTEGER = "integer"
    BITS = "value"  # whose type the object does not record


class KernelParameter(Struct, frozen=True):
    """A parameter of a CUDA or HIP kernel, or a member of a shader's push constants."""

    name: str
    spelling: str  # of its type
    holds: Holds
    size: int
    offset: int = 0  # among the push constants

    def __str__(self) -> str:
        return f"{self.spelling} {self.name}".strip()


class Descriptor(Struct, frozen=True):
    """A resource that a shader uses."""

    name: str
    descriptor_set: int
    number: int
    descriptor_type: str  # storage_buffer or uniform_buffer, as a layout spells them; else what it is
    is_written: bool


class Kernel(Struct, frozen=True):
    name: str
    parameters: tuple[KernelParameter, ...] = ()
    descriptors: tuple[Descriptor, ...] = ()
    push_constants: tuple[KernelParameter, ...] = ()
    workgroup_size: tuple[int, ...] | None = None  # the only one that it can run with
    most_threads: int | None = None  # in a workgroup
    subgroup_size: int | None = None
    stage: str = "GLCompute"  # SPIR-V's execution model
    line: int | None = None  # in a PTX file


class GpuObject(Struct, frozen=True):
    format: Format
    kernels: dict[str, Kernel]
    processors: tuple[str, ...] = ()  # such as sm_80 or gfx942; a bundle has several
    helpers: tuple[str, ...] = ()  # functions that are not entry points
    is_opencl: bool = False  # SPIR-V with the Kernel capability
    is_linked: bool = True  # false for an AMD object that is still relocatable
