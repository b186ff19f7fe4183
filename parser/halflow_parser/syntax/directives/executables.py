"""Directives for exports, dispatches and the tensors at a program's boundary."""

from __future__ import annotations

from halflow_parser.ir import notes
from halflow_parser.ir.attributes import UNIT, ArrayAttr, Attribute, IntegerAttr, StringAttr, SymbolRef, TypeAttr
from halflow_parser.ir.types import I32, INDEX, UNKNOWN, Type
from halflow_parser.syntax import scanner
from halflow_parser.syntax.directives.attributes import read_symbol, string, symbol_name, type_attribute
from halflow_parser.syntax.directives.registry import directive
from halflow_parser.syntax.directives.signatures import UNTIED, arguments, set_ties, tied_index
from halflow_parser.syntax.op_reader import OpReader

_ACCESS = scanner.ascii_pattern(r"(?:ro|wo|rw)\b")
_ACCESS_BITS = {"ro": 1, "wo": 2, "rw": 3}


@directive("export-name", "@${name}", words="as")
def export_name(reader: OpReader) -> None:
    """`@function`, or `@function as("name")`."""
    symbol_name(reader)
    op = reader.op
    op.attributes["function_ref"] = SymbolRef((op.symbol or "",))
    op.attribute_spans["function_ref"] = op.attribute_spans["sym_name"]
    if reader.accept("as"):
        reader.expect("(")
        string(reader, "sym_name")
        op.symbol = op.string("sym_name")
        reader.expect(")")


@directive("entry-points", "@${executable}::@${export}")
def entry_points(reader: OpReader) -> None:
    def read() -> Attribute:
        if reader.character == "{":
            return ArrayAttr(tuple(reader.bracketed("{", lambda: read_symbol(reader))))
        return ArrayAttr((read_symbol(reader),))

    reader.set_attribute("entry_points", read)


@directive(
    "old-count-region", starts=lambda reader: reader.character == "{" and not reader.op.region("workgroup_count")
)
def old_count_region(reader: OpReader) -> None:
    reader.note(notes.OLD_SPELLING, reader.position, reader.position + 1, "count-region")
    reader.region("workgroup_count")


@directive("constant-keys", '"${key}"')
def constant_keys(reader: OpReader) -> None:
    def key() -> Attribute:
        return StringAttr(scanner.unquote(reader.take(scanner.STRING, "a key in quotes")))

    reader.set_attribute("keys", lambda: ArrayAttr(tuple(reader.bracketed("(", key) if reader.at("(") else [key()])))


@directive(
    "target-objects", '{\n\t${#target} ordinal(0) = [#hal.executable.object<{path = "${path}"}>]\n}', words="if ordinal"
)
def target_objects(reader: OpReader) -> None:
    """`{#target if(...) {...} ordinal(0) = [objects], ...}`. `target_conditions` says which targets have a region."""
    columns: dict[str, list[Attribute]] = {"targets": [], "target_ordinals": [], "target_objects": []}
    conditional: list[Attribute] = []

    def row() -> None:
        columns["targets"].append(reader.stripped_attribute("hal.executable.target"))
        if reader.accept("if"):
            conditional.append(IntegerAttr(len(columns["targets"]) - 1))
            arguments(reader)
            reader.expect("->")
            reader.result_types()
            reader.region("target_regions")
        ordinal: Attribute = UNIT
        if reader.accept("ordinal"):
            reader.expect("(")
            ordinal = IntegerAttr(reader.integer(), INDEX)
            reader.expect(")")
        columns["target_ordinals"].append(ordinal)
        reader.expect("=")
        columns["target_objects"].append(reader.attribute())

    start = reader.position
    reader.bracketed("{", row)
    for name, column in columns.items():
        reader.op.attributes[name] = ArrayAttr(tuple(column))
        reader.op.attribute_spans[name] = (start - reader.origin, reader.token_end - reader.origin)
    reader.op.attributes["target_conditions"] = ArrayAttr(tuple(conditional))


def _encoded_type(reader: OpReader, group: str) -> None:
    """`encoding as type{dims}`, where the encoding may be left out."""
    type_attribute(reader, f"{group}_encoding")
    encoding = reader.op.attributes[f"{group}_encoding"]
    assert isinstance(encoding, TypeAttr)
    reader.draft.types[group] = [reader.type() if reader.accept("as") else encoding.type]
    reader.add_operands(f"{group}_dims", reader.dimensions())


@directive("import-type", "${type}", words="as")
def import_type(reader: OpReader) -> None:
    _encoded_type(reader, "target")


@directive("export-type", "${type}", words="as")
def export_type(reader: OpReader) -> None:
    _encoded_type(reader, "source")


@directive("resource-ranges", "(${operands})", words="to for")
def resource_ranges(reader: OpReader) -> None:
    """`(%scalar, %resource[%offset to %end for %length])`."""

    def one() -> None:
        reader.add_operands("resource_operands", [reader.use()])
        if reader.character == "[":
            for literal, group in (("[", "offsets"), ("to", "ends"), ("for", "lengths")):
                reader.expect(literal)
                reader.add_operands(f"resource_operand_{group}", [reader.use()])
            reader.expect("]")

    reader.bracketed("(", one)


@directive("resource-accesses", "{\n\tro %${resource}[%${offset} for %${length}] : ${type}\n}", words="ro wo rw for")
def resource_accesses(reader: OpReader) -> None:
    """`{ro %resource[%offset for %length] : type{%size}, ...}`."""

    def one() -> Attribute:
        access = reader.take(_ACCESS, "`ro`, `wo` or `rw`")
        for group, literal in (("resources", "["), ("resource_offsets", "for"), ("resource_lengths", "]")):
            reader.add_operands(group, [reader.use()])
            reader.expect(literal)
        reader.expect(":")
        reader.add_types("resources", [reader.type()])
        reader.add_operands("resource_sizes", reader.dimensions())
        return IntegerAttr(_ACCESS_BITS[access], I32)

    reader.set_attribute("resource_accesses", lambda: ArrayAttr(tuple(reader.bracketed("{", one))))


@directive("encoded-function-type", "(${types}) -> ${type}", words="in as")
def encoded_function_type(reader: OpReader) -> None:
    """Like a tied function type, where each tensor is `tensor{dims} in resource{size}`."""
    uses = reader.op.groups.get("mixed_operands", [])
    encodings: dict[str, list[Attribute]] = {"operand": [], "result": []}
    ties: list[int] = []

    def one(side: str) -> Type:
        type_, tie = reader.type(), UNTIED
        reader.add_operands(f"{side}_encoding_dims", reader.dimensions())
        is_tensor = reader.accept("in")
        encodings[side].append(TypeAttr(type_) if is_tensor else UNIT)
        if is_tensor and side == "result" and reader.character == "%":
            tie = tied_index(reader, [use.name for use in uses])
            type_ = reader.type() if reader.accept("as") else UNKNOWN if tie == UNTIED else inputs[tie]
        elif is_tensor:
            type_ = reader.type()
        reader.add_operands(f"{side}_sizes", reader.dimensions())
        ties.extend([tie] if side == "result" else [])
        return type_

    start = reader.position
    inputs = reader.bracketed("(", lambda: one("operand"))
    reader.match_counts(uses, inputs, start)
    reader.expect("->")
    results = reader.bracketed("(", lambda: one("result")) if reader.character == "(" else [one("result")]
    reader.draft.types.update(mixed_operands=inputs, results=results)
    reader.op.attributes.update({f"{side}_encodings": ArrayAttr(tuple(items)) for side, items in encodings.items()})
    set_ties(reader, ties)
