"""Vectors that stand for a whole workgroup's tile. LLVM would take minutes to unroll them, so they get loops.

Such a result lies in a stack slot of its op. It is loaded into registers only if some other kind of op uses it.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Sequence
from contextlib import ExitStack

from llvmlite import ir

from halflow_compiler.backend.native import ALIGNMENT
from halflow_compiler.lower.core import access, constants
from halflow_compiler.lower.core.registry import ELEMENTWISE, unsupported
from halflow_compiler.lower.dialects import vector_reductions as reductions
from halflow_compiler.lower.dialects.vector import check_position, shape_of
from halflow_compiler.lower.llvm import memory, scalars
from halflow_compiler.lower.llvm.values import BIT, BYTE, Buffer, Index, Splat, llvm_type, word
from halflow_compiler.lower.tensors.ops.extensions import each_element
from halflow_compiler.lower.tensors.plan import Plan, Result, lowers_tensors
from halflow_compiler.lower.tensors.traits import IN_LOOPS, LONG_VECTOR_OPS, family_of
from halflow_parser.ir.affine import AffineMap, Dim
from halflow_parser.ir.attributes import DYNAMIC, as_integer, as_items
from halflow_parser.ir.tree import Op, Use, Value
from halflow_parser.ir.types import TensorType, VectorType, element_of

At = Sequence[Index]
Locate = Callable[[At], tuple[list[Index], ir.Value]]  # a lane's indices in a buffer, and whether it takes part
Locator = Callable[["Loops", Op, Buffer], Locate]
_Lowering = Callable[["Loops", Op], "Sequence[Result]"]
_LOWERINGS: dict[str, _Lowering] = {}


def in_loops(*names: str) -> Callable[[_Lowering], _Lowering]:
    def register(lowering: _Lowering) -> _Lowering:
        _LOWERINGS.update(dict.fromkeys(names, lowering))
        IN_LOOPS.update(names)
        return lowering

    return register


class Loops:
    """Lowers one op, or a `vector.mask` with the op inside it."""

    def __init__(self, plan: Plan, holder: Op) -> None:
        self.plan, self.cx, self.b, self.holder = plan, plan.cx, plan.cx.b, holder

    def slot(self, value: Value) -> Buffer:
        element, shape = element_of(value.type), shape_of(value)
        size = memory.byte_size(self.b, element, shape)
        return memory.dense(self.b, element, self.b.stack(BYTE, size, ALIGNMENT), shape)

    def buffer(self, value: Value) -> Buffer:
        """The lanes of a vector, or a scalar as a buffer of rank 0."""
        held = self.cx.values[value]
        if isinstance(held, Buffer):
            return held
        if isinstance(held, Splat):
            return self.made(value, lambda _: held.lane)
        buffer = self.slot(value)
        memory.store(self.b, buffer, [0] * buffer.rank, held)
        return buffer

    def reader(self, value: Value) -> Callable[[At], ir.Value]:
        """A scalar is the same everywhere."""
        held = self.cx.values[value]
        if isinstance(held, Splat) or not isinstance(value.type, VectorType):
            return lambda _: held.lane if isinstance(held, Splat) else held
        return functools.partial(memory.load, self.b, self.buffer(value))

    def mask(self, op: Op) -> Callable[[At], ir.Value]:
        masks = [self.reader(value) for each in dict.fromkeys((self.holder, op)) for value in each.operands("mask")]
        return lambda at: functools.reduce(self.b.and_, (mask(at) for mask in masks), BIT(1))

    def made(self, value: Value, lane: Callable[[At], ir.Value]) -> Buffer:
        buffer = self.slot(value)
        with ExitStack() as nest:
            at = each_element(self.plan, nest, buffer.sizes)
            memory.store(self.b, buffer, at, lane(at))
        return buffer

    def copy(self, value: Value, source: Buffer) -> Buffer:
        return self.made(value, functools.partial(memory.load, self.b, source))

    def accumulate(
        self, total: Buffer, sizes: At, dims: Sequence[int], step: Callable[[At, ir.Value], ir.Value]
    ) -> list[Buffer]:
        """Runs the step at each point of the sizes, on the lane of the total that `dims` select."""
        with ExitStack() as nest:
            at = each_element(self.plan, nest, sizes)
            place = [at[dim] for dim in dims]
            memory.store(self.b, total, place, step(at, memory.load(self.b, total, place)))
        return [total]


@lowers_tensors(LONG_VECTOR_OPS)
def _lower(plan: Plan, holder: Op) -> list[Result]:
    cx, loops = plan.cx, Loops(plan, holder)
    op = holder.children[0] if holder.name == "vector.mask" else holder
    cx.unit.is_tensor_code = False
    made = _LOWERINGS.get(op.name, _elementwise)(loops, op)
    if passthru := holder.optional_operand("passthru"):
        is_set, chosen, other = loops.reader(holder.operand("mask")), made[0], loops.reader(passthru)
        assert isinstance(chosen, Buffer)
        made = [loops.made(op.result, lambda at: cx.b.select(is_set(at), memory.load(cx.b, chosen, at), other(at)))]
    is_traced = cx.unit.picked or (cx.options.trace and cx.is_host)
    results: list[Result] = []
    for value, result in zip(holder.results, made, strict=False):
        if isinstance(result, Buffer) and (is_traced or not all(map(_reads_in_loops, value.uses))):
            width = llvm_type(value.type).count if isinstance(value.type, VectorType) else None
            result = memory.load(cx.b, result, [0] * result.rank, width)
        results.append(result)
    return results


def _reads_in_loops(use: Use) -> bool:
    """The bodies of linalg ops and their like are lowered by other means."""
    user = use.op.parent if use.op.parent and use.op.parent.name == "vector.mask" else use.op
    home = use.value.op.parent
    between = itertools.takewhile(lambda op: op is not home, user.ancestors())
    is_plain = all(op.name.startswith("scf.") for op in between)
    return isinstance(use.value.type, VectorType) and family_of(user) == LONG_VECTOR_OPS and is_plain


def _elementwise(loops: Loops, op: Op) -> list[Buffer]:
    if op.name not in ELEMENTWISE:
        raise unsupported(op, "on vectors this long")
    readers, results = [loops.reader(value) for value in op.operands()], [loops.slot(value) for value in op.results]
    with ExitStack() as nest:
        at = each_element(loops.plan, nest, results[0].sizes)
        for result, lane in zip(results, loops.cx.apply(op, [read(at) for read in readers]), strict=True):
            memory.store(loops.b, result, at, lane)
    return results


@in_loops("vector.shape_cast", "iree_vector_ext.to_layout")
def _reshape(loops: Loops, op: Op) -> list[Buffer]:
    source = loops.buffer(op.operands()[0])
    return [memory.dense(loops.b, source.element, source.base, shape_of(op.result))]


@in_loops("vector.broadcast", "vector.splat")
def _broadcast(loops: Loops, op: Op) -> list[Buffer]:
    (source,) = op.operands()
    read, shape = loops.reader(source), shape_of(source)

    def lane(at: At) -> ir.Value:
        return read([0 if size == 1 else index for size, index in zip(shape, at[len(at) - len(shape) :], strict=True)])

    return [loops.made(op.result, lane)]


@in_loops("vector.transpose")
def _transpose(loops: Loops, op: Op) -> list[Buffer]:
    source = loops.buffer(op.operand("vector"))
    return [loops.copy(op.result, memory.select_dims(source, op.integers("permutation") or []))]


def _part(loops: Loops, op: Op, whole: Value, buffer: Buffer, part: Value) -> Buffer:
    """The lanes that an extract or an insert names, in the shape of the part."""
    dynamic = iter(loops.cx.indices(op.operands("dynamic_position")))
    position = [next(dynamic) if n == DYNAMIC else max(n, 0) for n in op.integers("static_position") or ()]
    for dim, index in enumerate(position):
        check_position(loops.cx, op, whole, dim, index)
    shape = shape_of(part)
    offsets = [*(position or op.integers("offsets") or ()), *[0] * buffer.rank][: buffer.rank]
    view = memory.subview(loops.b, buffer, offsets, [*[1] * (buffer.rank - len(shape)), *shape])
    return memory.select_dims(view, range(buffer.rank - len(shape), buffer.rank))


@in_loops("vector.extract", "vector.extract_strided_slice")
def _extract(loops: Loops, op: Op) -> list[Buffer]:
    source = op.operand("source")
    return [loops.copy(op.result, _part(loops, op, source, loops.buffer(source), op.result))]


@in_loops("vector.insert", "vector.insert_strided_slice")
def _insert(loops: Loops, op: Op) -> list[Buffer]:
    part, whole = op.operand("valueToStore"), op.operand("dest")
    result = loops.made(op.result, loops.reader(whole))
    memory.copy(loops.b, loops.buffer(part), _part(loops, op, whole, result, part))
    return [result]


@in_loops("vector.step")
def _step(loops: Loops, op: Op) -> list[Buffer]:
    return [loops.made(op.result, lambda at: loops.b.resize(word(at[0]), llvm_type(element_of(op.result.type)).width))]


@in_loops("vector.create_mask", "vector.constant_mask")
def _mask(loops: Loops, op: Op) -> list[Buffer]:
    b, bounds = loops.b, loops.cx.indices(op.operands()) or op.integers("mask_dim_sizes") or []
    return [
        loops.made(op.result, lambda at: functools.reduce(b.and_, map(functools.partial(b.compare, "<"), at, bounds)))
    ]


@in_loops("vector.reduction", "vector.multi_reduction")
def _reduce(loops: Loops, op: Op) -> list[Buffer]:
    source, initial, reduced = op.operands()[0], op.optional_operand("acc"), op.integers("reduction_dims")
    read, is_set, shape = loops.reader(source), loops.mask(op), shape_of(source)
    neutral = constants.neutral(reductions.kind_of(op), element_of(source.type))
    total = loops.made(op.result, loops.reader(initial) if initial else lambda _: neutral)
    kept = [] if reduced is None else [dim for dim in range(len(shape)) if dim not in reduced]
    return loops.accumulate(
        total, shape, kept, lambda at, old: reductions.combine(loops.cx, op, old, read(at), is_set(at))
    )


@in_loops("vector.contract")
def _contract(loops: Loops, op: Op) -> list[Buffer]:
    (*sides, kept), (*factors, initial) = reductions.indexed_dims(op), op.operands()
    pairs = list(zip(factors, sides, strict=True))
    sizes = {dim: size for value, dims in pairs for dim, size in zip(dims, shape_of(value), strict=True)}
    readers, is_set, element = [loops.reader(value) for value in factors], loops.mask(op), element_of(initial.type)

    def step(at: At, total: ir.Value) -> ir.Value:
        left, right = (
            scalars.cast(loops.b, read([at[dim] for dim in dims]), element_of(value.type), element, signed=True)
            for read, (value, dims) in zip(readers, pairs, strict=True)
        )
        return reductions.accumulate_product(loops.cx, op, total, left, right, is_set(at))

    return loops.accumulate(loops.made(op.result, loops.reader(initial)), [sizes[n] for n in sorted(sizes)], kept, step)


def _transferred(loops: Loops, op: Op, buffer: Buffer) -> Locate:
    b, first, is_set = loops.b, loops.cx.indices(op.operands("indices")), loops.mask(op)
    rank, map_ = len(shape_of(op.optional_operand("valueToStore") or op.result)), op.attributes.get("permutation_map")
    results = map_.results if isinstance(map_, AffineMap) else map(Dim, range(buffer.rank - rank, buffer.rank))
    axes = {result.position: axis for axis, result in enumerate(results) if isinstance(result, Dim)}
    promises = [as_integer(item) for item in as_items(op.attributes.get("in_bounds"))] or [0] * rank
    if buffer.holds_vectors:
        raise unsupported(op, "on a buffer of vectors")

    def locate(at: At) -> tuple[list[Index], ir.Value]:
        indices = [b.plus(index, at[axes[dim]]) if dim in axes else index for dim, index in enumerate(first)]
        inside = (b.compare("<", indices[dim], buffer.sizes[dim]) for dim in axes if not promises[axes[dim]])
        return indices, functools.reduce(b.and_, inside, is_set([at[axes[dim]] for dim in sorted(axes)]))

    return locate


def _load_if(loops: Loops, op: Op, buffer: Buffer, indices: At, is_read: ir.Value, other: ir.Value) -> ir.Value:
    return loops.b.choose(is_read, lambda: [access.load(loops.cx, op, buffer, indices)], lambda: [other])[0]


@in_loops("vector.transfer_read")
def _read(loops: Loops, op: Op) -> list[Buffer]:
    return read_lanes(loops, op, _transferred)


def read_lanes(loops: Loops, op: Op, locator: Locator) -> list[Buffer]:
    buffer, padding = loops.cx.buffer(op.operand("base")), loops.cx[op.operand("padding")]
    locate = locator(loops, op, buffer)
    return [loops.made(op.result, lambda at: _load_if(loops, op, buffer, *locate(at), padding))]


@in_loops("vector.transfer_write")
def _write(loops: Loops, op: Op) -> list[Result]:
    return write_lanes(loops, op, op.operand("valueToStore"), _transferred)


def write_lanes(loops: Loops, op: Op, value: Value, locator: Locator) -> list[Result]:
    base = op.operand("base")
    result = loops.plan.destination(base, loops.holder) if isinstance(base.type, TensorType) else None
    buffer = result.buffer if result else loops.cx.buffer(base)
    read, locate = loops.reader(value), locator(loops, op, buffer)
    with ExitStack() as nest:
        at = each_element(loops.plan, nest, shape_of(value))
        indices, is_written = locate(at)
        with loops.b.if_then(is_written):
            access.store(loops.cx, op, buffer, indices, read(at))
    return [result] if result else []
