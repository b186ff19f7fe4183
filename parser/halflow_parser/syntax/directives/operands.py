"""Directives that read operands and their types."""

from __future__ import annotations

from halflow_parser.ir import notes
from halflow_parser.ir.attributes import DYNAMIC, ArrayAttr, Attribute, IntegerAttr
from halflow_parser.ir.tree import Use
from halflow_parser.ir.types import I1
from halflow_parser.syntax import scanner
from halflow_parser.syntax.directives.attributes import affine_map_from
from halflow_parser.syntax.directives.registry import directive
from halflow_parser.syntax.op_reader import OpReader
from halflow_parser.syntax.scanner import ascii_pattern

_SUBSCRIPT_PIECE = ascii_pattern(r"[\w()+*,-]++")
_SYMBOL_CALL = ascii_pattern(r"symbol\s*+\(")


@directive("type", "${type}")
def type_of(reader: OpReader, group: str, dims: str = "") -> None:
    """The types of an operand or result group; with `dims`, also the `{%a, %b}` after it."""
    slot = reader.op.definition.signature.find(group) if reader.op.definition else None
    if slot is not None and slot.arity == "*":
        uses = reader.op.groups.get(group)
        reader.draft.types[group] = reader.comma_list(reader.type) if uses is None else reader.types_for(uses)
    else:
        reader.draft.types[group] = [reader.type()]
    if dims:
        reader.add_operands(dims, reader.dimensions())


@directive("typed", "%${{}} : ${type}")
def typed(reader: OpReader, group: str) -> None:
    """`%a, %b : t, u`."""
    uses = reader.uses()
    reader.add_operands(group, uses)
    if uses:
        reader.expect(":")
        reader.add_types(group, reader.types_for(uses))


@directive("each-typed", "%${{}} : ${type}")
def each_typed(reader: OpReader, group: str, dims: str) -> None:
    """`%a : t{%n}, %b : u`."""

    def one() -> None:
        reader.add_operands(group, [reader.use()])
        reader.expect(":")
        reader.add_types(group, [reader.type()])
        reader.add_operands(dims, reader.dimensions())

    if reader.at_operand():
        reader.comma_list(one)


@directive("operand-types", "${types}")
def operand_types(reader: OpReader) -> None:
    """A type for each operand, in the order of the text."""
    spelled = dict(zip(reader.op.uses, reader.types_for(reader.op.uses), strict=True))
    reader.draft.types.update({group: [spelled[use] for use in uses] for group, uses in reader.op.groups.items()})


@directive("result-types", "${types}")
def result_types(reader: OpReader) -> None:
    reader.draft.result_types = reader.comma_list(reader.type)


@directive("arrow-types", "-> ${type}", starts="->")
def arrow_types(reader: OpReader, group: str) -> None:
    reader.expect("->")
    types = reader.result_types()
    if reader.op.name.startswith("iree_") and reader.accept(","):
        types += reader.comma_list(reader.type)  # IREE's own ops leave the parentheses out
    reader.draft.types[group] = types


@directive("optional-result")
def optional_result(reader: OpReader, group: str) -> None:
    """The `-> type` that an op has on tensors, and lacks on buffers."""
    reader.draft.types[group] = [reader.type()] if reader.accept("->") else []


@directive("select-types", "${type}")
def select_types(reader: OpReader) -> None:
    """`type`, or `condition type, type`."""
    first = reader.type()
    condition, result = (first, reader.type()) if reader.accept(",") else (I1, first)
    reader.draft.types.update(condition=[condition], result=[result])


@directive("mixed", "[${{}}]")
def mixed(reader: OpReader, group: str, attribute: str = "", brackets: str = "") -> None:
    """`[0, %i]`: the numbers go to the attribute `static_GROUP`, and the values to the group."""

    def item() -> Attribute:
        if reader.character != "%":
            if not reader.peek(scanner.INTEGER):
                raise reader.expected("an integer or a value")
            return IntegerAttr(reader.integer())
        reader.add_operands(group, [reader.use()])
        return IntegerAttr(DYNAMIC)

    opener = "(" if brackets == "parentheses" else "["
    reader.set_attribute(attribute or f"static_{group}", lambda: ArrayAttr(tuple(reader.bracketed(opener, item))))


@directive("map-operands", "(${dimensions})[${symbols}]")
def map_operands(reader: OpReader, attribute: str, group: str) -> None:
    """`(%d)[%s]`. A count that differs from the map's is left to the op's constraints, unless only the split is off."""
    start = reader.position
    dims = reader.bracketed("(", reader.use)
    symbols = reader.bracketed("[", reader.use) if reader.character == "[" else []
    reader.add_operands(group, dims + symbols)
    applied = reader.op.attributes.get(attribute)
    wanted = getattr(applied, "dims", len(dims)), getattr(applied, "symbols", len(symbols))
    if sum(wanted) == len(dims) + len(symbols) and wanted[0] != len(dims):
        message = f"the map takes {wanted[0]} in `()` and {wanted[1]} in `[]`, but gets {len(dims)} and {len(symbols)}"
        raise scanner.ParseError(message, start, reader.token_end)


@directive("affine-subscripts", "[${subscripts}]")
def affine_subscripts(reader: OpReader) -> None:
    """`[%i + 1, symbol(%n)]` becomes a map and its operands."""
    start = reader.position
    dims: list[Use] = []
    symbols: list[Use] = []
    pieces: list[str] = []
    reader.expect("[")
    while not reader.accept("]"):
        if symbol := reader.peek(_SYMBOL_CALL):
            reader.move_past(symbol.end())
            pieces.append(f"s{len(symbols)}")
            symbols.append(reader.use())
            reader.expect(")")
        elif reader.at_operand():
            pieces.append(f"d{len(dims)}")
            dims.append(reader.use())
        else:
            pieces.append(reader.take(_SUBSCRIPT_PIECE, "`]`"))
    names = [", ".join(f"{letter}{n}" for n in range(len(uses))) for letter, uses in (("d", dims), ("s", symbols))]
    reader.op.attributes["map"] = affine_map_from(reader, f"({names[0]})[{names[1]}] -> ({' '.join(pieces)})", start)
    reader.add_operands("indices", dims + symbols)


@directive("count-operands", "(${workload})")
def count_operands(reader: OpReader) -> None:
    """Older releases leave the parentheses out."""
    if reader.character == "(":
        reader.add_operands("operands", reader.bracketed("(", reader.use))
    else:
        start = reader.token_end
        reader.add_operands("operands", reader.uses())
        reader.note(notes.OLD_SPELLING, start, reader.token_end, "count-operands")


@directive("scoped-key", "%${key}")
def scoped_key(reader: OpReader, scope: str, key: str) -> None:
    """`%key` or `%scope::%key`."""
    first = reader.use()
    if reader.accept("::"):
        reader.add_operands(scope, [first])
        first = reader.use()
    reader.add_operands(key, [first])
