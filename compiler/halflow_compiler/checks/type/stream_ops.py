"""What the ops and regions of stream ask of their resources."""

from __future__ import annotations

from collections.abc import Iterator

from halflow_compiler.checks.registry import Context, check
from halflow_compiler.checks.type.constraints import RANK, Types, verifies
from halflow_compiler.checks.type.iree_ops import one_size_each
from halflow_compiler.checks.type.operands import RULE as OPERAND
from halflow_compiler.checks.type.operands import is_resource
from halflow_compiler.checks.type.terminators import compare_handed_on
from halflow_compiler.checks.wording import count
from halflow_compiler.diagnostics import Diagnostic, Related, Severity, rule
from halflow_parser.ir.attributes import TypeAttr, as_items
from halflow_parser.ir.tree import Op
from halflow_parser.ir.types import TensorType, surely_differ

REGION = rule(
    "type/stream-region",
    Severity.ERROR,
    "The region of `stream.async.execute`, `stream.async.concurrent` or `stream.cmd.execute` may use only the "
    "resources that its `with(...)` captures, by their inner names, and yields each result with the very value that "
    "the op gives as its size. A `stream.cmd` region holds nothing but commands.",
)


@verifies("stream.*")
def encoding_dims(op: Op, _types: Types) -> Iterator[Diagnostic]:
    for name, encoding in op.attributes.items():
        if isinstance(encoding, TypeAttr) and isinstance(encoding.type, TensorType) and f"{name}_dims" in op.groups:
            yield from one_size_each(op, encoding.type, len(op.groups[f"{name}_dims"]))
        elif (dims := op.groups.get(f"{name.removesuffix('s')}_dims")) is not None and as_items(encoding):
            types = (getattr(item, "type", None) for item in as_items(encoding))
            wanted = sum(type_.dynamic_dims for type_ in types if isinstance(type_, TensorType))
            if len(dims) < wanted:
                has = f"have {count(wanted, 'dynamic dimension')}, but it gives {count(len(dims), 'size')}"
                yield RANK.at(op.location, f"the tensors of this {op.name} {has}")


@verifies("stream.tensor.slice", "stream.tensor.load", "stream.tensor.store")
def subscripts(op: Op, _types: Types) -> Iterator[Diagnostic]:
    tensor = getattr(op.attributes.get("source_encoding") or op.attributes.get("target_encoding"), "type", None)
    for group in op.groups.keys() & {"start_indices", "lengths"} if isinstance(tensor, TensorType) else ():
        if tensor and len(op.groups[group]) != tensor.rank:
            gives = f"{op.name} gives {count(len(op.groups[group]), 'value')}"
            yield RANK.at(op.location, f"{tensor} has {count(tensor.rank, 'dimension')}, but {gives}")


@verifies("stream.resource.constants", "stream.cmd.parameter.load")
def one_lifetime(op: Op, types: Types) -> Iterator[Diagnostic]:
    for result in op.results[1:-1]:
        if surely_differ(result.type, types["results"]):
            yield OPERAND.at(op.location, f"the results have one type, but are {types['results']} and {result.type}")


@check("stream.async.execute", "stream.async.concurrent", "stream.cmd.execute")
def captured_resources(op: Op, _context: Context) -> Iterator[Diagnostic]:
    if op.notes or not op.regions:
        return
    body = op.regions[0].entry
    for use in (use for inner in body.ops for use in inner.uses):
        if is_resource(use.value.type) and (use.value.block or use.value.op.block) is not body:
            message = f"{use.name} is a resource from outside, which this {op.name} does not hand to its region"
            yield REGION.at(use.location, message, help="use the name that it has after `as` in `with(...)`")
            return
    last, results = body.last_op, [result.type for result in op.results if is_resource(result.type)]
    if last is None or last.name != "stream.yield" or not last.understood or op.name == "stream.cmd.execute":
        return
    if mistakes := list(
        compare_handed_on(last, last.groups["resource_operands"], results, f"{op.name} gives", op.location)
    ):
        yield from mistakes
        return
    for outer, inner in zip(op.groups["result_sizes"], last.groups["resource_operand_sizes"], strict=False):
        if outer.value is not inner.value:
            message = f"this yields {inner.name} bytes, but {op.name} gives its result the size {outer.name}"
            yield REGION.at(inner.location, message, related=[Related(outer.location, "the result's size")])


@check("stream.cmd.execute", "stream.cmd.serial", "stream.cmd.concurrent")
def only_commands(op: Op, _context: Context) -> Iterator[Diagnostic]:
    for inner in op.children if not op.notes else ():
        if inner.understood and not inner.name.startswith("stream."):
            yield REGION.at(inner.location, f"{op.name} holds only commands, not {inner.name}", help="move it out")
