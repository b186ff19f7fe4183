"""The ready-made object behind a GPU export, for each of its targets."""

from __future__ import annotations

import functools
import re

from msgspec import Struct

from halflow_compiler.abi.binary import DamagedObjectError
from halflow_compiler.abi.gpu.kernels import Format, GpuObject, Kernel, UnreadFormatError
from halflow_compiler.abi.library import Contents, Link, LinkedObject
from halflow_compiler.abi.objects import is_prebuilt
from halflow_compiler.model.executables import Export, export_of, variant_around
from halflow_compiler.model.targets import Target
from halflow_parser.ir.attributes import as_string
from halflow_parser.ir.tree import Op

_BACKENDS = ("cuda", "rocm", "vulkan-spirv")  # that take a ready-made object
_FORMATS = {"cuda-nvptx-fb": Format.PTX, "rocm-hsaco-fb": Format.HSACO, "vulkan-spirv-fb": Format.SPIRV}


class LinkedGpuObject(Struct, frozen=True, eq=False):
    target: Target
    linked: LinkedObject
    read: GpuObject | DamagedObjectError | UnreadFormatError

    @property
    def expected(self) -> Format:
        return _FORMATS[self.target.format]

    @property
    def usable(self) -> GpuObject | None:
        """The object, if its kernels can be compared with the exports."""
        read = self.read
        return read if isinstance(read, GpuObject) and read.format is self.expected and not read.is_opencl else None

    @property
    def processor(self) -> str:
        """The target's, such as sm_80 or gfx942; empty if it names none."""
        written = self.target.gpu.get("arch") if self.target.gpu else self.target.configuration.get("target_arch")
        return as_string(written) or ""

    def symbol_of(self, export: Export) -> str:
        """For CUDA and HIP, IREE replaces what an identifier cannot hold."""
        return export.name if self.expected is Format.SPIRV else re.sub(r"\W", "_", export.name, flags=re.ASCII)

    def kernel_of(self, export: Export) -> Kernel | None:
        return self.usable.kernels.get(self.symbol_of(export)) if self.usable else None


def takes_gpu_object(unit: Op, link: Link) -> bool:
    return link.target is not None and link.target.backend in _BACKENDS and is_prebuilt(unit)


def gpu_object_of(unit: Op, link: Link) -> LinkedGpuObject | None:
    """None unless the unit is a ready-made GPU executable whose one object is there."""
    if not takes_gpu_object(unit, link) or link.target is None or len(link.objects) != 1:
        return None
    (linked,) = link.objects
    if linked.stored is None:
        return None
    if link.target.format not in _FORMATS:
        why = f"is for {link.target.format}, whose way of passing arguments halflow does not know"
        return LinkedGpuObject(link.target, linked, UnreadFormatError(why))
    return LinkedGpuObject(link.target, linked, _read(linked.stored, _FORMATS[link.target.format]))


def exports_of(unit: Op) -> list[Export]:
    variant = variant_around(unit)
    return [export for export in (variant.exports if variant else [export_of(unit)]) if export and export.op.understood]


@functools.lru_cache(maxsize=32)
def _read(contents: Contents, expected: Format) -> GpuObject | DamagedObjectError | UnreadFormatError:
    from halflow_compiler.abi.gpu.reading import read_gpu_object  # the readers would slow every cold check down

    if contents.content is None:
        return UnreadFormatError(contents.failure)
    try:
        return read_gpu_object(contents.content, expected)
    except (DamagedObjectError, UnreadFormatError) as error:
        return error
