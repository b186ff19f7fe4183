"""The types that IREE's own ops take and give."""

from __future__ import annotations

from collections.abc import Iterator

from halflow_compiler.checks.type.constraints import (
    DYNAMIC_DIMS,
    ELEMENT,
    SHAPE,
    Types,
    verifies,
)
from halflow_compiler.checks.type.shapes import wrong_shape
from halflow_compiler.checks.wording import count
from halflow_compiler.diagnostics import Diagnostic
from halflow_parser.ir.attributes import TypeAttr, as_items
from halflow_parser.ir.tree import Op
from halflow_parser.ir.types import (
    HAL_DEVICE,
    I1,
    INDEX,
    FunctionType,
    TensorType,
    element_of,
    surely_differ,
)


@verifies("iree_codegen.ukernel.generic", "iree_linalg_ext.*")
def results_like_outputs(op: Op, _types: Types) -> Iterator[Diagnostic]:
    outputs = [type_ for use in op.groups.get("outputs", ()) if isinstance(type_ := use.type, TensorType)]
    for output, result in zip(outputs, op.results, strict=False):
        if surely_differ(output, result.type):
            yield SHAPE.at(op.location, f"a result is {result.type}, but its output is {output}")


@verifies("flow.tensor.reshape")
def reshape(op: Op, types: Types) -> Iterator[Diagnostic]:
    if surely_differ(*(element_of(types[name]) for name in ("source", "result"))):
        message = f"{op.name} keeps the element type, but goes from {types['source']} to {types['result']}"
        yield ELEMENT.at(op.location, message, help="flow.tensor.bitcast keeps the bits instead")


@verifies("hal.tensor.import", "hal.tensor.export")
def boundary_dims(op: Op, types: Types) -> Iterator[Diagnostic]:
    side = "target" if op.name.endswith("import") else "source"
    if isinstance(tensor := types[side], TensorType):
        yield from _one_size_each(op, tensor, len(op.groups[f"{side}_dims"]))


def _one_size_each(op: Op, tensor: TensorType, given: int) -> Iterator[Diagnostic]:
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


@verifies("stream.*")
def encoding_dims(op: Op, _types: Types) -> Iterator[Diagnostic]:
    for name, encoding in op.attributes.items():
        if isinstance(encoding, TypeAttr) and isinstance(encoding.type, TensorType) and f"{name}_dims" in op.groups:
            yield from _one_size_each(op, encoding.type, len(op.groups[f"{name}_dims"]))


@verifies("iree_encoding.set_encoding", "iree_encoding.unset_encoding")
def encodes(op: Op, types: Types) -> Iterator[Diagnostic]:
    plain, encoded = (types[name] for name in (("result", "source") if "unset" in op.name else ("source", "result")))
    if isinstance(plain, TensorType) and isinstance(encoded, TensorType):
        if plain.encoding is not None or encoded.encoding is None:
            yield SHAPE.at(op.location, f"{encoded} must have an encoding here, and {plain} none")
        yield from wrong_shape(op, types["result"], (encoded if plain is types["result"] else plain).shape)


@verifies("iree_tensor_ext.compute_barrier.start", "iree_tensor_ext.compute_barrier.end")
def passes_on(op: Op, types: Types) -> Iterator[Diagnostic]:
    if surely_differ(types["value"], types["result"]):
        yield SHAPE.at(op.location, f"{op.name} passes on {types['value']}, not {types['result']}")


@verifies("hal.executable.condition")
def condition_signature(op: Op, _types: Types) -> Iterator[Diagnostic]:
    declared = op.attributes.get("function_type")
    if isinstance(declared, TypeAttr) and surely_differ(declared.type, FunctionType((HAL_DEVICE,), (I1,))):
        yield ELEMENT.at(op.attribute_location("function_type"), "a condition takes a !hal.device and returns an i1")
