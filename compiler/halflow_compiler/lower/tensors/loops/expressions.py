"""What one element of a tensor is, as a graph over loop variables. Fusion is the composition of such graphs."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from llvmlite import ir

from halflow_compiler.lower.core.context import Lowering
from halflow_compiler.lower.llvm.values import Buffer, Index, known
from halflow_parser.ir.tree import Op
from halflow_parser.ir.types import INDEX, Type

_LONGEST_NEAR_STRIDE = 4


class Expr:
    """A node is its identity: whoever builds a graph shares what should be computed once."""

    def __init__(self, type_: Type, operands: Iterable[Expr] = ()) -> None:
        self.type = type_
        self.operands = tuple(operands)
        self.variables: frozenset[Expr] = frozenset().union(*(operand.variables for operand in self.operands))


class Variable(Expr):
    """A value that an enclosing loop binds."""

    def __init__(self, type_: Type) -> None:
        super().__init__(type_)
        self.variables = frozenset([self])


class Loop(Variable):
    def __init__(self, size: Index) -> None:
        super().__init__(INDEX)
        self.size = size


class Given(Expr):
    """A value from before the nest."""

    def __init__(self, type_: Type, value: ir.Value) -> None:
        super().__init__(type_)
        self.value = value


class Linear(Expr):
    """An index: a constant plus multiples of other nodes. Equal sums are one node."""

    def __init__(self, constant: int, terms: Mapping[Expr, int]) -> None:
        self.constant = constant
        self.terms = {term: factor for term, factor in terms.items() if factor}
        super().__init__(INDEX, self.terms)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Linear) and (self.constant, self.terms) == (other.constant, other.terms)

    def __hash__(self) -> int:
        return hash((self.constant, frozenset(self.terms.items())))

    def __add__(self, other: Expr | Index) -> Linear:
        other = linear(other)
        terms = {term: self.terms.get(term, 0) + other.terms.get(term, 0) for term in self.terms | other.terms}
        return Linear(self.constant + other.constant, terms)

    def __sub__(self, other: Expr | Index) -> Linear:
        return self + linear(other) * -1

    def __mul__(self, other: Expr | Index) -> Linear:
        other = linear(other)
        if not other.terms:
            return Linear(self.constant * other.constant, {term: n * other.constant for term, n in self.terms.items()})
        if not self.terms:
            return other * self
        return linear(Apply(INDEX, (self, other), lambda cx, left, right: cx.b.times(left, right)))

    def slope(self, loop: Loop) -> int | None:
        """The change for each step of a loop; None unless it is constant."""
        if any(loop in term.variables and term is not loop for term in self.terms):
            return None
        return self.terms.get(loop, 0)


Subscripts = tuple[Linear, ...]


def linear(index: Expr | Index) -> Linear:
    if isinstance(index, Linear):
        return index
    if isinstance(index, Expr):
        return Linear(0, {index: 1})
    index = known(index)
    return Linear(index, {}) if isinstance(index, int) else Linear(0, {Given(INDEX, index): 1})


def new_loops(sizes: Sequence[Index]) -> tuple[tuple[Loop, ...], Subscripts]:
    """Loops over a shape, and the subscripts that they give. A dimension of size 1 needs no loop."""
    loops = [None if isinstance(size, int) and size == 1 else Loop(size) for size in sizes]
    return tuple(filter(None, loops)), tuple(linear(loop or 0) for loop in loops)


class Apply(Expr):
    """`emit(cx, *operands)`, on scalars or on vectors of one width.

    `kind` is for schedules to recognise it by: an op of `scalars.combine`, or `extsi` or `extui`.
    """

    def __init__(
        self, type_: Type, operands: Iterable[Expr], emit: Callable[..., ir.Value | list[ir.Value]], kind: str = ""
    ) -> None:
        super().__init__(type_, operands)
        self.emit = emit
        self.kind = kind


class Opaque(Expr):
    """Scalar code that may have effects, so it runs in order. `emit(cx, operands)` gives a list to `Pick` from."""

    def __init__(self, operands: Iterable[Expr], emit: Callable[[Lowering, list[ir.Value]], list[ir.Value]]) -> None:
        super().__init__(INDEX, operands)
        self.emit = emit


class Pick(Expr):
    """One of the results of a node that has several."""

    def __init__(self, type_: Type, source: Expr, position: int) -> None:
        super().__init__(type_, [source])
        self.position = position


class Element(Expr):
    """An element of a buffer. `guard` is the op to blame if the subscripts may be out of bounds."""

    def __init__(self, buffer: Buffer, subscripts: Sequence[Linear], guard: Op | None = None) -> None:
        super().__init__(buffer.element, dict.fromkeys(term for subscript in subscripts for term in subscript.terms))
        self.buffer = buffer
        self.subscripts = tuple(subscripts)
        self.guard = guard

    def slopes(self, loop: Loop) -> list[int] | None:
        """The slope of each subscript, if all have one."""
        slopes = [slope for subscript in self.subscripts if (slope := subscript.slope(loop)) is not None]
        return slopes if len(slopes) == len(self.subscripts) else None

    def stride(self, loop: Loop) -> int | None:
        """How many elements further each step of a loop moves in memory, where that is known."""
        slopes = self.slopes(loop)
        if slopes is None:
            return None
        moves = [(slope, stride) for slope, stride in zip(slopes, self.buffer.strides, strict=True) if slope]
        if not all(isinstance(stride, int) for _, stride in moves):
            return None
        return sum(slope * stride for slope, stride in moves)

    def near_stride(self, loop: Loop) -> int | None:
        """A stride so short that it pays to load what lies between the lanes too."""
        stride = self.stride(loop)
        return stride if stride and abs(stride) <= _LONGEST_NEAR_STRIDE and not self.buffer.is_packed else None


class Fold(Expr):
    """A reduction. Its results are the accumulators, after `following` has replaced them at each step of `loops`."""

    def __init__(
        self,
        loops: Sequence[Loop],
        accumulators: Sequence[Variable],
        initial: Sequence[Expr],
        following: Sequence[Expr],
    ) -> None:
        super().__init__(accumulators[0].type, [*initial, *following])
        self.variables -= {*loops, *accumulators}
        self.loops, self.accumulators = tuple(loops), tuple(accumulators)
        self.initial, self.following = tuple(initial), tuple(following)

    @property
    def results(self) -> list[Expr]:
        return [Pick(accumulator.type, self, position) for position, accumulator in enumerate(self.accumulators)]


def nodes(
    roots: Iterable[Expr], below: Callable[[Expr], Iterable[Expr]] = lambda node: node.operands
) -> Iterator[Expr]:
    """Each node once, after those below it. Bodies can be too long to recurse over."""
    seen: set[Expr] = set()
    stack = [(root, False) for root in roots][::-1]
    while stack:
        node, is_ready = stack.pop()
        if is_ready:
            yield node
        elif node not in seen:
            seen.add(node)
            stack.append((node, True))
            stack.extend((operand, False) for operand in reversed(tuple(below(node))))
