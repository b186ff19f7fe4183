"""Calls and globals."""

from __future__ import annotations

import re

from llvmlite import ir

from halflow_compiler.backend.native import ALIGNMENT, LoweringError
from halflow_compiler.lower.core import constants, workgroup
from halflow_compiler.lower.core.context import Lowering
from halflow_compiler.lower.core.regions import call_region
from halflow_compiler.lower.core.registry import lowers, unsupported
from halflow_compiler.lower.dialects.calls import call_c_symbol
from halflow_compiler.lower.dialects.interface import kernel_around
from halflow_compiler.lower.dialects.llvm.aggregates import constant_of
from halflow_compiler.lower.dialects.llvm.arithmetic import FLOAT_FUNCTIONS, float_function, with_integer
from halflow_compiler.lower.dialects.llvm.pointers import pointee
from halflow_compiler.lower.llvm.values import BIT, BYTE, INT32, VOID, Lowered, Origin, llvm_type, number_in, word
from halflow_compiler.model.executables import Kind
from halflow_compiler.model.functions import body_of, callee_of
from halflow_compiler.model.pointers import layout_in_memory
from halflow_parser.ir.attributes import DenseAttr, ResourceAttr, StringAttr, SymbolRef, TypeAttr
from halflow_parser.ir.symbols import resolve
from halflow_parser.ir.tree import Op
from halflow_parser.ir.types import F16, FloatType

_WORKGROUP_MEMORY = 3  # an address space
IMPORT_KEY = "hal.executable.import.key"
_DEVICE_MATH = re.compile(r"__ocml_(?:native_)?(\w+)_f\d\d|__nv_(?:fast_)?(\w+)")
_DEVICE_PREFIXES = ("__ocml_", "__ockl_", "__nv_")
_GRID_QUERIES = ("__ockl_get_num_groups", "__ockl_get_local_size")
_FLOAT_CLASSES = {"isnan": 0x003, "isinf": 0x204, "finite": 0x1F8, "isfinite": 0x1F8}  # as `llvm.is.fpclass` has them
_WITH_INTEGER = ("ldexp", "powi", "pown")


@lowers("llvm.call")
def _call(cx: Lowering, op: Op) -> list[Lowered]:
    callee, arguments = callee_of(op), [cx[value] for value in op.operands("callee_operands")]
    result = llvm_type(op.result.type) if op.results else VOID
    if "callee" not in op.attributes:
        return [cx.b.call_pointer(arguments[0], result, arguments[1:])][: len(op.results)]
    if callee is None:
        raise LoweringError(op.attribute_location("callee"), f"there is no function {op.attributes['callee']}")
    if (body := body_of(callee)) is not None:
        return list(call_region(cx, body, arguments))
    symbol = callee.symbol or ""
    if symbol in _GRID_QUERIES and isinstance(axis := number_in(arguments[0]), int) and 0 <= axis < 3:
        return [cx.b.resize(_ask_grid(cx, op, symbol, axis), result.width)]
    if "hal.import.static" not in callee.attributes and (computed := _math(cx, op, symbol, arguments)) is not None:
        return [computed]
    if symbol.startswith(_DEVICE_PREFIXES) or "var_callee_type" in op.attributes or cx.unit.kernel is None:
        raise unsupported(op, f"of @{symbol}")
    return _call_c(cx, op, symbol, result, arguments)


def _ask_grid(cx: Lowering, op: Op, symbol: str, axis: int) -> ir.Value:
    sizes = kernel_around(cx, op).thread_counts
    return word(sizes[axis]) if symbol.endswith("size") else cx.b.read_word(cx.workgroup, workgroup.COUNT + axis)


def _math(cx: Lowering, op: Op, symbol: str, arguments: list[ir.Value]) -> ir.Value | None:
    """A function of libm, or its twin in AMD's or NVIDIA's library."""
    device = _DEVICE_MATH.fullmatch(symbol)
    stem = device[1] or device[2] if device else symbol
    if symbol == "__nv_abs":
        return cx.b.intrinsic("abs", arguments[0], BIT(0))
    if device and (classes := _FLOAT_CLASSES.get(stem[:-1])):
        return cx.b.resize(cx.b.intrinsic("is.fpclass", arguments[0], INT32(classes), result=BIT), 32)
    name = next((each for each in (stem, stem.removesuffix("f")) if each in (*FLOAT_FUNCTIONS, *_WITH_INTEGER)), None)
    if name is None or not op.results or not isinstance(op.result.type, FloatType):
        return None
    return (with_integer if name in _WITH_INTEGER else float_function)(cx.b, name, op.result.type, *arguments)


def _call_c(cx: Lowering, op: Op, symbol: str, result: ir.Type, arguments: list[ir.Value]) -> list[Lowered]:
    """C passes an `f16` in a float register, though here it is held as its bits."""
    pairs = zip(op.operands("callee_operands"), arguments, strict=True)
    passed = [cx.b.bitcast(argument, ir.HalfType()) if value.type == F16 else argument for value, argument in pairs]
    is_half = bool(op.results) and op.result.type == F16
    returned = call_c_symbol(cx, op, symbol, ir.HalfType() if is_half else result, passed)
    return [cx.b.bitcast(returned, result)] if op.results else []


def import_ordinals(module: Op) -> list[Op]:
    """The globals from which a CPU kernel reads the number of each runtime import, in the order of those numbers."""
    return [op for op in module.children if op.name == "llvm.mlir.global" and IMPORT_KEY in op.attributes]


@lowers("llvm.mlir.addressof")
def _address(cx: Lowering, op: Op) -> Lowered:
    return _global_memory(cx, op)[0]


@pointee("llvm.mlir.addressof")
def _behind_address(cx: Lowering, op: Op) -> Origin:
    return _global_memory(cx, op)[1]


def _global_memory(cx: Lowering, op: Op) -> tuple[ir.Value, Origin]:
    name = op.attributes.get("global_name")
    variable = resolve(op, name.path) if isinstance(name, SymbolRef) else None
    if variable is None or variable.name != "llvm.mlir.global" or not variable.understood:
        raise unsupported(op, f"of {name}, which is not a global that it can read")
    size, is_constant = _size(cx, variable), "constant" in variable.attributes
    if variable.integer("addr_space") == _WORKGROUP_MEMORY and cx.unit.device:
        return cx.unit.device.allocate(cx, variable, size), Origin(size)
    if variable not in cx.unit.buffers:
        cx.unit.buffers[variable] = _initialized(cx, variable, size)
    return cx.unit.buffers[variable], Origin(size, is_readonly=int(is_constant))


def _size(cx: Lowering, variable: Op) -> int:
    """An array of no elements stands for the memory that the launch gives each workgroup."""
    written = variable.attributes.get("global_type")
    if not isinstance(written, TypeAttr):
        return len((variable.string("value") or "").encode())
    llvm_type(written.type)  # refuses a type whose size is not known
    size, kernel = layout_in_memory(written.type).size, cx.unit.kernel
    if size or kernel is None:
        return size
    if kernel.kind is Kind.BARE and not kernel.local_memory:
        raise unsupported(variable, "without the export, whose `workgroup_local_memory` is its size")
    return kernel.local_memory


def _initialized(cx: Lowering, variable: Op, size: int) -> ir.Value:
    value, written = variable.attributes.get("value"), variable.attributes.get("global_type")
    if IMPORT_KEY in variable.attributes and variable.parent:
        return cx.unit.variable(INT32, import_ordinals(variable.parent).index(variable))
    if value is None or variable.regions:
        raise unsupported(variable, "without a value in its parentheses")
    if isinstance(value, StringAttr):
        data = value.value.encode()
    elif isinstance(value, DenseAttr | ResourceAttr):
        data = constants.elements(variable, value).tobytes()
    elif isinstance(written, TypeAttr):
        initial = constant_of(variable, value, written.type)
        return cx.unit.variable(initial.type, initial.constant)
    if len(data) != size or "\N{REPLACEMENT CHARACTER}" in (variable.string("value") or ""):
        raise unsupported(variable, "with a value whose bytes do not fill its type")
    if "constant" in variable.attributes:
        return cx.unit.constant(data)
    address = cx.unit.variable(ir.ArrayType(BYTE, size), bytearray(data))
    address.align = ALIGNMENT
    return address
