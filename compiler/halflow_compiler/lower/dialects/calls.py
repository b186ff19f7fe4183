"""Calls of MLIR functions and of C, whose signatures `abi.signature` has lowered."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from llvmlite import ir

from halflow_compiler.abi.calls import UKERNEL
from halflow_compiler.abi.signature import Convention, CSignature, Parameter, Part, signature_of
from halflow_compiler.backend.native import External, ExternalCall, FaultKind, LoweringError
from halflow_compiler.diagnostics import Related
from halflow_compiler.lower.core import flattening
from halflow_compiler.lower.core.context import Lowering
from halflow_compiler.lower.core.guards import fault_if
from halflow_compiler.lower.core.regions import call_region
from halflow_compiler.lower.core.registry import lowers, unsupported
from halflow_compiler.lower.core.workgroup import CURSOR, CURSOR_CALL
from halflow_compiler.lower.dialects.memref import aligned_pointer, laid_out
from halflow_compiler.lower.llvm.builder import Builder
from halflow_compiler.lower.llvm.values import INT32, POINTER, VOID, WORD, Buffer, Lowered, Origin, llvm_type, word
from halflow_compiler.model import functions
from halflow_compiler.model.functions import body_of, callee_of
from halflow_parser.ir.tree import Op, Region, Value
from halflow_parser.ir.types import (
    BF16,
    F16,
    I1,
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
    returned = iter(_call_c(cx, op, signature, [*inputs, *outputs, *others]))
    pairs = zip(op.operands("outputs"), outputs, strict=True)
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
    arguments = [
        slot if parameter.part is Part.RESULT else _argument(cx, op, signature, parameter, operands)
        for parameter in signature.parameters
    ]
    with _calling(cx, op, signature):
        if signature.is_packed:
            returned = _call_import(cx, op, signature, result, arguments)
        else:
            returned = _call_directly(cx, op, signature, VOID if slot else result, [_promote(b, a) for a in arguments])
    if slot is not None:
        returned = b.load(slot, typ=result)
    types = list(signature.result_types)
    values = [returned] if len(types) == 1 else [b.extract_value(returned, n) for n in range(len(types))]
    return [_from_c(cx, type_, value) for type_, value in zip(types, values, strict=True)]


@contextmanager
def _calling(cx: Lowering, op: Op, signature: CSignature) -> Iterator[None]:
    """Leaves the call's site where the runner finds it, should the C code crash or hang."""
    if not cx.options.guards:
        yield
        return
    place = cx.b.advance(cx.b.read_word(cx.workgroup, CURSOR, POINTER), WORD, CURSOR_CALL)
    cx.b.publish(word(cx.unit.site(ExternalCall(op, symbol=signature.symbol))), place)
    yield
    cx.b.publish(word(0), place)


def _call_directly(cx: Lowering, op: Op, signature: CSignature, result: ir.Type, arguments: list[ir.Value]) -> ir.Value:
    cx.unit.externals.setdefault(signature.symbol, External(signature.symbol, signature.symbol, op))
    returned = cx.b.call_symbol(signature.symbol, result, arguments)
    cx.unit.module.globals[signature.symbol].attributes.add("nobuiltin")  # the user's `exp` need not be libm's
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
        return cx.unit.constant(_processor_data(cx.unit.features))
    operand, value = operands[parameter.operand], op.operands()[parameter.operand]
    if not isinstance(operand, Buffer):
        return b.bitcast(operand, _c_scalar(value.type))
    is_ukernel = signature.convention is Convention.UKERNEL
    base, offset = (operand.base, operand.offset) if is_ukernel else aligned_pointer(cx, operand, value)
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


def _processor_data(features: frozenset[str]) -> bytes:
    runs = (enumerate(names.split(), first) for first, names in _FEATURE_BITS.items())
    bits = sum(1 << bit for run in runs for bit, name in run if name in features)
    return bits.to_bytes(_PROCESSOR_DATA_BYTES, "little")


def _c_scalar(type_: Type) -> ir.Type:
    """C passes both 16-bit floats in a float register."""
    return ir.HalfType() if type_ in (F16, BF16) else llvm_type(type_)


def _promote(b: Builder, value: ir.Value) -> ir.Value:
    """Code from clang expects narrow integers to arrive extended."""
    is_narrow = isinstance(value.type, ir.IntType) and value.type.width < 32
    return b.resize(value, 32, signed=value.type != llvm_type(I1)) if is_narrow else value


def _result_type(op: Op, signature: CSignature) -> ir.Type:
    def lowered(type_: Type) -> ir.Type:
        if isinstance(type_, UnrankedType):
            raise unsupported(op, f"of a C function that returns {type_}")
        if not isinstance(type_, MemRefType):
            return _c_scalar(type_)
        if signature.convention in (Convention.BARE_POINTER, Convention.UKERNEL):
            return POINTER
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
