"""Reads `"dialect.op"(operands)[successors] <{properties}> (regions) {attributes} : type`."""

from __future__ import annotations

import itertools

from halflow_parser.ir.attributes import DYNAMIC, ArrayAttr, IntegerAttr, Keyword, as_integers
from halflow_parser.ir.tree import Op
from halflow_parser.ir.types import I1, Type
from halflow_parser.ops.definitions import OpDefinition
from halflow_parser.ops.signatures import split_by_arity
from halflow_parser.syntax.directives.attributes import properties
from halflow_parser.syntax.op_reader import OpReader

_DESCRIPTOR_FLAGS = ("ReadOnly", "Indirect")
_DYNAMIC_32 = -(2**31)
# Their ops may name each operand, where the custom form has only `ins` and `outs`.
_MERGED_GROUPS = ("linalg.", "iree_linalg_ext.")
_OUTPUT_COUNTS = {"iree_linalg_ext.fft": 2, "iree_linalg_ext.scan": 2, "iree_linalg_ext.topk": 2}


def read_generic_form(reader: OpReader) -> list[Type]:
    """Reads what follows the op's name, and gives the types of its results."""
    op = reader.op
    uses = reader.bracketed("(", reader.use)
    if reader.character == "[":
        reader.bracketed("[", reader.successor)
    if reader.character == "<":
        properties(reader)
    if reader.character == "(":
        reader.bracketed("(", lambda: reader.region(""))
    if reader.character == "{":
        reader.entries()
    reader.expect(":")
    start = reader.position
    type_ = reader.function_type()
    reader.match_counts(uses, type_.inputs, start)
    for use, operand_type in zip(uses, type_.inputs, strict=True):
        use.type = operand_type
    op.symbol = op.string("sym_name")
    if op.definition is not None and (op.definition.types or not op.is_opaque):
        op.understood = _adopt_definition(op, op.definition, len(type_.results))
    return list(type_.results)


def _adopt_definition(op: Op, definition: OpDefinition, result_count: int) -> bool:
    """Gives the op the groups and spellings that its custom form has. False if it does not fit the definition."""
    slots = definition.signature.operands
    sizes = _group_sizes(op, definition, result_count)
    if sizes is None or len(sizes) != len(slots) or sum(sizes) != len(op.uses) or min(sizes, default=0) < 0:
        return False
    if any(size != 1 for slot, size in zip(slots, sizes, strict=True) if not slot.arity):
        return False
    if split_by_arity(definition.signature.results, result_count) is None:
        return False
    uses = iter(op.uses)
    op.groups = {slot.name: list(itertools.islice(uses, size)) for slot, size in zip(slots, sizes, strict=True)}
    op.attributes.pop("operandSegmentSizes", None)
    _name_regions(op, definition.regions.split())
    _spell_enums(op, definition)
    _attach_successor_operands(op)
    return True


def _group_sizes(op: Op, definition: OpDefinition, result_count: int) -> list[int] | None:
    slots, total = definition.signature.operands, len(op.uses)
    sizes = op.integers("operandSegmentSizes") or op.integers("operand_segment_sizes")
    if op.name.startswith(_MERGED_GROUPS) and [slot.name for slot in slots[:2]] == ["inputs", "outputs"]:
        extra = [sizes[-1] if sizes else 0] * (len(slots) - 2)
        if sizes:
            own = sizes[: len(sizes) - len(extra)]
            outputs = sum(own[-1:] if len(own) == 2 else own[-2:])
        else:
            outputs = total // 2 if op.name == "linalg.reduce" else result_count or _OUTPUT_COUNTS.get(op.name, 1)
        return [total - outputs - sum(extra), outputs, *extra]
    if op.name.endswith("split_reduction_modifier"):
        return [3, total - 3]
    return sizes if sizes and len(sizes) == len(slots) else split_by_arity(slots, total)


def _name_regions(op: Op, names: list[str]) -> None:
    for position, region in enumerate(op.regions):
        region.name = names[min(position, len(names) - 1)] if names else ""
    written = [region for region in op.regions if region.ops or region.entry.label]
    if op.name == "hal.dispatch.extern":
        conditions = (IntegerAttr(n) for n, region in enumerate(op.regions[1:]) if region in written)
        op.attributes["target_conditions"] = ArrayAttr(tuple(conditions))
    op.regions = written


def _spell_enums(op: Op, definition: OpDefinition) -> None:
    for name, listed in definition.enums.items():
        cases, number = listed.split(), op.integer(name)
        if case := cases[number] if number is not None and 0 <= number < len(cases) else op.string(name):
            op.attributes[name] = Keyword(case)
    for name in [name for name, value in op.attributes.items() if value == IntegerAttr(0, I1)]:
        if f"flag(${name}" in (definition.format or ""):
            del op.attributes[name]
    if (bits := op.integer("descriptor_flags")) is not None:
        flags = (flag for bit, flag in enumerate(_DESCRIPTOR_FLAGS) if bits >> bit & 1)
        op.attributes["descriptor_flags"] = Keyword("|".join(flags) or "None")
    if (indices := op.integers("rawConstantIndices")) is not None:
        items = (IntegerAttr(DYNAMIC if index == _DYNAMIC_32 else index) for index in indices)
        op.attributes["static_dynamicIndices"] = ArrayAttr(tuple(items))


def _attach_successor_operands(op: Op) -> None:
    if not op.successors:
        return
    lists = [uses for name, uses in op.groups.items() if name.endswith("Operands")]
    if "case_operand_segments" in op.attributes:
        cases = iter(lists.pop())
        sizes = as_integers(op.attributes.get("case_operand_segments")) or ()
        lists += [list(itertools.islice(cases, max(size, 0))) for size in sizes]
    for successor, uses in zip(op.successors, lists, strict=False):
        successor.uses = uses
