"""The shapes that the ops of iree_linalg_ext take and give."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence

from halflow_compiler.checks.syntax.op_attributes import missing_attributes
from halflow_compiler.checks.type.constraints import RANK, SHAPE, Types, verifies
from halflow_compiler.checks.type.operands import RULE as OPERAND
from halflow_compiler.checks.type.shapes import (
    is_permutation,
    no_such_dimension,
    not_integers,
    shaped_operands,
    wrong_element,
    wrong_shape,
)
from halflow_compiler.checks.wording import count
from halflow_compiler.diagnostics import Diagnostic
from halflow_parser.ir.attributes import as_integers, as_items
from halflow_parser.ir.tree import Op
from halflow_parser.ir.types import UNKNOWN, Shape, ShapedType, TensorType, surely_differ

# The least and the most values in `ins`, then in `outs`.
_OPERAND_COUNTS = {
    "arg_compare": (1, 2, 2, 2),
    "attention": (4, 5, 1, 1),
    "dequantize_affine": (2, 3, 1, 1),
    "gather": (2, 3, 1, 1),
    "online_attention": (4, 5, 3, 3),
    "quantize_affine": (2, 3, 1, 1),
    "scan": (1, 1, 2, 2),
    "scatter": (2, 3, 1, 1),
    "topk": (1, 2, 2, 2),
    "topk_v2": (1, 2, 1, 2),
}


def _ops(names: str) -> list[str]:
    return [f"iree_linalg_ext.{name}" for name in names.split()]


@verifies(*_ops(" ".join(_OPERAND_COUNTS)))
def operand_counts(op: Op, _types: Types) -> Iterator[Diagnostic]:
    limits = _OPERAND_COUNTS[op.name.partition(".")[2]]
    for group, (least, most) in (("inputs", limits[:2]), ("outputs", limits[2:])):
        if not least <= (given := len(op.groups[group])) <= most and not op.is_generic:
            wanted = least if least == most else f"{least} or {most}"
            yield OPERAND.at(op.location, f"the {group} of {op.name} are {wanted}, not {given}")


@verifies("iree_codegen.ukernel.generic", "iree_linalg_ext.*")
def results_like_outputs(op: Op, _types: Types) -> Iterator[Diagnostic]:
    types = [use.type for use in op.groups.get("outputs") or op.groups.get("output") or ()]
    outputs = [type_ for type_ in types if isinstance(type_, TensorType)]
    may_give_more = op.name == "iree_codegen.ukernel.generic"  # what the C function returns
    if types and UNKNOWN not in types and len(outputs) != len(op.results) and not may_give_more:
        has = f"{count(len(outputs), 'tensor output')}, but {count(len(op.results), 'result')}"
        yield OPERAND.at(op.location, f"{op.name} has {has}")
    for output, result in zip(outputs, op.results, strict=False):
        if surely_differ(output, result.type):
            yield SHAPE.at(op.location, f"a result is {result.type}, but its output is {output}")


@verifies(*_ops("scatter gather"))
def indexed_slices(op: Op, _types: Types) -> Iterator[Diagnostic]:
    yield from missing_attributes(op, "dimension_map")
    order = op.integers("dimension_map")
    if order is None or len(operands := shaped_operands(op, "inputs", "outputs")) < 3:
        return
    first, indices, *masks, output = operands
    whole, slices = (output, first) if op.name.endswith("scatter") else (first, output)
    if not order or len(order) > whole.rank or not is_permutation(order, len(order)):
        message = f"this must name each of the first dimensions of {whole} once"
        yield RANK.at(op.attribute_location("dimension_map"), message)
    batch_rank = slices.rank - (whole.rank - len(order))
    if batch_rank < 0:
        yield RANK.at(op.location, f"{slices} has fewer dimensions than a slice of {whole}")
    batch = slices.shape[:batch_rank]
    yield from wrong_shape(op, slices, (*batch, *whole.shape[len(order) :]), "list of slices")
    is_flat = len(order) == 1 and indices.rank == batch_rank
    yield from wrong_shape(op, indices, batch if is_flat else (*batch, None), "list of indices")
    yield from _not_indices(op, indices)
    for mask in masks:
        yield from wrong_shape(op, mask, batch, "mask")


def _not_indices(op: Op, *types: ShapedType) -> Iterator[Diagnostic]:
    for type_ in types:
        yield from not_integers(op, type_)
        yield from wrong_element(op, types[0], type_)


def _along(op: Op, source: ShapedType, *sizes: int | None) -> Shape:
    """The shape of the source, with other sizes in place of the op's dimension."""
    dim = op.integer("dimension") or 0
    return (*source.shape[:dim], *sizes, *source.shape[dim + 1 :])


@verifies(*_ops("sort"))
def sort(op: Op, _types: Types) -> Iterator[Diagnostic]:
    if outputs := shaped_operands(op, "outputs"):
        yield from no_such_dimension(op, outputs[0])
        for other in (*shaped_operands(op, "inputs"), *outputs):
            yield from wrong_shape(op, other, outputs[0].shape, "operand")


@verifies(*_ops("scan"))
def scan(op: Op, _types: Types) -> Iterator[Diagnostic]:
    if len(operands := shaped_operands(op, "inputs", "outputs")) == 3:
        source, output, accumulator = operands
        yield from no_such_dimension(op, source)
        yield from wrong_shape(op, output, source.shape, "output")
        yield from wrong_shape(op, accumulator, _along(op, source), "accumulator")
        yield from wrong_element(op, source, output)
        yield from wrong_element(op, source, accumulator)


@verifies(*_ops("topk topk_v2 arg_compare"), "iree_vector_ext.arg_compare")
def best_values(op: Op, _types: Types) -> Iterator[Diagnostic]:
    inputs = shaped_operands(op, "inputs", "input_value", "input_index")
    outputs = shaped_operands(op, "outputs", "init_value", "init_index")
    if not inputs or not outputs:
        return
    yield from no_such_dimension(op, inputs[0])
    kept = _along(op, inputs[0]) if op.name.endswith("arg_compare") else _along(op, inputs[0], None)
    yield from wrong_shape(op, outputs[0], kept, "output")
    yield from wrong_element(op, inputs[0], outputs[0])
    for values, *indices in (inputs, outputs):
        yield from wrong_shape(op, (indices or [values])[0], values.shape, "tensor of indices")
    if op.name != "iree_linalg_ext.topk" or inputs[1:]:
        yield from _not_indices(op, *inputs[1:], *outputs[1:])
    if inputs[1:] and op.groups.get("index_base"):
        yield OPERAND.at(op.location, f"{op.name} takes indices or an `index_base`, not both")


@verifies(*_ops("map_load map_store"))
def mapped_copy(op: Op, types: Types) -> Iterator[Diagnostic]:
    yield from wrong_element(op, types["input"], types["output"])


@verifies(*_ops("im2col"))
def im2col(op: Op, _types: Types) -> Iterator[Diagnostic]:
    names = ("strides", "dilations", "batch_pos", "m_pos", "k_pos", "input_k_perm", "output_perm")
    yield from missing_attributes(op, *names)
    if len(operands := shaped_operands(op, "input", "output")) != 2:
        return
    source, output = operands
    batch, window, channels = (len(op.integers(f"{name}_pos") or ()) for name in ("batch", "m", "k"))
    if batch + window + channels != source.rank:
        yield RANK.at(op.location, f"`batch_pos`, `m_pos` and `k_pos` must name each dimension of {source}")
    lengths = {
        **dict.fromkeys(("strides", "dilations", "static_kernel_size"), window),
        **dict.fromkeys(("static_offsets", "static_output_sizes", "output_perm"), output.rank),
        "input_k_perm": window + channels,
    }
    for side, type_ in (("input", source), ("output", output)):
        pads = (f"static_{side}_pad_low", f"static_{side}_pad_high")
        lengths |= dict.fromkeys(pads if any(map(op.integers, pads)) else (), type_.rank)
    for name, length in lengths.items():
        place, items = op.attribute_location(name), as_items(op.attributes.get(name))
        if len(items) != length:
            yield RANK.at(place, f"`{name.removeprefix('static_')}` needs {count(length, 'item')}, not {len(items)}")
        if name.endswith("_perm") and not is_permutation(op.integers(name) or (), length):
            yield RANK.at(place, f"`{name}` must name each of {count(length, 'dimension')} once")
    sizes = (len(as_integers(row) or ()) for row in as_items(op.attributes["static_output_sizes"]))
    ends = list(itertools.accumulate(sizes))
    if ends[-1:] != [source.rank + window] or batch + window not in ends:
        message = (
            f"this must list {batch} batch sizes, {window} of the result's rows and {window + channels} of columns"
        )
        yield RANK.at(op.attribute_location("static_output_sizes"), message)


@verifies(*_ops("winograd.input_transform winograd.filter_transform winograd.output_transform"))
def winograd(op: Op, _types: Types) -> Iterator[Diagnostic]:
    is_filter = op.name.endswith("filter_transform")
    name, layouts = ("kernel_dimensions", ([0, 1], [2, 3])) if is_filter else ("image_dimensions", ([1, 2], [2, 3]))
    yield from missing_attributes(op, "output_tile_size", "kernel_size", name)
    if len(operands := shaped_operands(op, "inputs", "outputs")) != 2:
        return
    yield from wrong_element(op, *operands)
    plain, tiled = reversed(operands) if op.name.endswith("output_transform") else operands
    if plain.rank != 4:
        return  # one tile
    if (dims := op.integers(name)) not in layouts:
        yield RANK.at(op.attribute_location(name), f"this must be {layouts[0]} or {layouts[1]}")
    step, kernel = (op.integer(size) or 1 for size in ("output_tile_size", "kernel_size"))
    others = [size for dim, size in enumerate(plain.shape) if dim not in (dims or ())]
    image = [plain.shape[dim] for dim in dims or ()]
    rest: Sequence[int | None] = others if dims == [0, 1] else others[::-1]
    if not is_filter:
        overlap = kernel - 1 if plain is operands[0] else 0
        rest = (others[0], *(size and -(-(size - overlap) // step) for size in image), others[1])
    yield from wrong_shape(op, tiled, (step + kernel - 1, step + kernel - 1, *rest), "transformed operand")
