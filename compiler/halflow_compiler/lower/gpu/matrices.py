"""The matrix instructions of AMD's and NVIDIA's dialects."""

from __future__ import annotations

import re
from collections.abc import Sequence

from llvmlite import ir

from halflow_compiler.lower.core.context import Lowering
from halflow_compiler.lower.core.registry import lowers, unsupported
from halflow_compiler.lower.gpu.arithmetic import fp8_of
from halflow_compiler.lower.gpu.lanes import bytes_of
from halflow_compiler.lower.gpu.products import Product
from halflow_compiler.lower.llvm.values import INT32, Lowered, constant, llvm_type, vector_constant, width_of
from halflow_compiler.model.matrix_layouts import MatrixInstruction, in_ptx_order, instruction_for, with_sparse_a
from halflow_parser.ir.attributes import DialectAttr, as_integer, as_string
from halflow_parser.ir.tree import Op
from halflow_parser.ir.types import BF16, F16, F32, F64, I8, I32, FloatType, Type, bit_width, element_of
from halflow_parser.ops.vocabulary import known_names

_ROCDL_NAME = re.compile(r"rocdl\.\w+\.(\w+)\.(\d+)x(\d+)x(\d+)\.?([a-z0-9]+)(?:[._]([a-z]+8))?(?:\.1k)?")
_ELEMENTS: dict[str, Type] = {"f16": F16, "bf16": BF16, "f32": F32, "f64": F64, "i8": I8, "iu8": I8, "i32": I32}
_ELEMENTS |= {"e4m3": FloatType("f8E4M3FN", 8), "e5m2": FloatType("f8E5M2", 8)}
_MODIFIERS = (
    "cbsz",
    "abid",
    "blgp",
    "reducePrecision",
    "negateA",
    "negateB",
    "negateC",
    "clamp",
    "modC",
    "tf32Enabled",
)
_MFMA_LANES = 64


def _is_set(op: Op, name: str) -> bool:
    value = op.attributes.get(name)
    return value is not None and as_integer(value) != 0 and (as_string(value) or str(value)) != "none"


def _refuse_modifiers(op: Op) -> None:
    for name in filter(lambda name: _is_set(op, name), _MODIFIERS):
        raise unsupported(op, f"with `{name}`")


def _instruction(op: Op, families: Sequence[str], shape: str, types: tuple[Type, ...]) -> MatrixInstruction:
    _refuse_modifiers(op)
    for family in families:
        if found := instruction_for(family, shape, types):
            return found
    raise unsupported(op, f"as {shape} on {types[0]} and {types[2]}, whose layout is not modelled")


def _shape_and_types(op: Op) -> tuple[list[int], tuple[Type, ...]]:
    """m, n and k, and the elements of A, B and C."""
    if op.name.startswith("amdgpu."):
        return [op.integer(name) or 1 for name in "mnk"], tuple(element_of(value.type) for value in op.operands()[:3])
    match = _ROCDL_NAME.fullmatch(op.name)
    if match is None:
        raise unsupported(op)
    c, m, n, k, a, b = match.groups()
    return [int(m), int(n), int(k)], tuple(_element(op, name) for name in (a, b or a, c))


def _element(op: Op, name: str) -> Type:
    if name in ("fp8", "bf8"):
        return fp8_of(op, name)
    if name not in _ELEMENTS:
        raise unsupported(op, f"on {name}")
    return _ELEMENTS[name]


def _rocdl(family: str) -> list[str]:
    return [name for name in known_names("", "rocdl") if name.startswith(f"rocdl.{family}.") and ".scale" not in name]


@lowers("amdgpu.mfma", *_rocdl("mfma"))
def _mfma(cx: Lowering, op: Op) -> Lowered:
    (m, n, k), types = _shape_and_types(op)
    registers = [cx[value] for value in op.operands()]
    blocks = (width_of(registers[2]) or 1) * _MFMA_LANES // (m * n)
    shape = f"{m}x{n}x{k}" + (f"x{blocks}B" if blocks > 1 else "")
    return Product(cx, op, _instruction(op, ["MFMA"], shape, types)).of(*registers)


@lowers("amdgpu.sparse_mfma", *_rocdl("smfmac"))
def _sparse_mfma(cx: Lowering, op: Op) -> Lowered:
    """Two bits of the index give each element of A its place among four."""
    b, ((m, n, k), types) = cx.b, _shape_and_types(op)
    packed, right, sums, index = (cx[value] for value in op.operands())
    bits, count = bit_width(types[0]) or 0, k // 8
    _refuse_modifiers(op)
    if (m, n) != (16, 16) or bytes_of(packed) * 8 != count * bits or bytes_of(index) != 4 or count > 16:
        raise unsupported(op, f"as {m}x{n}x{k} on {types[0]}, whose layout is not modelled")
    kept = b.bitcast(packed, ir.VectorType(ir.IntType(bits), count))
    places = b.lshr(b.splat(b.bitcast(index, INT32), count), vector_constant(INT32, range(0, 2 * count, 2)))
    places = b.and_(places, constant(places.type, 3))
    dense = ir.Constant(ir.VectorType(ir.IntType(bits), 2 * count), None)
    for which in range(2):
        sources = [place // 4 * 2 + which for place in range(2 * count)]
        is_here = b.icmp_unsigned("==", b.shuffle(places, sources), vector_constant(INT32, [0, 1, 2, 3] * (count // 2)))
        dense = b.select(is_here, b.shuffle(kept, sources), dense)
    return Product(cx, op, with_sparse_a(k, types)).of(dense, right, sums)


@lowers("amdgpu.wmma", *_rocdl("wmma"))
def _wmma(cx: Lowering, op: Op) -> Lowered:
    b, ((m, n, k), types) = cx.b, _shape_and_types(op)
    left, right, sums = (cx[value] for value in op.operands())
    has_whole_rows = bytes_of(left) * 8 == k * (bit_width(types[0]) or 0)
    instruction = _instruction(op, ["WMMAR3"] if has_whole_rows else ["WMMAR4", "WMMA"], f"{m}x{n}x{k}", types)
    is_rocdl = op.name.startswith("rocdl.")
    signs = [_is_set(op, f"sign{name}") if is_rocdl else not _is_set(op, f"unsigned{name}") for name in "AB"]
    product = Product(cx, op, instruction, signs)
    if not has_whole_rows or width_of(sums) != 16:
        return product.of(left, right, sums)
    # RDNA3 keeps a 16-bit sum in one half of each register, and leaves the other half alone.
    half = int(_is_set(op, "opsel") or _is_set(op, "subwordOffset"))
    result = product.of(left, right, b.shuffle(sums, range(half, 16, 2)))
    spread = b.shuffle(result, [lane // 2 for lane in range(16)])
    return b.shuffle(sums, [lane + 16 * (lane % 2 == half) for lane in range(16)], spread)


def _mma_sync(cx: Lowering, op: Op, shape: Sequence[int | None], types: tuple[Type, ...]) -> Product:
    return Product(cx, op, in_ptx_order(_instruction(op, ["NV_MMA_SYNC"], "x".join(map(str, shape)), types)))


@lowers("nvgpu.mma.sync")
def _vector_mma_sync(cx: Lowering, op: Op) -> Lowered:
    types = tuple(element_of(value.type) for value in op.operands())
    return _mma_sync(cx, op, op.integers("mmaShape") or (), types).of(*(cx[value] for value in op.operands()))


def _ptx_element(op: Op, operand: str) -> Type:
    """Where it is not stated, it is that of the registers."""
    stated = op.attributes.get(f"multiplicand{operand}PtxType") or element_of(op.operand(f"operand{operand}").type)
    return _element(op, str(stated).rpartition("<")[2].strip(">"))


@lowers("nvvm.mma.sync")
def _register_mma_sync(cx: Lowering, op: Op) -> Lowered:
    b, shape, sums = cx.b, op.attributes.get("shape"), op.operands("operandC")
    if not isinstance(shape, DialectAttr) or (op.string("layoutA"), op.string("layoutB")) != ("row", "col"):
        raise unsupported(op, "unless A is in rows and B in columns")
    if not all(op.operands(f"operand{name}") for name in "ABC"):
        raise unsupported(op, "without registers of A, B and C")
    factors = (_ptx_element(op, name) for name in "AB")
    product = _mma_sync(cx, op, [as_integer(shape.get(name)) for name in "mnk"], (*factors, element_of(sums[0].type)))

    def joined(group: str) -> ir.Value:
        registers = ir.Constant(ir.VectorType(INT32, len(op.operands(group))), None)
        for position, value in enumerate(op.operands(group)):
            registers = b.insert_element(registers, b.bitcast(cx[value], INT32), INT32(position))
        return registers

    registers = product.of(*(joined(f"operand{name}") for name in "ABC"))
    result = ir.Constant(llvm_type(op.result.type), None)
    for position, value in enumerate(sums):
        result = b.insert_value(
            result, b.bitcast(b.extract_element(registers, INT32(position)), cx[value].type), position
        )
    return result
