"""What a lowering works with: one function's values, builder, tensors and memory."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext

from llvmlite import ir

from halflow_compiler.backend import native
from halflow_compiler.backend.native import LoweringError
from halflow_compiler.lower.core.registry import (
    AFTER_BINDING,
    AFTER_ELEMENTWISE,
    AFTER_OP,
    ELEMENTWISE,
    LOWERINGS,
    naming_types,
    unsupported,
)
from halflow_compiler.lower.core.unit import TensorPlan, Unit
from halflow_compiler.lower.llvm import memory
from halflow_compiler.lower.llvm.builder import Builder
from halflow_compiler.lower.llvm.values import (
    POINTER,
    VOID,
    Buffer,
    Index,
    Lowered,
    MissingSizesError,
    Origin,
    known,
    word,
)
from halflow_parser.ir.tree import Block, Op, Value
from halflow_parser.ir.types import I1, FloatType, MemRefType, ShapedType, TensorType, Type


class Lowering:
    """The state of lowering one function. Lowerings call it `cx`."""

    def __init__(self, unit: Unit, function: ir.Function, source: Op) -> None:
        self.unit = unit
        self.options = unit.options
        self.source = source  # the op whose region is the function's body
        self.op = source  # the one being lowered
        self.b = Builder(function)
        self.is_host = unit.kernel is None  # false also in the body of a parallel loop
        self.workgroup: ir.Value | None = None  # in a kernel, the address of its `workgroup` words
        self.values: dict[Value, Lowered] = {}

    @functools.cached_property
    def tensors(self) -> TensorPlan:
        return self.unit.compilation.plan_tensors(self)

    def __getitem__(self, value: Value) -> ir.Value:
        """A scalar or vector."""
        return self.values[value]

    def buffer(self, value: Value) -> Buffer:
        """A memref or dispatch tensor, or a tensor to read."""
        if isinstance(value.type, TensorType):
            return self.tensors.read(value)
        buffer: Buffer = self.values[value]
        return buffer

    def dense(self, tensor: Value, copies: list[Buffer]) -> Buffer:
        """A tensor's elements without gaps. If that takes a copy, it joins `copies`, for the caller to release."""
        buffer = self.tensors.read(tensor)
        if not memory.is_plain(buffer):
            copies.append(buffer := self.clone(buffer))
        return buffer

    def index(self, value: Value | int) -> Index:
        return value if isinstance(value, int) else known(self.values[value])

    def indices(self, values: Sequence[Value | int]) -> list[Index]:
        """Takes `op.operands(group)` or `op.mixed(group)`."""
        return [self.index(value) for value in values]

    def sizes(self, type_: ShapedType, dynamic: Sequence[Value]) -> list[Index]:
        """A shape, with each `?` taken from the next of the values."""
        if len(dynamic) < type_.dynamic_dims:
            raise MissingSizesError(type_)
        rest = iter(dynamic)
        return [self.index(next(rest)) if size is None else size for size in type_.shape]

    def stored_element(self, type_: ShapedType) -> Type:
        """In a kernel IREE packs a memref of `i1`, though a tensor has a byte for each element."""
        is_packed = self.unit.kernel is not None and isinstance(type_, MemRefType) and type_.element == I1
        return native.PACKED_I1 if is_packed else type_.element

    def bind(self, value: Value, lowered: Lowered | int) -> None:
        """A tensor is bound as borrowed; `tensors.define` can say otherwise."""
        if isinstance(value.type, TensorType) and isinstance(lowered, Buffer):
            self.tensors.define(value, lowered, owned=False)
        else:
            self.values[value] = word(lowered)

    def allocate(self, element: Type, sizes: Sequence[Index]) -> Buffer:
        """Dense, aligned and not cleared. Release it on the same side of a parallel loop's boundary."""
        size = memory.byte_size(self.b, element, sizes)
        if self.is_host:
            base = self.b.call_symbol(native.ALLOCATE, POINTER, [word(size)])
        else:
            base = self.b.call_symbol("aligned_alloc", POINTER, [word(native.ALIGNMENT), word(size)])
        return memory.dense(self.b, element, base, sizes, Origin(size))

    def release(self, buffer: Buffer) -> None:
        self.b.call_symbol(native.RELEASE if self.is_host else "free", VOID, [buffer.base])

    def clone(self, buffer: Buffer) -> Buffer:
        copy = self.allocate(buffer.element, buffer.sizes)
        memory.copy(self.b, buffer, copy)
        return copy

    def lower_block(self, block: Block) -> Op | None:
        """Lowers, plans and traces a block's ops, whose arguments must be bound. Returns the terminator, untouched."""
        body, terminator = split_terminator(block)
        self._announce(block.arguments)
        for op in body:
            with self._at(op):
                if not self.tensors.lower(op):
                    with self.b.keeping_denormals() if self._runs_in_the_vm(op) else nullcontext():
                        self.lower_op(op)
                self._announce(op.results)
                self.tensors.finish(op)
        return terminator

    def _runs_in_the_vm(self, op: Op) -> bool:
        """Whether it is arithmetic on the host's own floats, which IREE leaves to its virtual machine."""
        return self.is_host and op.name in ELEMENTWISE and any(isinstance(v.type, FloatType) for v in op.operands())

    @contextmanager
    def _at(self, op: Op) -> Iterator[None]:
        require_understood(op)
        outer, self.op = self.op, op
        with naming_types(op):
            yield
        self.op = outer

    def _announce(self, values: Sequence[Value]) -> None:
        for listen in AFTER_BINDING:
            listen(self, values)

    def lower_op(self, op: Op) -> None:
        """Emits an op by its registered lowering, and binds its results."""
        if op.traits.is_low_level:
            self.unit.is_tensor_code = False
        if op.name in ELEMENTWISE and not (op.name in LOWERINGS and isinstance(op.result.type, MemRefType)):
            results = self.apply(op, [self.values[value] for value in op.operands()])
        elif op.name in LOWERINGS:
            lowered = LOWERINGS[op.name](self, op)
            results = lowered if isinstance(lowered, list) else [] if lowered is None else [lowered]
        else:
            raise unsupported(op)
        for result, value in zip(op.results, results, strict=bool(results)):
            self.bind(result, value)
        for listen in AFTER_OP:
            listen(self, op)

    def apply(self, op: Op, operands: Sequence[ir.Value]) -> list[ir.Value]:
        """Emits an elementwise op, whatever its container types, on scalars, vectors of one width, or a mix."""
        operands = self.b.broadcast(operands)
        lowered = ELEMENTWISE[op.name](self, op, *operands)
        results = lowered if isinstance(lowered, list) else [lowered]
        for listen in AFTER_ELEMENTWISE:
            listen(self, op, operands, results[0])
        return results

    def inline(self, block: Block, arguments: Sequence[ir.Value]) -> list[ir.Value]:
        """Emits a block of scalar ops, any number of times, and returns what it yields.

        If all its ops are in `ELEMENTWISE`, or constants, and none is complex, arguments may be vectors of one width.
        What depends on no vector stays a scalar, also among the results.
        """
        self.values.update(zip(block.arguments, arguments, strict=True))
        body, terminator = split_terminator(block)
        for op in body:
            with self._at(op):
                self.lower_op(op)
        return [self.values[value] for value in terminator.operands()] if terminator else []


def split_terminator(block: Block) -> tuple[list[Op], Op | None]:
    last = block.last_op
    if last is None or not last.traits.is_terminator:
        return block.ops, None
    require_understood(last)
    return block.ops[:-1], last


def require_understood(op: Op) -> None:
    if op.is_opaque and not op.understood:
        raise unsupported(op)
    if not op.understood:
        raise LoweringError(op.location, f"this `{op.name}` cannot be run, because it could not be read")
