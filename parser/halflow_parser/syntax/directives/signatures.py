"""Directives that read function types and signatures, whose results may be tied to operands."""

from __future__ import annotations

from collections.abc import Sequence

from halflow_parser.ir import notes
from halflow_parser.ir.attributes import ArrayAttr, Attribute, DictAttr, IntegerAttr, TypeAttr
from halflow_parser.ir.types import INDEX, UNKNOWN, FunctionType, Type
from halflow_parser.syntax import scanner
from halflow_parser.syntax.directives.registry import directive
from halflow_parser.syntax.op_reader import OpReader

UNTIED = -1
_EMPTY_BRACES = scanner.ascii_pattern(r"\{\s*+\}")


@directive("functional-type", "(${types}) -> (${types})")
def functional_type(reader: OpReader, operands: str, results: str) -> None:
    start = reader.position
    type_ = reader.function_type()
    reader.match_counts(reader.op.groups.get(operands, []), type_.inputs, start)
    reader.draft.types.update({operands: list(type_.inputs), results: list(type_.results)})


def _sized_type(reader: OpReader, dims: str) -> Type:
    type_ = reader.type()
    if dims:
        reader.add_operands(dims, reader.dimensions())
    return type_


def tied_index(reader: OpReader, names: Sequence[str], *, is_use: bool = True) -> int:
    """Reads the `%x` of a tied result, and gives its position among the operands."""
    start = reader.position
    name = reader.use().name if is_use else reader.take(scanner.VALUE_NAME, "an argument")
    same_value = (name, f"{name}#0", name.removesuffix("#0"))
    position = next((n for n, candidate in enumerate(names) if candidate in same_value), UNTIED)
    if position == UNTIED:
        reader.note(notes.TIED_OPERAND, start, reader.token_end, f"a result is tied to {name}, which is not an operand")
    return position


def read_results(
    reader: OpReader, names: Sequence[str], types: Sequence[Type], dims: str = "", *, is_function: bool = False
) -> list[Type]:
    """`type`, `%x` or `%x as type`, alone or as a list in parentheses. Sets `tied_operands`."""
    ties: list[int] = []
    dictionaries: list[Attribute] = []
    is_list = reader.character == "("

    def one() -> Type:
        is_tied = reader.character == "%"
        ties.append(tied_index(reader, names, is_use=not is_function) if is_tied else UNTIED)
        if not is_tied or reader.accept("as"):
            type_ = reader.type()
        else:
            type_ = UNKNOWN if ties[-1] == UNTIED else types[ties[-1]]
        if dims and (is_list or not reader.peek(_EMPTY_BRACES)):
            reader.add_operands(dims, reader.dimensions())
        if is_function and is_list:
            dictionaries.append(reader.skip_argument_trailer())
        return type_

    results = reader.bracketed("(", one) if is_list else reader.comma_list(one)
    if any(tie != UNTIED for tie in ties) or (names and not is_function):
        set_ties(reader, ties)
    _keep_dictionaries(reader, "res_attrs", dictionaries)
    return results


def _keep_dictionaries(reader: OpReader, name: str, dictionaries: list[Attribute]) -> None:
    if any(isinstance(entries, DictAttr) and entries.entries for entries in dictionaries):
        reader.op.attributes[name] = ArrayAttr(tuple(dictionaries))


def set_ties(reader: OpReader, ties: list[int]) -> None:
    reader.op.attributes["tied_operands"] = ArrayAttr(tuple(IntegerAttr(tie, INDEX) for tie in ties))


@directive("tied-function-type", "(${types}) -> ${type}")
def tied_function_type(reader: OpReader, operands: str, results: str, dims: str = "", result_dims: str = "") -> None:
    start, uses = reader.position, reader.op.groups.get(operands, [])
    inputs = reader.bracketed("(", lambda: _sized_type(reader, dims))
    reader.match_counts(uses, inputs, start)
    reader.draft.types[operands] = inputs
    if reader.accept("->"):
        reader.draft.types[results] = read_results(reader, [use.name for use in uses], inputs, result_dims)


@directive("tied-results", "(${types})")
def tied_results(reader: OpReader, results: str, dims: str) -> None:
    reader.draft.types[results] = read_results(reader, [], [], dims)


@directive("tied-to", "%${target}", starts="%")
def tied_to(reader: OpReader) -> None:
    """IREE ties the result to the target whatever name stands here."""
    if reader.at(reader.op.groups["target"][0].name):
        reader.use()
    else:
        reader.take(scanner.VALUE_USE, "the target")


@directive("function-signature", "(${arguments})")
def function_signature(reader: OpReader) -> None:
    """The arguments have names in a definition, and may lack them in a declaration."""
    dictionaries: list[Attribute] = []

    def argument() -> Type:
        value = reader.argument() if reader.character == "%" else None
        if value:
            reader.expect(":")
        type_ = reader.type()
        if value:
            value.type = type_
        dictionaries.append(reader.skip_argument_trailer())
        return type_

    def signature() -> TypeAttr:
        start = reader.position
        inputs = reader.bracketed("(", argument)
        _keep_dictionaries(reader, "arg_attrs", dictionaries)
        names = [value.name for value in reader.draft.arguments]
        if names and len(names) != len(inputs):
            raise scanner.ParseError("either every argument has a name, or none has", start, reader.token_end)
        results = read_results(reader, names, inputs, is_function=True) if reader.accept("->") else []
        return TypeAttr(FunctionType(tuple(inputs), tuple(results)))

    reader.set_attribute("function_type", signature)


@directive("arguments", "(%${name}: ${type})", starts="(")
def arguments(reader: OpReader) -> None:
    """The arguments of the region that follows."""
    reader.bracketed("(", reader.typed_argument)


@directive("signature-results", "-> (index, index, index)", starts="->")
def signature_results(reader: OpReader, region: str) -> None:
    """What a region says that it returns. The generic form does not say."""
    reader.expect("->")
    reader.set_attribute(f"{region}_results", lambda: TypeAttr(FunctionType((), tuple(reader.result_types()))))


@directive("function-type", "(${types}) -> ${type}")
def function_type(reader: OpReader) -> None:
    """The types of all the operands, in the order of the text, and of the results."""
    start = reader.position
    type_ = reader.function_type()
    reader.match_counts(reader.op.uses, type_.inputs, start)
    _type_all(reader, type_)


@directive("one-or-function-type", "${type}")
def one_or_function_type(reader: OpReader) -> None:
    if reader.character == "(":
        function_type(reader)
    else:
        shared = reader.type()
        _type_all(reader, FunctionType((shared,) * len(reader.op.uses), (shared,)))


def _type_all(reader: OpReader, type_: FunctionType) -> None:
    spelled = dict(zip(reader.op.uses, type_.inputs, strict=True))
    reader.draft.types.update({group: [spelled[use] for use in uses] for group, uses in reader.op.groups.items()})
    reader.draft.result_types = list(type_.results)


@directive("import-signature", "(${arguments})")
def import_signature(reader: OpReader) -> None:
    """The names are only a comment here, and `...` follows an argument that repeats."""

    def argument() -> None:
        if reader.character == ")":
            return  # after a last comma
        if reader.character == "%":
            reader.take(scanner.VALUE_NAME, "a name such as `%x`")
            reader.expect(":")
        reader.type()
        if reader.text.startswith("...", reader.position):
            reader.move_past(reader.position + len("..."))

    reader.bracketed("(", argument)
    if reader.accept("->"):
        reader.result_types()
