"""Directives for the rows, resources and regions of stream and hal host code."""

from __future__ import annotations

from halflow_parser.ir.attributes import ArrayAttr, Attribute, IntegerAttr, TypeAttr, as_items
from halflow_parser.ir.tree import Use
from halflow_parser.ir.types import INDEX, DialectType, FunctionType, Type
from halflow_parser.syntax import scanner
from halflow_parser.syntax.attributes.parser import parse_piece
from halflow_parser.syntax.directives.registry import directive
from halflow_parser.syntax.directives.signatures import read_results
from halflow_parser.syntax.op_reader import OpReader
from halflow_parser.syntax.scanner import ParseError

_ACCESS = scanner.ascii_pattern(r"(?:ro|wo|rw)\b")
_ACCESS_BITS = {"ro": 1, "wo": 2, "rw": 3}


def _append(reader: OpReader, name: str, *items: Attribute) -> None:
    reader.op.attributes[name] = ArrayAttr((*as_items(reader.op.attributes.get(name)), *items))


@directive("one", "%${{}}", starts="%")
def one(reader: OpReader, group: str) -> None:
    """One more value of a list that is spread over rows."""
    reader.add_operands(group, [reader.use()])


@directive("one-type", "${type}")
def one_type(reader: OpReader, group: str) -> None:
    reader.add_types(group, [reader.type()])


@directive("one-attribute", "${value}")
def one_attribute(reader: OpReader, name: str) -> None:
    _append(reader, name, reader.attribute())


@directive("one-encoding", "${type}")
def one_encoding(reader: OpReader, name: str, dims: str) -> None:
    _append(reader, name, TypeAttr(reader.type()))
    reader.add_operands(dims, reader.dimensions())


@directive("repeated", "%${{}}", starts="%")
def repeated(reader: OpReader, group: str) -> None:
    """The one value of a group, which each row names again."""
    _add_once(reader, group, reader.use())


def _add_once(reader: OpReader, group: str, use: Use) -> None:
    first = reader.op.groups.setdefault(group, [use])[0]
    if first.name != use.name:
        start = reader.origin + use.start
        raise ParseError(f"each row must name the same value here, {first.name}", start, start + len(use.name))


@directive("parameter-name", "%${scope}::%${key}", starts="%")
def parameter_name(reader: OpReader) -> None:
    """`%scope::%key` or `%key`."""
    use = reader.use()
    if reader.accept("::"):
        _add_once(reader, "scope", use)
        use = reader.use()
    reader.add_operands("keys", [use])


@directive("packed-slice", "[${0}, ${0}] = %${size}", starts="[")
def packed_slice(reader: OpReader) -> None:
    """`[first, last] = %size`, which gives one more result."""
    for literal in "[,":
        reader.expect(literal)
        _append(reader, "lifetime_intervals", IntegerAttr(reader.integer(), INDEX))
    reader.expect("]")
    reader.expect("=")
    one(reader, "dynamic_slice_sizes")
    reader.add_types("packed_offsets", [INDEX])


def _sized_type(reader: OpReader, sizes: str) -> Type:
    type_ = reader.type()
    reader.expect("{")
    one(reader, sizes)
    reader.expect("}")
    return type_


@directive("sized-types", "${type}{%${size}}")
def sized_types(reader: OpReader, group: str, sizes: str) -> None:
    """A `type{%size}` for each value of a group."""
    start = reader.position
    types = reader.comma_list(lambda: _sized_type(reader, sizes))
    reader.match_counts(reader.op.groups.get(group, []), types, start)
    reader.add_types(group, types)


@directive("captures", "(%${resource} as %${name}: ${type}{%${size}})")
def captures(reader: OpReader) -> None:
    """`(%outer as %inner: type{%size}, ...)`."""

    def capture() -> None:
        one(reader, "resource_operands")
        reader.expect("as")
        inner = reader.argument()
        reader.expect(":")
        inner.type = _sized_type(reader, "resource_operand_sizes")
        reader.add_types("resource_operands", [inner.type])

    reader.bracketed("(", capture)


@directive("captured-results", "-> ${type}{%${size}}", starts="->")
def captured_results(reader: OpReader) -> None:
    """They may be tied to what the op captures."""
    reader.expect("->")
    names = [use.name for use in reader.op.groups.get("resource_operands", [])]
    reader.draft.types["results"] = read_results(
        reader, names, reader.draft.types.get("resource_operands", []), "result_sizes"
    )


@directive("accessed-operands", "(${operands})")
def accessed_operands(reader: OpReader) -> None:
    """`(%scalar, ro %resource[%offset for %length])`."""

    def operand() -> None:
        if not reader.peek(_ACCESS):
            one(reader, "resource_operands")
            return
        _append(reader, "resource_operand_accesses", IntegerAttr(_ACCESS_BITS[reader.take(_ACCESS, "an access")]))
        for group, literal in (("s", "["), ("_offsets", "for"), ("_lengths", "]")):
            one(reader, f"resource_operand{group}")
            reader.expect(literal)

    reader.bracketed("(", operand)


@directive("command-signature", "(${arguments})")
def command_signature(reader: OpReader) -> None:
    """`(%resource[%offset for %length]: type, %scalar: type)`, where a resource stands for three arguments."""

    def argument() -> list[Type]:
        reader.argument()
        is_range = reader.accept("[")
        for literal in ("for", "]") if is_range else ():
            reader.argument(INDEX)
            reader.expect(literal)
        reader.expect(":")
        type_ = reader.type()
        reader.skip_argument_trailer()
        return [type_, INDEX, INDEX] if is_range else [type_]

    inputs = tuple(type_ for types in reader.bracketed("(", argument) for type_ in types)
    reader.draft.arguments.clear()
    results = reader.result_types() if reader.accept("->") else []
    reader.op.attributes["function_type"] = TypeAttr(FunctionType(inputs, tuple(results)))


@directive("list-types", "${type}")
def list_types(reader: OpReader, group: str) -> None:
    """`!util.list<t>`, with the type of a value before or after it where that is not `t`."""
    types = [reader.type(), *([reader.type()] if reader.accept("->") else [])]
    list_, *own = types if group == "result" else types[::-1]
    reader.draft.types["list"] = [list_]
    if own or (isinstance(list_, DialectType) and list_.body not in ("", "<?>")):
        reader.draft.types[group] = own or [parse_piece("type", str(list_).partition("<")[2][:-1], {})]
