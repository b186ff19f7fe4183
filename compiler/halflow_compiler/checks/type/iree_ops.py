"""The types that IREE's own ops take and give."""

from __future__ import annotations

from collections.abc import Iterator

from halflow_compiler.checks.type.constraints import DYNAMIC_DIMS, ELEMENT, RANK, SHAPE, Types, kept_dims, verifies
from halflow_compiler.checks.type.shapes import sizes_of, spell, wrong_shape
from halflow_compiler.checks.wording import count
from halflow_compiler.diagnostics import Diagnostic
from halflow_parser.ir.attributes import as_items
from halflow_parser.ir.tree import Op
from halflow_parser.ir.types import INDEX, ShapedType, TensorType, element_of, surely_differ


@verifies("flow.tensor.reshape")
def reshape(op: Op, types: Types) -> Iterator[Diagnostic]:
    if surely_differ(*(element_of(types[name]) for name in ("source", "result"))):
        message = f"{op.name} keeps the element type, but goes from {types['source']} to {types['result']}"
        yield ELEMENT.at(op.location, message, help="flow.tensor.bitcast keeps the bits instead")


@verifies("flow.tensor.encode")
def encode(op: Op, types: Types) -> Iterator[Diagnostic]:
    if isinstance(source := types["source"], TensorType):
        yield from wrong_shape(op, types["result"], source.shape)


@verifies("hal.tensor.import", "hal.tensor.export")
def boundary_dims(op: Op, types: Types) -> Iterator[Diagnostic]:
    side = "target" if op.name.endswith("import") else "source"
    if isinstance(tensor := types[side], TensorType):
        yield from one_size_each(op, tensor, len(op.groups[f"{side}_dims"]))


def one_size_each(op: Op, tensor: TensorType, given: int) -> Iterator[Diagnostic]:
    if tensor.dynamic_dims != given:
        has = count(tensor.dynamic_dims, "dynamic dimension")
        message = f"{tensor} has {has}, but {op.name} gives {count(given, 'size')}"
        yield DYNAMIC_DIMS.at(op.location, message, help="give one size for each `?`")


@verifies("hal.device.query")
def default_value(op: Op, types: Types) -> Iterator[Diagnostic]:
    given = getattr(op.attributes.get("default_value"), "type", None)
    if given is not None and surely_differ(given, types["value"]):
        yield ELEMENT.at(
            op.attribute_location("default_value"), f"the answer is {types['value']}, but its default is {given}"
        )


@verifies("check.expect_eq_const", "check.expect_almost_eq_const")
def expected_value(op: Op, types: Types) -> Iterator[Diagnostic]:
    given = getattr(op.attributes.get("value"), "type", None)
    if given is not None and surely_differ(given, types["lhs"]):
        yield SHAPE.at(op.attribute_location("value"), f"this is {given}, but it is compared with {types['lhs']}")


@verifies("hal.executable.export", "hal.dispatch.extern")
def workgroup_size(op: Op, _types: Types) -> Iterator[Diagnostic]:
    if any(getattr(size, "type", INDEX) != INDEX for size in as_items(op.attributes.get("workgroup_size"))):
        yield ELEMENT.at(
            op.attribute_location("workgroup_size"), "each of these sizes needs its type, as in `64 : index`"
        )


@verifies("flow.dispatch.workgroups", "hal.dispatch.extern")
def index_elements(op: Op, _types: Types) -> Iterator[Diagnostic]:
    for type_ in (*(use.type for use in op.groups["arguments"]), *(result.type for result in op.results)):
        if isinstance(type_, TensorType) and type_.element == INDEX:
            message = f"a dispatch cannot take or give {type_}, since the host and the device may differ in its width"
            yield ELEMENT.at(op.location, message, help="use i32 or i64")


@verifies("iree_tensor_ext.dispatch.tensor.store")
def stored_slice(op: Op, types: Types) -> Iterator[Diagnostic]:
    sizes, value = op.integers("static_sizes"), types["value"]
    if sizes and isinstance(value, TensorType) and kept_dims(sizes, value.shape) is None:
        yield SHAPE.at(op.attribute_location("static_sizes"), f"the slice is {spell(sizes_of(sizes))}, not {value}")


@verifies("iree_tensor_ext.cast_to_ragged_shape")
def ragged_shape(op: Op, types: Types) -> Iterator[Diagnostic]:
    source, dim, bounds = types["source"], op.integer("raggedDim") or 0, types["columnLengths"]
    if isinstance(source, ShapedType) and isinstance(bounds, ShapedType):
        if dim >= source.rank:
            yield RANK.at(op.attribute_location("raggedDim"), f"{source} has no dimension {dim}")
        yield from wrong_shape(op, bounds, [None], "list of column lengths")
        rows = bounds.shape[0] and bounds.shape[0] - 1
        yield from wrong_shape(op, types["result"], (*source.shape[:dim], rows, None, *source.shape[dim + 1 :]))


@verifies("iree_codegen.smt.lookup")
def lookup_table(op: Op, _types: Types) -> Iterator[Diagnostic]:
    keys, values = op.integers("keys"), op.integers("values")
    if keys is not None and values is not None and not 0 < len(set(keys)) == len(keys) == len(values):
        yield RANK.at(op.attribute_location("keys"), "the table needs one value for each key, and each key once")


@verifies("iree_codegen.dispatch_config")
def workgroup_dimensions(op: Op, _types: Types) -> Iterator[Diagnostic]:
    if (sizes := op.integers("workgroup_size")) is not None and not 1 <= len(sizes) <= 3:
        yield RANK.at(op.attribute_location("workgroup_size"), f"a workgroup has 1 to 3 dimensions, not {len(sizes)}")
