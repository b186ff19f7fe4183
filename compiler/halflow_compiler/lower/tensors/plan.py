"""The tensors of one function. Fusion says which of them get memory, and lifetimes for how long."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TypeAlias, TypeVar

from llvmlite import ir

from halflow_compiler.lower.core import guards
from halflow_compiler.lower.core.context import Lowering
from halflow_compiler.lower.core.registry import lowers
from halflow_compiler.lower.llvm import memory
from halflow_compiler.lower.llvm.values import Buffer, Index
from halflow_compiler.lower.tensors import fusion
from halflow_compiler.lower.tensors.lifetimes import Lifetimes, home_of
from halflow_compiler.lower.tensors.tensor import Computed, Stored, Tensor, Undefined
from halflow_compiler.lower.tensors.traits import TRAITS, Cost, Reading, Traits, family_of
from halflow_parser.ir.tree import Block, Op, Use, Value
from halflow_parser.ir.types import TensorType, Type

Result: TypeAlias = "Tensor | Buffer | Index"
TensorLowering = Callable[["Plan", Op], "Result | Sequence[Result] | None"]
L = TypeVar("L", bound=TensorLowering)

_LOWERINGS: dict[str, TensorLowering] = {}


def lowers_tensors(
    *names: str,
    reads: Mapping[str, Reading] | Callable[[Use], Reading] | None = None,
    cost: Cost | Callable[[Op], Cost] = Cost.EAGER,
) -> Callable[[L], L]:
    """Registers `lower(plan, op)`, which returns the op's results, together with the op's `Traits`."""

    def register(lowering: L) -> L:
        @lowers(*names)
        def lower(cx: Lowering, op: Op) -> None:
            assert isinstance(cx.tensors, Plan)
            cx.tensors.bind_results(op, lowering(cx.tensors, op))

        _LOWERINGS.update(dict.fromkeys(names, lowering))
        TRAITS.update(dict.fromkeys(names, Traits(reads or {}, cost)))
        return lowering

    return register


class Plan:
    """Implements `unit.TensorPlan`."""

    def __init__(self, cx: Lowering) -> None:
        self.cx = cx
        self.loop_indices: Sequence[ir.Value] = ()  # for `linalg.index` in a body that is emitted op by op
        self._tensors: dict[Value, Tensor] = {}
        self._lifetimes = Lifetimes(cx)
        self._fused: dict[Block, set[Op]] = {}

    def lower(self, op: Op) -> bool:
        family = family_of(op)
        if family is not None:
            self.bind_results(op, _LOWERINGS[family](self, op))
        return family is not None

    def define(self, value: Value, buffer: Buffer, *, owned: bool) -> None:
        self._set(value, self.owning(buffer, home_of(value)) if owned else Stored(buffer))

    def read(self, value: Value) -> Buffer:
        return self.stored(value).buffer

    def take(self, value: Value, user: Op) -> Buffer:
        tensor = self._tensors[value]
        if isinstance(tensor, Stored) and tensor.is_whole:
            (allocation,) = tensor.holds
            if self._lifetimes.give_away(allocation, user):
                return tensor.buffer
        buffer = self.cx.allocate(tensor.element, tensor.sizes)
        tensor.write(self.cx, buffer)
        return buffer

    def peek(self, value: Value) -> Buffer | None:
        tensor = self._tensors.get(value)
        is_empty = value.producer is not None and value.op.name.endswith(".empty")
        return tensor.buffer if isinstance(tensor, Stored) and not is_empty else None

    def finish(self, op: Op) -> None:
        self._lifetimes.finish(op)

    def leave(self, block: Block) -> None:
        self._lifetimes.leave(block)

    def __getitem__(self, value: Value) -> Tensor:
        """A tensor, or the present contents of a memref."""
        return self._tensors[value] if isinstance(value.type, TensorType) else Stored(self.cx.buffer(value))

    def sizes(self, value: Value) -> tuple[Index, ...]:
        return self[value].sizes

    def computed(self, value: Value) -> Computed:
        tensor = self[value]
        return tensor if isinstance(tensor, Computed) else self.stored(value)

    def stored(self, value: Value) -> Stored:
        """Gives a fused tensor memory after all. Only an op of the value's own block may ask for that."""
        tensor = self[value]
        return tensor if isinstance(tensor, Stored) else self.copy(value)

    def dense(self, value: Value, user: Op) -> Stored:
        """The tensor in row-major order."""
        tensor = self.stored(value)
        return tensor if memory.is_dense(tensor.buffer) else self.materialize(tensor, block_of(user))

    def copy(self, value: Value) -> Stored:
        """Moves a tensor to memory of its own."""
        stored = self.materialize(self._tensors[value], home_of(value))
        self._set(value, stored)
        return stored

    def materialize(self, tensor: Tensor, block: Block) -> Stored:
        stored = self.allocate(tensor.element, tensor.sizes, block)
        tensor.write(self.cx, stored.buffer)
        return stored

    def allocate(self, element: Type, sizes: Sequence[Index], block: Block) -> Stored:
        """It lasts until the block's current op has been lowered, or for as long as a result holds it."""
        return self.owning(self.cx.allocate(element, sizes), block)

    def owning(self, buffer: Buffer, block: Block) -> Stored:
        return Stored(buffer, [self._lifetimes.own(buffer, block)], is_whole=True)

    def destination(self, value: Value, user: Op) -> Stored:
        """What an op updates in place: a memref itself, or a tensor that nothing else will read."""
        if not isinstance(value.type, TensorType):
            return self.blank(value, user)
        return self.owning(self.take(value, user), block_of(user))

    def blank(self, value: Value, user: Op) -> Stored:
        """What an op overwrites: a memref itself, or new memory in the shape of a tensor."""
        if isinstance(value.type, TensorType):
            return self.allocate(value.type.element, self.sizes(value), block_of(user))
        guards.check_view(self.cx, user, self.cx.buffer(value), writes=True)
        return Stored(self.cx.buffer(value))

    def bind_results(self, op: Op, results: Result | Sequence[Result] | None) -> None:
        listed = results if isinstance(results, Sequence) else [] if results is None else [results]
        # An op on memrefs gives its outputs too, but has no results.
        for value, result in zip(op.results, listed, strict=bool(op.results)):
            if not isinstance(result, Tensor):
                self.cx.bind(value, result)
            elif isinstance(result, Stored) or self._is_fused(op, result):
                self._set(value, result)
            else:
                self._set(value, self.materialize(result, block_of(op)))

    def _is_fused(self, op: Op, result: Tensor) -> bool:
        if self.cx.is_host and not self.cx.options.fuse and not isinstance(result, Undefined):
            return False
        block = block_of(op)
        if block not in self._fused:
            self._fused[block] = fusion.fused_ops(block)
        return op in self._fused[block]

    def _set(self, value: Value, tensor: Tensor) -> None:
        self._tensors[value] = tensor
        self._lifetimes.hold(value, tensor.holds)


def block_of(op: Op) -> Block:
    assert op.block is not None
    return op.block
