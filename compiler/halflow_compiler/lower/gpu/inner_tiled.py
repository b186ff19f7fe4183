"""iree_codegen.inner_tiled with a GPU's matrix instruction, before and after it is dealt to the lanes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import ExitStack

from llvmlite import ir

from halflow_compiler.lower.core.context import Lowering
from halflow_compiler.lower.core.registry import unsupported
from halflow_compiler.lower.gpu.products import Product
from halflow_compiler.lower.llvm import memory
from halflow_compiler.lower.llvm.values import Buffer, Index, llvm_type
from halflow_compiler.lower.tensors import shapes
from halflow_compiler.lower.tensors.plan import Plan, lowers_tensors
from halflow_compiler.lower.tensors.tensor import Stored
from halflow_compiler.lower.tensors.traits import Reading
from halflow_compiler.model.matrix_layouts import MatrixInstruction, instruction_of
from halflow_compiler.model.threads import is_distributed
from halflow_parser.ir.affine import AffineMap, Dim
from halflow_parser.ir.attributes import as_integers, as_items
from halflow_parser.ir.tree import Op, Value
from halflow_parser.ir.types import VectorType


@lowers_tensors("iree_codegen.inner_tiled", reads={"outputs": Reading.WHOLE})
def _inner_tiled(plan: Plan, op: Op) -> Stored | ir.Value:
    cx, operands, instruction = plan.cx, op.operands(), instruction_of(op.attributes.get("kind"))
    if instruction is None or len(operands) != 3:
        raise unsupported(op, f"with {op.attributes.get('kind')}")
    instruction = instruction if is_distributed(op) else instruction.undistributed()
    dims = _outer_dims(op, instruction)
    product = Product(cx, op, instruction)
    if not isinstance(op.result.type, VectorType):
        result = plan.destination(operands[2], op)
        _each_tile(cx, op, product, dims, [*map(plan.read, operands[:2]), result.buffer])
        return result
    if is_distributed(op) and not any(dims):
        return product.of(*(cx[value] for value in operands))
    buffers = [_in_memory(cx, op, value) for value in operands]
    _each_tile(cx, op, product, dims, buffers)
    return cx.b.load(buffers[2].base, typ=llvm_type(op.result.type), align=1)


def _outer_dims(op: Op, instruction: MatrixInstruction) -> list[list[int]]:
    """For each operand, the loop of each of its dimensions but those of the tile."""
    maps = [each for each in as_items(op.attributes.get("indexing_maps")) if isinstance(each, AffineMap)]
    if len(maps) != 3 or not all(isinstance(result, Dim) for each in maps for result in each.results):
        raise unsupported(op, "unless each operand has a map that only picks loops")
    for value, each, layout, element in zip(op.operands(), maps, instruction.layouts, instruction.types, strict=True):
        type_ = shapes.shaped_type(op, value)
        tile = type_.shape[len(each.results) :]
        if type_.element != element or math.prod(size or 0 for size in tile) != layout.registers:
            raise unsupported(op, f"unless each tile of {value.name} has {layout.registers} elements of {element}")
    return [[result.position for result in each.results if isinstance(result, Dim)] for each in maps]


def _in_memory(cx: Lowering, op: Op, vector: Value) -> Buffer:
    type_, slot = shapes.shaped_type(op, vector), cx.b.stack(cx[vector].type)
    cx.b.store(cx[vector], slot, align=1)
    return memory.dense(cx.b, type_.element, slot, cx.sizes(type_, ()))


def _each_tile(cx: Lowering, op: Op, product: Product, dims: list[list[int]], buffers: Sequence[Buffer]) -> None:
    b, counts = cx.b, dict[int, Index]()
    for own, buffer in zip(dims, buffers, strict=True):
        for loop, size in zip(own, buffer.sizes, strict=False):
            shapes.require(
                cx,
                op,
                counts.setdefault(loop, size),
                "==",
                size,
                "a loop has {0} tiles in one operand, and {1} in another",
            )
    # A lane's tile is a plain list of registers, whatever the permutations were.
    orders = [] if is_distributed(op) else [as_integers(each) for each in as_items(op.attributes.get("permutations"))]
    with b.scratch(product.size) as packet, ExitStack() as nest:
        at = {loop: nest.enter_context(b.loop(0, count)).index for loop, count in sorted(counts.items())}
        for operand, buffer in enumerate(buffers):
            tile = _tile(cx, op, buffer, [at[loop] for loop in dims[operand]], orders[operand] if orders else None)
            memory.copy(b, tile, memory.dense(b, tile.element, product.part(packet, operand), tile.sizes))
        memory.copy(b, memory.dense(b, tile.element, product.run(packet), tile.sizes), tile)


def _tile(cx: Lowering, op: Op, buffer: Buffer, outer: list[Index], order: list[int] | None) -> Buffer:
    """With its dimensions in the instruction's order, and none of size 1."""
    inner = list(range(len(outer), buffer.rank))
    if order is not None:
        if sorted(order) != list(range(len(inner))):
            raise unsupported(op, f"with the permutation {order} of a tile of rank {len(inner)}")
        inner = [dim for _, dim in sorted(zip(order, inner, strict=True))]
    view = memory.subview(cx.b, buffer, [*outer, *[0] * len(inner)], buffer.sizes)
    return memory.select_dims(view, [dim for dim in inner if buffer.sizes[dim] != 1])
