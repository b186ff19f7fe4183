"""Directives for the llvm dialect."""

from __future__ import annotations

from halflow_parser.ir import types
from halflow_parser.ir.attributes import ArrayAttr, IntegerAttr
from halflow_parser.ir.types import UNKNOWN, DialectType, Type
from halflow_parser.syntax.directives.attributes import symbol
from halflow_parser.syntax.directives.control_flow import successor
from halflow_parser.syntax.directives.registry import directive
from halflow_parser.syntax.llvm_types import aggregate_of, member_type
from halflow_parser.syntax.op_reader import OpReader
from halflow_parser.syntax.scanner import ParseError


@directive("call-type", "(${types}) -> ${type}")
def call_type(reader: OpReader) -> None:
    """The types of all operands, in the order of the text, and of the result. Each may carry attributes."""

    def annotated() -> Type:
        type_ = reader.type()
        reader.skip_argument_trailer()
        return type_

    start = reader.position
    inputs = [] if reader.character == "(" else [reader.type()]  # of the pointer that is called
    if inputs:
        reader.expect(",")
    inputs += reader.bracketed("(", annotated)
    uses = [use for uses in reader.op.groups.values() for use in uses]
    reader.match_counts(uses, inputs, start)
    rest = iter(inputs)
    reader.draft.types.update({group: [next(rest) for _ in uses] for group, uses in reader.op.groups.items()})
    reader.expect("->")
    reader.draft.result_types = reader.bracketed("(", annotated) if reader.character == "(" else [reader.type()]


@directive("member-of", "${type}")
def member_of(reader: OpReader, group: str) -> None:
    """The type of `container`. The group gets that of the member at `position`."""
    start, container = reader.position, reader.type()
    path = reader.op.integers("position") or []
    for depth, position in enumerate(path):
        holder = member_type(container, path[:depth])
        aggregate = aggregate_of(holder)
        count = 0 if aggregate is None else len(aggregate.fields) if aggregate.count is None else aggregate.count
        is_known = aggregate is not None or not isinstance(holder, DialectType | types.UnknownType)
        if is_known and not 0 <= position < count:
            raise ParseError(f"{holder} has no member {position}", start, reader.token_end)
    reader.draft.types.update({"container": [container], group: [member_type(container, path)]})


@directive("exchanged-type", "${type}")
def exchanged_type(reader: OpReader) -> None:
    """The type that `llvm.cmpxchg` compares. Its result pairs it with a flag."""
    type_ = reader.type()
    pair = UNKNOWN if type_ == UNKNOWN else DialectType("!llvm.struct", f"<({type_}, i1)>")
    reader.draft.types.update(val=[type_], res=[pair])


@directive("switch-cases", "[\n\t${0}: ^${block}\n]")
def switch_cases(reader: OpReader) -> None:
    def case() -> IntegerAttr:
        number = reader.integer()
        reader.expect(":")
        successor(reader, "caseOperands")
        return IntegerAttr(number)

    reader.op.attributes["case_values"] = ArrayAttr(tuple(reader.bracketed("[", case)))


@directive("operand-bundles", starts="[")
def operand_bundles(reader: OpReader) -> None:
    """`["align"(%p, %n : !llvm.ptr, i64)]`."""

    def operands() -> None:
        if uses := reader.uses():
            reader.add_operands("op_bundle_operands", uses)
            reader.expect(":")
            reader.add_types("op_bundle_operands", reader.types_for(uses))

    def bundle() -> None:
        reader.attribute(typed=False)
        reader.bracketed("(", operands)

    reader.bracketed("[", bundle)


@directive("callee", "@${function}", starts="@")
def callee(reader: OpReader) -> None:
    symbol(reader, "callee")


@directive("initial-value", "(${value})")
def initial_value(reader: OpReader) -> None:
    """`(value)`, or `()`."""
    reader.bracketed("(", lambda: reader.set_attribute("value", reader.attribute))
