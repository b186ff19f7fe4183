"""Affine quantization. All arithmetic on floats is in the type of the scale, as in IREE."""

from __future__ import annotations

from halflow_compiler.lower.core.registry import unsupported
from halflow_compiler.lower.tensors.formulas import Arithmetic
from halflow_compiler.lower.tensors.indexed import IndexedOp, Point
from halflow_compiler.lower.tensors.loops.expressions import Expr
from halflow_compiler.lower.tensors.plan import Plan, lowers_tensors
from halflow_compiler.lower.tensors.tensor import Stored
from halflow_compiler.lower.tensors.traits import Reading
from halflow_parser.ir.tree import Op
from halflow_parser.ir.types import I64, Type, element_of

_INPUT, _SCALE, _ZERO_POINT = range(3)


class _Quantization(IndexedOp):
    def __init__(self, plan: Plan, op: Op) -> None:
        super().__init__(plan, op)
        self.output = len(self.operands) - 1
        if self.output not in (2, 3) or sorted(self.loops[self.output]) != list(range(len(self.sizes))):
            raise unsupported(op, "unless it has an input, a scale, perhaps a zero point, and an output of all loops")
        self.has_zero_point = self.output > _ZERO_POINT
        self.types = [element_of(value.type) for value in self.operands]

    def signed_unless(self, flag: str) -> Arithmetic:
        return Arithmetic(self.op, is_unsigned=flag in self.op.attributes)

    def integer(self, position: int, flag: str, type_: Type, point: Point) -> Expr:
        return self.signed_unless(flag).cast(self.reader(position, self.types[position])(point), type_)


@lowers_tensors("iree_linalg_ext.quantize_affine", reads={"outputs": Reading.SHAPE})
def _quantize(plan: Plan, op: Op) -> Stored:
    it = _Quantization(plan, op)
    math, real = it.arithmetic, it.types[_SCALE]
    if (least := op.integer("quant_min")) is None or (most := op.integer("quant_max")) is None:
        raise unsupported(op, "without `quant_min` and `quant_max`")

    def term(at: Point) -> Expr:
        ratio = math.combine("div", it.reader(_INPUT, real)(at), it.reader(_SCALE, real)(at))
        level = math.call("math.roundeven", [ratio])
        if it.has_zero_point:
            level = math.combine("add", level, it.integer(_ZERO_POINT, "zp_unsigned", real, at))
        level = math.combine(
            "minnumf", math.combine("maxnumf", level, math.number(real, least)), math.number(real, most)
        )
        return it.signed_unless("storage_unsigned").cast(level, it.types[it.output])

    return it.write(it.output, term)


@lowers_tensors("iree_linalg_ext.dequantize_affine", reads={"outputs": Reading.SHAPE})
def _dequantize(plan: Plan, op: Op) -> Stored:
    it = _Quantization(plan, op)
    math, real = it.arithmetic, it.types[_SCALE]

    def term(at: Point) -> Expr:
        level = it.integer(_INPUT, "input_unsigned", I64 if it.has_zero_point else real, at)
        if it.has_zero_point:
            level = math.cast(math.combine("sub", level, it.integer(_ZERO_POINT, "zp_unsigned", I64, at)), real)
        return math.combine("mul", level, it.reader(_SCALE, real)(at))

    return it.write(it.output, term)
