"""linalg.pack and linalg.unpack, which are transposes of a padded and split view."""

from __future__ import annotations

from collections.abc import Sequence

from halflow_compiler.lower.core.registry import unsupported
from halflow_compiler.lower.llvm import memory
from halflow_compiler.lower.llvm.values import Buffer, Index
from halflow_compiler.lower.tensors import shapes
from halflow_compiler.lower.tensors.bodies import is_tensor
from halflow_compiler.lower.tensors.loops.expressions import Linear, Subscripts
from halflow_compiler.lower.tensors.ops.slices import padded
from halflow_compiler.lower.tensors.plan import Plan, block_of, lowers_tensors
from halflow_compiler.lower.tensors.tensor import Computed, Stored, Tensor, filled
from halflow_compiler.lower.tensors.traits import Cost, Reading
from halflow_parser.ir.tree import Op

_READS = {"source": Reading.ONCE, "dest": Reading.SHAPE}


class _Layout:
    """How the dimensions of the packed operand lie in the plain one."""

    def __init__(self, plan: Plan, op: Op, packed: Sequence[Index], rank: int) -> None:
        self._b = plan.cx.b
        outer = op.integers("outer_dims_perm") or list(range(rank))
        inner = op.integers("inner_dims_pos") or []
        if sorted(outer) != list(range(rank)) or len(packed) != rank + len(inner) or not set(inner) <= set(outer):
            raise unsupported(op, "with dimension lists that do not fit its operands")
        tiles = dict(zip(inner, packed[rank:], strict=True))
        self.steps = [(dim, tiles.get(dim, 1)) for dim in outer] + [(dim, 1) for dim in inner]
        self.whole_sizes = [self._b.times(packed[outer.index(dim)], tiles.get(dim, 1)) for dim in range(rank)]
        self._packed = tuple(packed)

    def packed_view(self, plain: Buffer) -> Buffer:
        strides = tuple(self._b.times(plain.strides[dim], step) for dim, step in self.steps)
        return Buffer(plain.element, plain.base, plain.offset, self._packed, strides, plain.origin)

    def plain_subscripts(self, at: Subscripts) -> Subscripts:
        plain: dict[int, Linear] = {}
        for index, (dim, step) in zip(at, self.steps, strict=True):
            plain[dim] = index * step + plain.get(dim, 0)
        return tuple(plain[dim] for dim in range(len(plain)))

    def is_exact(self, sizes: Sequence[Index]) -> bool:
        pairs = zip(sizes, self.whole_sizes, strict=True)
        return all(size is whole or (isinstance(size, int) and size == whole) for size, whole in pairs)


def _require_fit(plan: Plan, op: Op, sizes: Sequence[Index], comparison: str, layout: _Layout) -> None:
    for dim, (size, whole) in enumerate(zip(sizes, layout.whole_sizes, strict=True)):
        message = f"dimension {dim} has {{0}} elements, but its tiles hold {{1}}"
        shapes.require(plan.cx, op, size, comparison, whole, message)


def _deliver(plan: Plan, op: Op, result: Tensor) -> Tensor:
    if not is_tensor(destination := op.operand("dest")):
        result.write(plan.cx, plan.blank(destination, op).buffer)
    return result


@lowers_tensors("linalg.pack", reads=_READS, cost=Cost.FREE)
def _pack(plan: Plan, op: Op) -> Tensor:
    source, sizes = plan.computed(op.operand("source")), plan.sizes(op.operand("dest"))
    layout, padding = _Layout(plan, op, sizes, len(source.sizes)), op.optional_operand("padding_value")
    _require_fit(plan, op, source.sizes, "==" if padding is None else "<=", layout)
    if padding is not None and not layout.is_exact(source.sizes):
        border = filled(source.element, layout.whole_sizes, plan.cx[padding])
        source = plan.materialize(padded(plan, source, [0] * len(source.sizes), border), block_of(op))
    result = Computed(source.element, sizes, [source], lambda at: source.at(layout.plain_subscripts(at)))
    return _deliver(plan, op, result)


@lowers_tensors("linalg.unpack", reads=_READS)
def _unpack(plan: Plan, op: Op) -> Tensor:
    source, sizes = plan.computed(op.operand("source")), plan.sizes(op.operand("dest"))
    layout = _Layout(plan, op, source.sizes, len(sizes))
    _require_fit(plan, op, sizes, "<=", layout)
    whole = plan.allocate(source.element, layout.whole_sizes, block_of(op))
    source.write(plan.cx, layout.packed_view(whole.buffer))
    if layout.is_exact(sizes):
        return _deliver(plan, op, whole)
    return _deliver(plan, op, Stored(memory.subview(plan.cx.b, whole.buffer, [0] * len(sizes), sizes), whole.holds))
