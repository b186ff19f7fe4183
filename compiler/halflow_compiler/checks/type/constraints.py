"""The named constraints that op definitions list, such as `index-per-dim(memref, indices)`."""

from __future__ import annotations

import functools
import math
import re
from collections.abc import Callable, Iterator

from halflow_compiler.checks.type.parts import Part
from halflow_compiler.checks.wording import count
from halflow_compiler.diagnostics import Diagnostic, Severity, rule
from halflow_parser.ir import types
from halflow_parser.ir.affine import AffineMap
from halflow_parser.ir.attributes import DYNAMIC, DialectAttr, Keyword, as_integers, as_items
from halflow_parser.ir.tree import Op
from halflow_parser.ir.types import ShapedType, bit_width, element_of, surely_differ

ELEMENT = rule(
    "type/element",
    Severity.ERROR,
    "Two values of an op must have the same element type and do not, or a cast goes the wrong way between widths.",
)
SHAPE = rule(
    "type/shape",
    Severity.ERROR,
    "A result's shape or layout is not the one that the op gives, or two shapes that must agree do not.",
)
RANK = rule(
    "type/rank",
    Severity.ERROR,
    "An op needs one index, offset, size or stride for each dimension, and an affine map one operand for each of its "
    "dimensions and symbols.",
)
DYNAMIC_DIMS = rule(
    "type/dynamic-dims",
    Severity.ERROR,
    "Each `?` in a type needs one value that gives its size, as in `tensor<?x4x?xf32>{%rows, %depth}`.",
)

_Parts = dict[str, list[Part]]
_Constraint = Callable[..., Diagnostic | None]
CONSTRAINTS: dict[str, _Constraint] = {}
Types = dict[str, types.Type]
_Verifier = Callable[[Op, Types], Iterator[Diagnostic]]
VERIFIERS: dict[str, list[_Verifier]] = {}


def _constraint(function: _Constraint) -> _Constraint:
    CONSTRAINTS[function.__name__.replace("_", "-")] = function
    return function


def verifies(*names: str) -> Callable[[_Verifier], _Verifier]:
    """Registers a rule that is particular to some ops. It gets the type of the first value of each group.

    Its verdict is remembered, so it may read only the op's own types and attributes. It is not resumed after its
    first report.
    """

    def register(function: _Verifier) -> _Verifier:
        for name in names:
            VERIFIERS.setdefault(name, []).append(function)
        return function

    return register


def _on_pair(function: Callable[[Op, Part, Part], Diagnostic | None]) -> _Constraint:
    """A constraint on two single values."""

    @functools.wraps(function)
    def on_groups(op: Op, parts: _Parts, first: str, second: str) -> Diagnostic | None:
        return function(op, parts[first][0], parts[second][0]) if parts[first] and parts[second] else None

    return _constraint(on_groups)


@functools.cache
def parse_constraints(text: str) -> list[tuple[_Constraint, list[str]]]:
    calls = re.findall(r"([\w-]+)\(([^)]*)\)", text)
    return [(CONSTRAINTS[name], re.findall(r"\w+", names)) for name, names in calls]


def broken_constraints(op: Op, parts: _Parts) -> Iterator[Diagnostic]:
    for constraint, names in parse_constraints(op.definition.constraints if op.definition else ""):
        if found := constraint(op, parts, *names):
            yield found
    for verify in (*VERIFIERS.get(op.name, ()), *VERIFIERS.get(f"{op.name.partition('.')[0]}.*", ())):
        yield from verify(op, {name: group[0].type for name, group in parts.items() if group})


def _both(first: Part, second: Part) -> str:
    return f"{first.name} is {first.type} and {second.name} is {second.type}"


@_on_pair
def same_element(op: Op, first: Part, second: Part) -> Diagnostic | None:
    elements = [element_of(element_of(part.type)) for part in (first, second)]
    if any(isinstance(element, types.DialectType) for element in elements) or not surely_differ(*elements):
        return None
    return ELEMENT.at(op.location, f"{op.name} keeps the element type, but {_both(first, second)}")


def _widths(first: Part, second: Part) -> tuple[int, int] | None:
    source, target = (bit_width(element_of(part.type)) for part in (first, second))
    return None if source is None or target is None else (source, target)


@_on_pair
def widens(op: Op, first: Part, second: Part) -> Diagnostic | None:
    if (widths := _widths(first, second)) is None or widths[0] < widths[1]:
        return None
    return ELEMENT.at(op.location, f"{op.name} must widen, but {_both(first, second)}")


@_on_pair
def narrows(op: Op, first: Part, second: Part) -> Diagnostic | None:
    if (widths := _widths(first, second)) is None or widths[0] > widths[1]:
        return None
    return ELEMENT.at(op.location, f"{op.name} must narrow, but {_both(first, second)}")


@_on_pair
def same_width(op: Op, first: Part, second: Part) -> Diagnostic | None:
    if types.INDEX in (element_of(first.type), element_of(second.type)):
        message = f"{op.name} needs types of a fixed width, but {_both(first, second)}"
        return ELEMENT.at(op.location, message, help="convert an index with arith.index_cast")
    if (widths := _widths(first, second)) is None or widths[0] == widths[1]:
        return None
    return ELEMENT.at(op.location, f"{op.name} keeps the number of bits, but {_both(first, second)}")


@_on_pair
def one_is_index(op: Op, first: Part, second: Part) -> Diagnostic | None:
    kinds = {type(element_of(part.type)) for part in (first, second)}
    if types.UnknownType in kinds or kinds == {types.IndexType, types.IntegerType}:
        return None
    return ELEMENT.at(op.location, f"{op.name} converts between index and an integer, but {_both(first, second)}")


def _shape(part: Part) -> types.Shape | None:
    if isinstance(part.type, ShapedType):
        return part.type.shape
    return None if isinstance(part.type, types.UnknownType | types.UnrankedType | types.DialectType) else ()


@_on_pair
def compatible_shape(op: Op, first: Part, second: Part) -> Diagnostic | None:
    left, right = _shape(first), _shape(second)
    if left is None or right is None:
        return None
    if len(left) == len(right) and all(a == b or None in (a, b) for a, b in zip(left, right, strict=True)):
        return None
    return SHAPE.at(op.location, f"{op.name} needs shapes that agree, but {_both(first, second)}")


@_on_pair
def same_count(op: Op, first: Part, second: Part) -> Diagnostic | None:
    counts = {part.type.element_count if isinstance(part.type, ShapedType) else None for part in (first, second)}
    if None in counts or len(counts) == 1:
        return None
    return SHAPE.at(op.location, f"{op.name} keeps the number of elements, but {_both(first, second)}")


@_on_pair
def reassociates(op: Op, merged: Part, split: Part) -> Diagnostic | None:
    few, many = _shape(merged), _shape(split)
    groups = [as_integers(group) or [] for group in as_items(op.attributes.get("reassociation"))]
    if few is None or many is None:
        return None
    if not few:
        return None if set(many) <= {1, None} else SHAPE.at(op.location, f"{split.type} has more than one element")
    location = op.attribute_location("reassociation")
    if len(groups) != len(few) or [dim for group in groups for dim in group] != list(range(len(many))):
        message = (
            f"these must be the {len(many)} dimensions of {split.type}, in order and in {count(len(few), 'group')}"
        )
        return RANK.at(location, message)
    for size, group in zip(few, groups, strict=True):
        sizes = [many[dim] for dim in group]
        if size is not None and None not in sizes and size != math.prod(size or 0 for size in sizes):
            return SHAPE.at(
                location, f"the sizes {sizes} of {split.type} do not multiply to the {size} of {merged.type}"
            )
    return None


def slice_lists(op: Op) -> list[list[int]]:
    return [op.integers(f"static_{name}") or [] for name in ("offsets", "sizes", "strides")]


def kept_dims(sizes: list[int], shape: types.Shape) -> list[int] | None:
    """Which of a slice's sizes make up a shape. Sizes of 1 may be dropped."""
    kept: list[int] = []
    for dim, size in enumerate(sizes):
        if len(kept) < len(shape) and shape[len(kept)] == (None if size == DYNAMIC else size):
            kept.append(dim)
        elif size != 1:
            return None
    return kept if len(kept) == len(shape) else None


def _spell(sizes: list[int]) -> str:
    return "x".join("?" if size == DYNAMIC else str(size) for size in sizes)


@_on_pair
def slices(op: Op, whole: Part, part: Part) -> Diagnostic | None:
    if not isinstance(whole.type, ShapedType) or not isinstance(part.type, ShapedType):
        return None
    offsets, sizes, strides = lists = slice_lists(op)
    for name, numbers in zip(("offset", "size", "stride"), lists, strict=True):
        if len(numbers) != whole.type.rank:
            has = f"{whole.name} has {count(whole.type.rank, 'dimension')}"
            message = f"{has}, but the slice gives {count(len(numbers), name)}"
            return RANK.at(op.attribute_location(f"static_{name}s"), message)
    if kept_dims(sizes, part.type.shape) is None:
        return SHAPE.at(
            op.attribute_location("static_sizes"), f"the slice is {_spell(sizes)}, but {part.name} is {part.type}"
        )
    for dim, (limit, offset, size, stride) in enumerate(zip(whole.type.shape, offsets, sizes, strides, strict=True)):
        if (
            limit is not None
            and DYNAMIC not in (offset, size, stride)
            and size
            and offset + (size - 1) * stride >= limit
        ):
            message = f"the slice reaches index {offset + (size - 1) * stride} in dimension {dim} of {whole.type}"
            return SHAPE.at(op.attribute_location("static_offsets"), message)
    return negative_numbers(op, "offsets", "sizes")


def negative_numbers(op: Op, *lists: str) -> Diagnostic | None:
    for name in lists:
        if negative := [number for number in op.integers(f"static_{name}") or () if DYNAMIC < number < 0]:
            return SHAPE.at(op.attribute_location(f"static_{name}"), f"`{name}` cannot hold {negative[0]}")
    return None


@_constraint
def index_per_dim(op: Op, parts: _Parts, container: str, indices: str) -> Diagnostic | None:
    return _wrong_subscripts(op, parts[container][0], len(parts[indices]))


def _wrong_subscripts(op: Op, part: Part, given: int) -> Diagnostic | None:
    if not isinstance(part.type, ShapedType) or part.type.rank == given:
        return None
    message = f"{part.name} has {count(part.type.rank, 'dimension')}, but {op.name} gives {count(given, 'subscript')}"
    return RANK.at(part.location, message)


@_constraint
def dynamic_dims(op: Op, parts: _Parts, group: str, dims: str) -> Diagnostic | None:
    if any(isinstance(part.type, types.UnknownType | types.DialectType | types.UnrankedType) for part in parts[group]):
        return None
    shaped = [part for part in parts[group] if isinstance(part.type, ShapedType)]
    wanted, given = sum((_shape(part) or ()).count(None) for part in shaped), len(parts[dims])
    if wanted == given or not shaped:
        return None
    subject = f"{shaped[0].type} has" if len(shaped) == 1 else f"the {group} have"
    message = f"{subject} {count(wanted, 'dynamic dimension')}, but {op.name} gives {count(given, 'size')}"
    return DYNAMIC_DIMS.at(
        shaped[0].location if len(shaped) == 1 else op.location, message, help="give one size for each `?`"
    )


@_constraint
def one_per_element(op: Op, parts: _Parts, container: str, elements: str) -> Diagnostic | None:
    type_, given = parts[container][0].type, len(parts[elements])
    if not isinstance(type_, ShapedType) or type_.element_count in (None, given):
        return None
    return SHAPE.at(
        op.location, f"{type_} has {count(type_.element_count or 0, 'element')}, but {op.name} gives {given}"
    )


@_constraint
def metadata_results(op: Op, parts: _Parts, source: str) -> Diagnostic | None:
    part = parts[source][0]
    if not isinstance(part.type, ShapedType) or len(op.results) == 2 + 2 * part.type.rank:
        return None
    message = f"for {part.type} this gives {2 + 2 * part.type.rank} results, not {len(op.results)}"
    return RANK.at(op.location, message, help="they are the base, the offset, each size and each stride")


@_constraint
def map_operands(op: Op, parts: _Parts, attribute: str, operands: str) -> Diagnostic | None:
    applied, given = op.attributes.get(attribute), len(parts[operands])
    if isinstance(applied, DialectAttr | Keyword):
        return RANK.at(op.attribute_location(attribute), f"{op.name} needs an `affine_map<...>` here")
    if not isinstance(applied, AffineMap) or applied.dims + applied.symbols == given:
        return None
    takes = f"{count(applied.dims, 'dimension')} and {count(applied.symbols, 'symbol')}"
    return RANK.at(op.attribute_location(attribute), f"the map takes {takes}, but gets {count(given, 'operand')}")


@_constraint
def subscript_per_dim(op: Op, parts: _Parts, container: str) -> Diagnostic | None:
    """For an op whose subscripts are the results of its `map`."""
    part, subscripts = parts[container][0], op.attributes.get("map")
    return _wrong_subscripts(op, part, len(subscripts.results)) if isinstance(subscripts, AffineMap) else None


@_constraint
def one_map_result(op: Op, _parts: _Parts, attribute: str) -> Diagnostic | None:
    applied = op.attributes.get(attribute)
    if not isinstance(applied, AffineMap) or len(applied.results) == 1:
        return None
    return RANK.at(
        op.attribute_location(attribute), f"{op.name} needs a map with one result, not {len(applied.results)}"
    )


@_constraint
def as_many(op: Op, parts: _Parts, first: str, second: str) -> Diagnostic | None:
    if len(parts[first]) == len(parts[second]):
        return None
    return RANK.at(op.location, f"{op.name} has {len(parts[first])} {first}, but {len(parts[second])} {second}")


@_constraint
def as_many_bounds(op: Op, _parts: _Parts) -> Diagnostic | None:
    offsets, sizes, strides = map(len, slice_lists(op))
    if offsets == sizes == strides:
        return negative_numbers(op, "offsets", "sizes")
    message = f"the slice gives {count(offsets, 'offset')}, {count(sizes, 'size')} and {count(strides, 'stride')}"
    return RANK.at(op.attribute_location("static_sizes"), message)


@_on_pair
def same_rank(op: Op, first: Part, second: Part) -> Diagnostic | None:
    left, right = _shape(first), _shape(second)
    if left is None or right is None or len(left) == len(right):
        return None
    return RANK.at(op.location, f"{op.name} keeps the number of dimensions, but {_both(first, second)}")
