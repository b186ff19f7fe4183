"""A GPU object that its target cannot load."""

from __future__ import annotations

import re
from collections.abc import Iterator

from halflow_compiler.abi.binary import DamagedObjectError
from halflow_compiler.abi.gpu.kernels import Format, GpuObject
from halflow_compiler.abi.gpu.library import LinkedGpuObject, gpu_object_of, takes_gpu_object
from halflow_compiler.abi.library import Link
from halflow_compiler.checks.abi.c import object_architecture, object_damaged
from halflow_compiler.checks.abi.c.boundary import check_objects
from halflow_compiler.checks.abi.c.unchecked import UNCHECKED
from halflow_compiler.checks.wording import listed
from halflow_compiler.diagnostics import Diagnostic, Severity, rule
from halflow_parser.ir.tree import Op

OBJECT_COUNT = rule(
    "abi/gpu-object-count",
    Severity.ERROR,
    "A CUDA, HIP or Vulkan executable without a `builtin.module` is exactly one object, since IREE links nothing for "
    "it. Put the kernels into one object, or give each object an executable of its own.",
)
KERNEL_CAPABILITY = rule(
    "abi/gpu-kernel-capability",
    Severity.ERROR,
    "A SPIR-V object has the `Kernel` capability, as one compiled from OpenCL C does. Vulkan loads only modules with "
    "`Shader`, and IREE embeds the object unread. Compile the kernel from GLSL, HLSL or Slang, or with clspv.",
)


@check_objects
def gpu_object(unit: Op, link: Link) -> Iterator[Diagnostic]:
    if takes_gpu_object(unit, link) and len(link.objects) > 1:
        message = f"IREE takes one object for a ready-made GPU executable, but this lists {len(link.objects)}"
        yield OBJECT_COUNT.at(link.objects[1].reference.location, message, help="put the kernels into one object")
    if (found := gpu_object_of(unit, link)) is None:
        return
    location, name, read = found.linked.reference.location, found.linked.name, found.read
    if isinstance(read, DamagedObjectError):
        yield object_damaged.RULE.at(location, f"{name} {read}", help="build it again")
    elif not isinstance(read, GpuObject):
        yield UNCHECKED.at(location, f"{name} {read}, so its kernels are not compared with the exports")
    elif read.format is not found.expected:
        message = f"{name} is {read.format}, but the target {found.target.format} loads {found.expected}"
        yield object_architecture.RULE.at(location, message, help="list an object for that target")
    elif read.is_opencl:
        message = f"{name} has the Kernel capability, which is OpenCL's, but Vulkan needs Shader"
        yield KERNEL_CAPABILITY.at(location, message, help="compile it for Vulkan, as with `glslangValidator -V`")
    elif not read.is_linked:
        message = f"{name} is not linked, but HIP loads only a linked code object"
        yield object_damaged.RULE.at(location, message, help="compile it without -c, or link it with `ld.lld -shared`")
    elif not _runs_on(read, found):
        message = f"{name} is compiled for {listed(read.processors)}, but the target is {found.processor}"
        yield object_architecture.RULE.at(location, message, help=f"compile it for {found.processor}")


def _runs_on(read: GpuObject, found: LinkedGpuObject) -> bool:
    """True also when either side does not say. A driver compiles PTX for any later processor."""
    wanted = re.match(r"sm_(\d+)|gfx[0-9a-f]+$", found.processor.partition(":")[0])
    if wanted is None or not read.processors or any("generic" in name for name in read.processors):
        return True
    if read.format is not Format.PTX:
        return wanted[0] in read.processors
    own = re.match(r"sm_(\d+)", read.processors[0])
    return not (own and wanted[1]) or int(own[1]) <= int(wanted[1])
