"""Reads a GPU object of any format, which its first bytes give away."""

from __future__ import annotations

from halflow_compiler.abi.binary import DamagedObjectError
from halflow_compiler.abi.gpu import hsaco, ptx, spirv
from halflow_compiler.abi.gpu.kernels import Format, GpuObject, UnreadFormatError

_UNREAD = {b"CCOB": "a compressed offload bundle", b"\x50\xed\x55\xba": "a CUDA fat binary"}


def read_gpu_object(content: bytes, expected: Format) -> GpuObject:
    """Raises `DamagedObjectError` or `UnreadFormatError`. The result may have another format than the expected one."""
    if content[:4] in _UNREAD:
        raise UnreadFormatError(f"is {_UNREAD[content[:4]]}, which is not read")
    if content.startswith(spirv.MAGIC):
        return spirv.read_spirv(content)
    if content.startswith((b"\x7fELF", hsaco.BUNDLE)):
        return hsaco.read_hsaco(content)
    if not content:
        raise DamagedObjectError("is empty")
    if expected is Format.PTX or b"\n.target sm_" in content:
        return ptx.read_ptx(content)
    raise DamagedObjectError(f"is not {expected}")
