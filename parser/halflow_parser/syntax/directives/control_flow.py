"""Directives for loops and branches."""

from __future__ import annotations

import itertools

from halflow_parser.ir.affine import AffineMap, Symbol
from halflow_parser.ir.attributes import ArrayAttr, Attribute, IntegerAttr
from halflow_parser.ir.tree import Value
from halflow_parser.ir.types import INDEX, Type
from halflow_parser.syntax import scanner
from halflow_parser.syntax.directives.operands import map_operands, mixed
from halflow_parser.syntax.directives.registry import directive
from halflow_parser.syntax.op_reader import OpReader
from halflow_parser.syntax.scanner import ParseError


def _integers(numbers: list[int]) -> Attribute:
    return ArrayAttr(tuple(map(IntegerAttr, numbers)))


@directive("induction-variable", "%${i}")
def induction_variable(reader: OpReader) -> None:
    reader.argument(INDEX)


@directive("induction-variables", "(%${i})")
def induction_variables(reader: OpReader) -> None:
    reader.bracketed("(", lambda: reader.argument(INDEX))


@directive("bindings", "(%${name} = %${initial})", starts="(")
def bindings(reader: OpReader, group: str) -> None:
    """`(%inner = %outer, ...)`."""

    def one() -> None:
        reader.argument()
        reader.expect("=")
        reader.add_operands(group, [reader.use()])

    reader.bracketed("(", one)


@directive("bound-region", "{\n\t${}\n}")
def bound_region(reader: OpReader, region: str, group: str) -> None:
    """A region whose last arguments were bound to a group. They have its types, or else those of the results."""
    uses = reader.op.groups.get(group, [])
    types = reader.draft.types.get(group) or reader.draft.types.get("results", [])
    if len(uses) != len(types) and (uses or group not in reader.draft.types):
        message = f"this loop carries {len(uses)} values, but has types for {len(types)}"
        raise ParseError(message, reader.origin + reader.op.name_start, reader.origin + reader.op.name_end)
    for argument, type_ in zip(reversed(reader.draft.arguments), reversed(types[: len(uses)]), strict=False):
        argument.type = type_
    reader.region(region)


@directive("for-body", "{\n\t${}\n}")
def for_body(reader: OpReader) -> None:
    counter = reader.draft.arguments[0].type = reader.type() if reader.accept(":") else INDEX
    reader.draft.types["lowerBound"] = [counter]
    bound_region(reader, "region", "initArgs")


@directive("forall-bounds", "(%${i}) in (${count})", words="in to step")
def forall_bounds(reader: OpReader) -> None:
    """`(%i) in (4)`, or `(%i) = (0) to (4) step (1)`."""
    induction_variables(reader)
    rank = len(reader.draft.arguments)
    if reader.accept("in"):
        _one_for_each_loop(reader, "UpperBound", rank)
        reader.op.attributes.update(staticLowerBound=_integers([0] * rank), staticStep=_integers([1] * rank))
        return
    for literal, name in (("=", "LowerBound"), ("to", "UpperBound"), ("step", "Step")):
        reader.expect(literal)
        _one_for_each_loop(reader, name, rank)


def _one_for_each_loop(reader: OpReader, name: str, rank: int) -> None:
    start = reader.position
    mixed(reader, f"dynamic{name}", f"static{name}", "parentheses")
    if (given := len(reader.op.integers(f"static{name}") or ())) != rank:
        raise scanner.ParseError(f"this needs one value for each loop: {rank}, not {given}", start, reader.token_end)


@directive("affine-bound", "${0}", words="min max")
def affine_bound(reader: OpReader, attribute: str, group: str) -> None:
    """A number, a value, or a map with its operands."""
    if reader.character == "%":
        reader.add_operands(group, [reader.use()])
        reader.op.attributes[attribute] = AffineMap(0, 1, (Symbol(0),))
    elif reader.peek(scanner.INTEGER):
        reader.op.attributes[attribute] = AffineMap(0, 0, (reader.integer(),))
    else:
        reader.accept("max" if reader.at("max") else "min")
        reader.set_attribute(attribute, lambda: reader.attribute(typed=False))
        map_operands(reader, attribute, group)


@directive("switch-regions", "\ncase ${0} {\n\t${}\n}\n", words="case")
def switch_regions(reader: OpReader) -> None:
    cases = []
    while reader.accept("case"):
        cases.append(reader.integer())
        reader.region("caseRegions")
    reader.op.attributes["cases"] = _integers(cases)


@directive("successor", "^${block}")
def successor(reader: OpReader, group: str) -> None:
    """`^label` or `^label(%a, %b : t, u)`."""
    target = reader.successor()
    if reader.accept("("):
        target.uses = reader.uses()
        if target.uses:
            reader.expect(":")
            reader.add_types(group, reader.types_for(target.uses))
        reader.add_operands(group, target.uses)
        reader.expect(")")


@directive("switch-successors")
def switch_successors(reader: OpReader) -> None:
    values = []
    while reader.accept(","):
        values.append(reader.integer())
        reader.expect(":")
        successor(reader, "caseOperands")
    reader.op.attributes["case_values"] = _integers(values)


@directive("parallel-body", "execute[%${id}: index] {\n\t${}\n}", words="execute")
def parallel_body(reader: OpReader) -> None:
    """`execute(%shared = %init, %new)[%id: index] : (types) -> (results) {...}`."""
    references: list[Value] = []
    is_tied: list[bool] = []

    def reference() -> None:
        references.append(reader.argument())
        is_tied.append(reader.accept("="))
        reader.add_operands("inits", [reader.use()] if is_tied[-1] else [])

    def result() -> Type:
        type_ = reader.type()
        reader.add_operands("dynamic_sizes", reader.dimensions())
        return type_

    reader.expect("execute")
    if reader.character == "(":
        reader.bracketed("(", reference)
    reader.bracketed("[", reader.typed_argument)
    if references:
        reader.expect(":")
        start, types = reader.position, reader.bracketed("(", reader.type)
        reader.expect("->")
        results = reader.draft.types["results"] = reader.bracketed("(", result)
        if not len(references) == len(types) == len(results):
            raise ParseError("each name in `execute(...)` needs one type and one result", start, reader.token_end)
        for value, type_ in zip(references, types, strict=True):
            value.type = type_
        reader.add_types("inits", list(itertools.compress(results, is_tied)))
    reader.region("region")
