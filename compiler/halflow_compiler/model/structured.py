"""One form for `linalg.generic` and the named linalg ops: operands, indexing maps, iterators and a body."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from msgspec import Struct

from halflow_compiler.model.structured_names import ELEMENTWISE_ARITY, ELEMENTWISE_OPS, NAMED_OPS, NamedOp
from halflow_parser.ir.affine import AffineExpr, AffineMap, Binary, Dim
from halflow_parser.ir.attributes import as_items, as_string
from halflow_parser.ir.tree import Block, Op, Value
from halflow_parser.ir.types import MemRefType, TensorType, Type, UnknownType, UnrankedType

PARALLEL, REDUCTION = "parallel", "reduction"


class Formula(Struct, frozen=True):
    """The body that a named op implies.

    `name` is `copy`, `product`, `quantized_product`, `scaled_product`, `pool_sum`, `pool_max`, `pool_min`, `random`, a
    kind of `linalg.elementwise`, or `payload` for the one op that the attribute of that name gives.
    """

    name: str
    is_unsigned: bool = False  # how integers are widened and compared


class Structured(Struct, frozen=True):
    """What the op says, right or wrong: the maps need not agree with the operands in number or in rank."""

    op: Op
    inputs: tuple[Value, ...]
    outputs: tuple[Value, ...]
    maps: tuple[AffineMap, ...]  # for the inputs, then for the outputs
    iterators: tuple[str, ...]
    body: Block | Formula  # a block takes one element of each operand; that of `linalg.map` may lack the output's

    @property
    def operands(self) -> tuple[Value, ...]:
        return self.inputs + self.outputs

    @property
    def is_consistent(self) -> bool:
        """Whether there is one map for each operand, from all the loops to the operand's rank."""
        return len(self.maps) == len(self.operands) and all(
            map_.dims == len(self.iterators) and not map_.symbols and len(map_.results) == indexed_rank(operand.type)
            for map_, operand in zip(self.maps, self.operands, strict=True)
        )

    def loop_sources(self, loop: int) -> list[tuple[int, int]]:
        """Each (operand, dimension) whose size is the trip count of a loop."""
        return [
            (operand, dimension)
            for operand, map_ in enumerate(self.maps)
            for dimension, result in enumerate(map_.results)
            if result == Dim(loop)
        ]


def indexed_rank(type_: Type) -> int | None:
    """How many subscripts an operand takes: none for a scalar or a vector. None when that is not known."""
    if isinstance(type_, UnknownType | UnrankedType):
        return None
    return type_.rank if isinstance(type_, TensorType | MemRefType) else 0


def structured_form(op: Op) -> Structured | None:
    """None for any other op, and when the text does not say enough to tell the maps."""
    reader = _READERS.get(op.name)
    if reader is None or not op.understood or not op.groups.get("outputs"):
        return None
    parts = reader(op)
    if parts is None:
        return None
    maps, iterators, body = parts
    return Structured(op, tuple(op.operands("inputs")), tuple(op.operands("outputs")), maps, iterators, body)


_Parts = tuple[tuple[AffineMap, ...], tuple[str, ...], Block | Formula] | None


def _generic(op: Op) -> _Parts:
    maps = _written_maps(op)
    iterators = tuple(as_string(item) or "" for item in as_items(op.attributes.get("iterator_types")))
    if maps is None or not op.regions or not {PARALLEL, REDUCTION}.issuperset(iterators):
        return None
    return maps, iterators, op.regions[0].entry


def _named(op: Op) -> _Parts:
    named = NAMED_OPS[op.name]
    maps = _written_maps(op) if "indexing_maps" in op.attributes else _named_maps(op, named)
    if maps is None:
        return None
    iterators = tuple(PARALLEL if loop in named.subscripts[-1] else REDUCTION for loop in named.loops)
    return maps, iterators, Formula(named.formula, named.is_unsigned or _casts_unsigned(op))


def _named_maps(op: Op, named: NamedOp) -> tuple[AffineMap, ...] | None:
    windows = [subscript for subscript in named.subscripts[0] if "+" in subscript]
    strides, dilations = (
        op.integers(name) if name in op.attributes else [1] * len(windows) for name in ("strides", "dilations")
    )
    if strides is None or dilations is None or not len(strides) == len(dilations) == len(windows):
        return None
    expressions: dict[str, AffineExpr] = {loop: Dim(position) for position, loop in enumerate(named.loops)}
    for window, stride, dilation in zip(windows, strides, dilations, strict=True):
        place, tap = (expressions[loop] for loop in window.split("+"))
        expressions[window] = Binary("+", _scaled(place, stride), _scaled(tap, dilation))
    return tuple(
        AffineMap(len(named.loops), 0, tuple(expressions[subscript] for subscript in operand))
        for operand in named.subscripts
    )


def _scaled(expression: AffineExpr, factor: int) -> AffineExpr:
    return expression if factor == 1 else Binary("*", expression, factor)


def _contract(op: Op) -> _Parts:
    maps = _written_maps(op)
    if not maps:
        return None
    iterators = tuple(PARALLEL if Dim(loop) in maps[-1].results else REDUCTION for loop in range(maps[-1].dims))
    formula = "product" if op.name == "linalg.contract" else "scaled_product"
    return maps, iterators, Formula(formula, _casts_unsigned(op))


def _elementwise(op: Op) -> _Parts:
    kind, rank = ELEMENTWISE_OPS.get(op.name) or op.string("kind"), _output_rank(op)
    if kind not in ELEMENTWISE_ARITY or rank is None:
        return None
    maps = _written_maps(op) if "indexing_maps" in op.attributes else _identities(rank, ELEMENTWISE_ARITY[kind] + 1)
    return None if maps is None else (maps, (PARALLEL,) * rank, Formula(kind))


def _map(op: Op) -> _Parts:
    rank = _output_rank(op)
    if rank is None or (body := _region_or_payload(op)) is None:
        return None
    return _identities(rank, len(op.operands("inputs")) + 1), (PARALLEL,) * rank, body


def _reduce(op: Op) -> _Parts:
    inputs, reduced = op.operands("inputs"), op.integers("dimensions")
    rank = indexed_rank(inputs[0].type) if inputs else None
    if rank is None or reduced is None or (body := _region_or_payload(op)) is None:
        return None
    kept = _selection(rank, (loop for loop in range(rank) if loop not in reduced))
    maps = _identities(rank, len(inputs)) + (kept,) * len(op.operands("outputs"))
    return maps, tuple(REDUCTION if loop in reduced else PARALLEL for loop in range(rank)), body


def _region_or_payload(op: Op) -> Block | Formula | None:
    if op.regions:
        return op.regions[0].entry
    return Formula("payload") if "payload" in op.attributes else None


def _copying(input_loops: Callable[[Op, int], Iterable[int] | None]) -> Callable[[Op], _Parts]:
    """The reader of an op that moves elements. `input_loops` says which loops of the output index the input."""

    def read(op: Op) -> _Parts:
        rank = _output_rank(op)
        loops = None if rank is None else input_loops(op, rank)
        if rank is None or loops is None:
            return None
        maps = _selection(rank, loops), AffineMap.identity(rank)
        return maps, (PARALLEL,) * rank, Formula("copy", _casts_unsigned(op))

    return read


def _broadcast_loops(op: Op, rank: int) -> Iterable[int] | None:
    added = op.integers("dimensions")
    return None if added is None else (loop for loop in range(rank) if loop not in added)


def _transpose_loops(op: Op, rank: int) -> Iterable[int] | None:
    permutation = op.integers("permutation")
    if permutation is None or sorted(permutation) != list(range(rank)):
        return None
    return map(permutation.index, range(rank))


def _written_maps(op: Op) -> tuple[AffineMap, ...] | None:
    items = as_items(op.attributes.get("indexing_maps"))
    maps = tuple(item for item in items if isinstance(item, AffineMap))
    return maps if maps and len(maps) == len(items) else None


def _casts_unsigned(op: Op) -> bool:
    return op.string("cast") == "cast_unsigned"


def _output_rank(op: Op) -> int | None:
    return indexed_rank(op.operand("outputs").type)


def _identities(rank: int, count: int) -> tuple[AffineMap, ...]:
    return (AffineMap.identity(rank),) * count


def _selection(rank: int, loops: Iterable[int]) -> AffineMap:
    return AffineMap(rank, 0, tuple(map(Dim, loops)))


_READERS: dict[str, Callable[[Op], _Parts]] = {
    "linalg.generic": _generic,
    "linalg.contract": _contract,
    "linalg.scaled_contract": _contract,
    "linalg.elementwise": _elementwise,
    "linalg.map": _map,
    "linalg.reduce": _reduce,
    "linalg.fill": _copying(lambda op, rank: ()),
    "linalg.copy": _copying(lambda op, rank: range(rank)),
    "linalg.broadcast": _copying(_broadcast_loops),
    "linalg.transpose": _copying(_transpose_loops),
    **dict.fromkeys(ELEMENTWISE_OPS, _elementwise),
    **dict.fromkeys(NAMED_OPS, _named),
}

STRUCTURED_OPS = frozenset(_READERS)
"""The name of each op that has a structured form."""
