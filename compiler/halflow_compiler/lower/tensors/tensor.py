"""What a tensor value is while its function is being lowered: memory, or a recipe."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

from llvmlite import ir

from halflow_compiler.lower.core import access, undefined
from halflow_compiler.lower.core.context import Lowering
from halflow_compiler.lower.llvm import memory
from halflow_compiler.lower.llvm.values import Buffer, Index, UnsupportedTypeError
from halflow_compiler.lower.tensors.lifetimes import Allocation
from halflow_compiler.lower.tensors.loops import schedule
from halflow_compiler.lower.tensors.loops.expressions import Apply, Element, Expr, Given, Subscripts, new_loops
from halflow_compiler.lower.tensors.loops.nests import Store
from halflow_parser.ir.tree import Op
from halflow_parser.ir.types import Type, bit_width


class Tensor:
    def __init__(self, element: Type, sizes: Sequence[Index], sources: Iterable[Tensor] = ()) -> None:
        if bit_width(element) is None:
            raise UnsupportedTypeError(f"tensor<...x{element}>")
        self.element = element
        self.sizes = tuple(sizes)
        # The memory that must stay as it is for this tensor to keep its value.
        self.holds: frozenset[Allocation] = frozenset().union(*(source.holds for source in sources))

    def write(self, cx: Lowering, target: Buffer) -> None:
        """Puts the elements into a buffer of the same shape."""
        raise NotImplementedError


class Assembled(Tensor):
    """A tensor that can only be made as a whole."""

    def __init__(
        self, element: Type, sizes: Sequence[Index], sources: Iterable[Tensor], write: Callable[[Buffer], None]
    ) -> None:
        super().__init__(element, sizes, sources)
        self._write = write

    def write(self, cx: Lowering, target: Buffer) -> None:
        self._write(target)


class Computed(Tensor):
    """A tensor of which any element can be had alone, and so inside another op's loops."""

    def __init__(
        self, element: Type, sizes: Sequence[Index], sources: Iterable[Tensor], compute: Callable[[Subscripts], Expr]
    ) -> None:
        super().__init__(element, sizes, sources)
        self._compute = compute
        self._elements: dict[Subscripts, Expr] = {}

    def at(self, subscripts: Subscripts) -> Expr:
        if subscripts not in self._elements:
            self._elements[subscripts] = self._compute(subscripts)
        return self._elements[subscripts]

    def write(self, cx: Lowering, target: Buffer) -> None:
        loops, subscripts = new_loops(self.sizes)
        schedule.run(cx, loops, [Store(Element(target, subscripts), self.at(subscripts))])


class Stored(Computed):
    """A view of memory. It `is_whole` when it is all of its one allocation, in order."""

    def __init__(self, buffer: Buffer, holds: Iterable[Allocation] = (), is_whole: bool = False) -> None:
        super().__init__(buffer.element, buffer.sizes, (), lambda subscripts: Element(buffer, subscripts))
        self.buffer = buffer
        self.holds = frozenset(holds)
        self.is_whole = is_whole

    def write(self, cx: Lowering, target: Buffer) -> None:
        if schedule.is_worth_speed(cx, cx.b.product(self.sizes)):
            super().write(cx, target)
        else:
            access.copy(cx, cx.op, self.buffer, target)


class Undefined(Computed):
    """What `tensor.empty` and its kin give. Without guards, writing it does nothing."""

    def __init__(self, op: Op, element: Type, sizes: Sequence[Index]) -> None:
        junk = Apply(element, (), lambda cx: undefined.element(cx, op, element))
        super().__init__(element, sizes, (), lambda _: junk)
        self.op = op

    def write(self, cx: Lowering, target: Buffer) -> None:
        if memory.is_dense(target) and not target.is_packed:
            undefined.litter(
                cx, self.op, memory.address(cx.b, target), memory.byte_size(cx.b, self.element, self.sizes)
            )
        elif cx.options.guards:
            super().write(cx, target)


def filled(element: Type, sizes: Sequence[Index], value: ir.Value) -> Computed:
    everywhere = Given(element, value)
    return Computed(element, sizes, (), lambda _: everywhere)
