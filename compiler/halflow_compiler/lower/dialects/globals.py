"""`memref.global`."""

from __future__ import annotations

from llvmlite import ir
from msgspec.structs import replace

from halflow_compiler.backend.native import ALIGNMENT, LoweringError
from halflow_compiler.lower.core import constants
from halflow_compiler.lower.core.context import Lowering
from halflow_compiler.lower.core.registry import lowers
from halflow_compiler.lower.dialects.memref import is_workgroup_memory, shaped_type
from halflow_compiler.lower.llvm import memory
from halflow_compiler.lower.llvm.values import BYTE, Lowered, Origin
from halflow_parser.ir.attributes import DenseAttr, ResourceAttr, SymbolRef
from halflow_parser.ir.symbols import resolve
from halflow_parser.ir.tree import Op


def global_of(op: Op, attribute: str = "global") -> Op:
    reference = op.attributes.get(attribute)
    found = resolve(op, reference.path) if isinstance(reference, SymbolRef) else None
    if found is None or not found.name.endswith(".global") or not found.understood:
        raise LoweringError(op.attribute_location(attribute), f"there is no global {reference}")
    return found


@lowers("memref.get_global")
def _get_buffer(cx: Lowering, op: Op) -> Lowered:
    global_, type_ = global_of(op, "name"), shaped_type(op, op.result)
    written = global_.attributes.get("initial_value")
    contents = written if isinstance(written, DenseAttr | ResourceAttr) else None
    if contents is not None and "constant" in global_.attributes:
        buffer = constants.constant_buffer(cx, global_, contents)
        return replace(buffer, origin=replace(buffer.origin, is_readonly=1))
    sizes = cx.sizes(type_, ())
    size = memory.byte_size(cx.b, type_.element, sizes)
    if cx.unit.device and is_workgroup_memory(op.result):
        cx.unit.buffers[global_] = cx.unit.device.allocate(cx, global_, size)
    if global_ not in cx.unit.buffers:
        data = bytearray(constants.elements(global_, contents)) if contents else None
        cx.unit.buffers[global_] = cx.unit.variable(ir.ArrayType(BYTE, size), data)
        cx.unit.buffers[global_].align = ALIGNMENT
    return memory.dense(cx.b, type_.element, cx.unit.buffers[global_], sizes, Origin(size))
