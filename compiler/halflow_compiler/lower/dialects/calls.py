"""Calls of MLIR functions and of C, whose signatures `abi.signature` has lowered."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager

from llvmlite import ir
from msgspec.structs import replace

from halflow_compiler.abi.calls import UKERNEL
from halflow_compiler.abi.ctype import CType, Kind, is_packed
from halflow_compiler.abi.signature import Convention, CSignature, Extension, Parameter, Part, signature_of
from halflow_compiler.backend.native import External, ExternalCall, FaultKind, LoweringError, storage_bits
from halflow_compiler.diagnostics import Related
from halflow_compiler.lower.core import flattening
from halflow_compiler.lower.core.context import Lowering
from halflow_compiler.lower.core.guards import fault_if
from halflow_compiler.lower.core.margins import with_margins
from halflow_compiler.lower.core.regions import call_region
from halflow_compiler.lower.core.registry import lowers, unsupported
from halflow_compiler.lower.core.workgroup import CURSOR, CURSOR_CALL
from halflow_compiler.lower.dialects import descriptors
from halflow_compiler.lower.dialects.memref import laid_out
from halflow_compiler.lower.llvm import memory
from halflow_compiler.lower.llvm.builder import Builder
from halflow_compiler.lower.llvm.values import (
    INT32,
    POINTER,
    VOID,
    WORD,
    Buffer,
    Index,
    Lowered,
    Origin,
    llvm_type,
    vector_constant,
    word,
)
from halflow_compiler.model import functions
from halflow_compiler.model.functions import body_of, callee_of
from halflow_parser.ir.tree import Op, Region, Value
from halflow_parser.ir.types import (
    F16,
    FunctionType,
    MemRefType,
    TensorType,
    Type,
    UnrankedType,
    surely_differ,
)

# The bits of `processor_data[0]` on x86-64, in runs that start at these positions.
_FEATURE_BITS = {
    0: "sse3 ssse3 sse4.1 sse4.2 sse4a",
    10: "avx fma fma4 xop f16c avx2",
    20: "avx512f avx512cd avx512vl avx512dq avx512bw avx512ifma avx512vbmi avx512vpopcntdq avx512vnni avx512vbmi2 "
    "avx512bitalg avx512bf16 avx512fp16",
    50: "amx-tile amx-int8 amx-bf16",
}
_PROCESSOR_DATA_BYTES = 64

BUILT_IN: dict[str, Callable[[Lowering, Op, list[ir.Value]], ir.Value | None]] = {}
"""By symbol, the functions that IREE links in itself. Each takes the C arguments."""


@lowers("func.call", "util.call")
def _call(cx: Lowering, op: Op) -> list[Lowered] | None:
    callee = callee_of(op)
    if callee is None:
        raise LoweringError(op.attribute_location("callee"), f"there is no function {op.attributes.get('callee')}")
    _check_call(op, callee)
    if (body := body_of(callee)) is not None:
        _call_function(cx, op, body)
        return None
    signature = signature_of(callee)
    if signature is None or cx.unit.kernel is None:
        message = f"@{callee.symbol} has no body, and only a dispatch can call C"
        raise LoweringError(op.attribute_location("callee"), message, Related(callee.location, "it is declared here"))
    return _call_c(cx, op, signature, [_operand(cx, value) for value in op.operands()])


def _check_call(op: Op, callee: Op) -> None:
    declared = functions.signature_of(callee)
    written = FunctionType(tuple(value.type for value in op.operands()), tuple(value.type for value in op.results))
    if declared is not None and surely_differ(written, declared):
        message = f"this call has the type {written}, but @{callee.symbol} has {declared}"
        raise LoweringError(op.location, message, Related(callee.location, "it is declared here"))


def _call_function(cx: Lowering, op: Op, body: Region) -> None:
    """The callee borrows tensors, which must be dense."""
    arguments: list[ir.Value] = []
    copies: list[Buffer] = []
    for value in op.operands():
        lowered = cx.dense(value, copies) if isinstance(value.type, TensorType) else cx.values[value]
        arguments += flattening.flatten(cx, value.type, lowered)
    flattening.receive(cx, op.results, call_region(cx, body, arguments))
    for copy in copies:
        cx.release(copy)


@lowers(UKERNEL)
def _microkernel(cx: Lowering, op: Op) -> None:
    signature = signature_of(op)
    if signature is None or cx.unit.kernel is None:
        raise unsupported(op, "outside a dispatch")
    inputs = [_operand(cx, value) for value in op.operands("inputs")]
    outputs = [_operand(cx, value, taker=op) for value in op.operands("outputs")]
    others = [_operand(cx, value) for value in op.operands("other_operands")]
    pairs = list(zip(op.operands("outputs"), outputs, strict=True))
    with ExitStack() as margins:
        guarded = [
            margins.enter_context(with_margins(cx, op, value, out)) if isinstance(value.type, TensorType) else out
            for value, out in pairs
        ]
        returned = iter(_call_c(cx, op, signature, [*inputs, *guarded, *others]))
    written = (buffer for value, buffer in pairs if isinstance(value.type, TensorType))
    for result in op.results:
        if isinstance(result.type, TensorType):
            cx.tensors.define(result, next(written), owned=True)
        else:
            cx.bind(result, next(returned))


def _operand(cx: Lowering, value: Value, taker: Op | None = None) -> Lowered:
    if not isinstance(value.type, TensorType):
        return cx.values[value]
    return cx.tensors.take(value, taker) if taker else cx.tensors.read(value)


def _call_c(cx: Lowering, op: Op, signature: CSignature, operands: Sequence[Lowered]) -> list[Lowered]:
    if not signature.is_complete:
        message = f"{signature.bad_types[0]} cannot be passed to or from the C function `{signature.symbol}`"
        raise LoweringError(op.location, message)
    b, result = cx.b, _result_type(op, signature)
    slot = b.stack(result, align=64) if any(part.part is Part.RESULT for part in signature.parameters) else None
    arguments: list[ir.Value] = []
    for parameter in signature.parameters:
        value = slot if parameter.part is Part.RESULT else _argument(cx, op, signature, parameter, operands)
        is_in_registers = parameter.part is Part.VALUE and not signature.is_packed
        arguments += _in_registers(b, parameter, value) if is_in_registers else [value]
    if signature.is_packed:
        with _calling(cx, op, signature.symbol):
            returned = _call_import(cx, op, signature, result, arguments)
    else:
        returned = call_c_symbol(cx, op, signature.symbol, VOID if slot else result, arguments)
    if slot is not None:
        returned = b.load(slot, typ=result)
    types = list(signature.result_types)
    values = [returned] if len(types) == 1 else [b.extract_value(returned, n) for n in range(len(types))]
    return [_from_c(cx, type_, value) for type_, value in zip(types, values, strict=True)]


@contextmanager
def _calling(cx: Lowering, op: Op, symbol: str) -> Iterator[None]:
    """Leaves the call's site where the runner finds it, should the C code crash or hang."""
    if not cx.options.guards:
        yield
        return
    place = cx.b.advance(cx.b.read_word(cx.workgroup, CURSOR, POINTER), WORD, CURSOR_CALL)
    cx.b.publish(word(cx.unit.site(ExternalCall(op, symbol=symbol))), place)
    yield
    cx.b.publish(word(0), place)


def call_c_symbol(cx: Lowering, op: Op, symbol: str, result: ir.Type, arguments: list[ir.Value]) -> ir.Value:
    """A direct call. IREE leaves the rest of a narrow integer's register undefined, which for a constant is zeros."""
    if symbol in BUILT_IN:
        return BUILT_IN[symbol](cx, op, arguments)
    cx.unit.externals.setdefault(symbol, External(symbol, symbol, op))
    with _calling(cx, op, symbol):
        returned = cx.b.call_symbol(symbol, result, [_widened(cx.b, each, signed=False) for each in arguments])
    cx.unit.module.globals[symbol].attributes.add("nobuiltin")  # the user's `exp` need not be libm's
    return returned


def _call_import(cx: Lowering, op: Op, signature: CSignature, result: ir.Type, arguments: list[ir.Value]) -> ir.Value:
    b, symbol = cx.b, f"halflow.import.{signature.symbol}"
    cx.unit.externals.setdefault(symbol, External(symbol, signature.symbol, op, is_runtime_import=True))
    packed = b.spill([*([] if result == VOID else [ir.Constant(result, None)]), *arguments])
    function, context = (b.read_word(cx.unit.external_data(symbol), n, POINTER) for n in range(2))
    status = b.call_pointer(function, INT32, [packed, context, ir.Constant(POINTER, None)])

    def describe(code: int) -> str:
        return f"the import `{signature.symbol}` failed: it returned {code}"

    fault_if(cx, op, b.icmp_signed("!=", status, INT32(0)), FaultKind.ASSERT, describe, status)
    return None if result == VOID else b.load(packed, typ=result)


def _argument(
    cx: Lowering, op: Op, signature: CSignature, parameter: Parameter, operands: Sequence[Lowered]
) -> ir.Value:
    b = cx.b
    if parameter.operand is None:
        if parameter.part is Part.PROCESSOR_ID:
            return b.call_symbol("sched_getcpu", INT32, [])
        return cx.unit.constant(processor_data(cx.unit.features))
    operand, value = operands[parameter.operand], op.operands()[parameter.operand]
    if not isinstance(operand, Buffer):
        return operand if parameter.part is Part.VALUE else word(0)  # the offset of a ukernel's null pointer
    if signature.convention is Convention.UKERNEL:
        start, offset = descriptors.base_and_offset(cx, op, operand, value)
        base = memory.address(b, start)
    else:
        base, offset = descriptors.pointer_and_offset(cx, operand, value)
        operand, offset = _as_bytes(b, operand, offset) if operand.is_packed else (operand, offset)
    match parameter.part:
        case Part.ALLOCATED | Part.ALIGNED:
            return base
        case Part.OFFSET:
            return word(offset)
        case Part.SIZE | Part.STRIDE:
            return word((operand.sizes if parameter.part is Part.SIZE else operand.strides)[parameter.dim])
        case Part.RANK:
            return word(operand.rank)
    descriptor = b.spill([base, base, *map(word, (offset, *operand.sizes, *operand.strides))])
    return descriptor if parameter.part is Part.DESCRIPTOR else b.spill([word(operand.rank), descriptor])


def _as_bytes(b: Builder, buffer: Buffer, offset: Index) -> tuple[Buffer, Index]:
    """IREE flattens a memref of packed elements to the bytes that they span."""
    bits = storage_bits(buffer.element)
    span = functools.reduce(b.greatest, map(b.times, buffer.sizes, buffer.strides), 0)
    size = b.quotient(b.plus(b.times(span, bits), 7), 8)
    flat = replace(buffer, sizes=(size,)[: buffer.rank], strides=(1,)[: buffer.rank])
    return flat, b.quotient(b.times(offset, bits), 8)


def _in_registers(b: Builder, parameter: Parameter, value: ir.Value) -> list[ir.Value]:
    type_, piece = parameter.type, parameter.type.target
    if type_.kind is Kind.COMPLEX and piece:
        parts = [b.extract_value(value, position) for position in range(2)]
    elif isinstance(value.type, ir.VectorType) and type_.kind is not Kind.VECTOR:
        lanes = value.type.count // (type_.size // piece.size if piece else 1)
        starts = range(0, value.type.count, lanes)
        parts = [
            b.shuffle_vector(value, value, vector_constant(INT32, range(start, start + lanes)))
            if lanes > 1
            else b.extract_element(value, INT32(start))
            for start in starts
        ]
    else:
        return [
            _widened(b, value, signed=True) if parameter.extension is Extension.SIGN else _as_float(b, value, type_)
        ]
    return [_as_float(b, part, piece or type_) for part in parts]


def _as_float(b: Builder, value: ir.Value, type_: CType) -> ir.Value:
    """A 16-bit float is an integer here, and travels in a float register."""
    return b.bitcast(value, ir.HalfType()) if (type_.kind, type_.size) == (Kind.FLOAT, 2) else value


def processor_data(features: frozenset[str]) -> bytes:
    runs = (enumerate(names.split(), first) for first, names in _FEATURE_BITS.items())
    bits = sum(1 << bit for run in runs for bit, name in run if name in features)
    return bits.to_bytes(_PROCESSOR_DATA_BYTES, "little")


def _widened(b: Builder, value: ir.Value, *, signed: bool) -> ir.Value:
    is_narrow = isinstance(value.type, ir.IntType) and value.type.width < 32
    return b.resize(value, 32, signed=signed) if is_narrow else value


def _result_type(op: Op, signature: CSignature) -> ir.Type:
    def lowered(type_: Type) -> ir.Type:
        if isinstance(type_, UnrankedType):
            raise unsupported(op, f"of a C function that returns {type_}")
        if not isinstance(type_, MemRefType):
            return ir.HalfType() if type_ == F16 else llvm_type(type_)
        if signature.convention in (Convention.BARE_POINTER, Convention.UKERNEL):
            return POINTER
        if is_packed(type_.element):
            raise unsupported(op, f"of a C function that returns the descriptor of a {type_}")
        return ir.LiteralStructType([POINTER, POINTER, *[WORD] * (1 + 2 * type_.rank)])

    types = [lowered(type_) for type_ in signature.result_types]
    return ir.LiteralStructType(types) if len(types) > 1 else next(iter(types), VOID)


def _from_c(cx: Lowering, type_: Type, value: ir.Value) -> Lowered:
    if not isinstance(type_, MemRefType):
        return cx.b.bitcast(value, llvm_type(type_))
    if value.type == POINTER:
        return laid_out(cx, type_, value, cx.sizes(type_, ()), Origin())
    _, base, offset, *rest = (cx.b.extract_value(value, n) for n in range(len(value.type.elements)))
    return Buffer(type_.element, base, offset, tuple(rest[: type_.rank]), tuple(rest[type_.rank :]))
