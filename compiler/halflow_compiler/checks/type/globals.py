"""Loads and stores that do not fit their global."""

from collections.abc import Iterator

from halflow_compiler.checks.registry import Context, check
from halflow_compiler.checks.type.constraints import Types, verifies
from halflow_compiler.checks.type.parts import held_type
from halflow_compiler.diagnostics import Diagnostic, Related, Severity, rule
from halflow_compiler.model.dispatches import type_of
from halflow_parser.ir.attributes import DenseAttr, FloatAttr, IntegerAttr, SymbolRef, TypeAttr
from halflow_parser.ir.symbols import resolve
from halflow_parser.ir.tree import Op
from halflow_parser.ir.types import TensorType, Type, surely_differ

RULE = rule(
    "type/global",
    Severity.ERROR,
    "A load, a store or an initial value must have the type of its global. A public function may store only to a "
    "`mutable` global.",
)
_TAKE_OTHERS = ("!stream.resource", "!util.object", "!util.variant", "!vm.ref")  # as types say that they do


@check("util.global.load", "util.global.store", "memref.get_global")
def global_access(op: Op, _context: Context) -> Iterator[Diagnostic]:
    attribute = "name" if op.name == "memref.get_global" else "global"
    reference = op.attributes.get(attribute)
    found = resolve(op, reference.path) if isinstance(reference, SymbolRef) else None
    declared = found.attributes.get("type") if found and found.understood else None
    if found is None or not isinstance(declared, TypeAttr):
        return
    used = op.result.type if op.results else type_of(op.uses[0])
    location, related = (
        op.attribute_location(attribute),
        [Related(found.attribute_location("sym_name"), "declared here")],
    )
    if surely_differ(used, declared.type) if op.name.endswith("store") else not _is_compatible(used, declared.type):
        yield RULE.at(location, f"{reference} is {declared.type}, but {op.name} uses it as {used}", related=related)
    elif "is_immutable" in op.attributes and "is_mutable" in found.attributes:
        yield RULE.at(location, f"{reference} is mutable, but this load says `immutable`", related=related)
    elif op.name == "util.global.store" and "is_mutable" not in found.attributes and _is_in_public_function(op):
        yield RULE.at(location, f"{reference} is not mutable", related=related, help="declare it `mutable`")


@verifies("util.global.load.indirect", "util.global.store.indirect")
def indirect_access(op: Op, types: Types) -> Iterator[Diagnostic]:
    if not _is_compatible(used := types.get("value") or types["result"], held_type(types["global"])):
        yield RULE.at(op.location, f"the pointer is {types['global']}, but {op.name} uses it for {used}")


@check("util.global")
def initial_value(op: Op, _context: Context) -> Iterator[Diagnostic]:
    declared, value = op.attributes.get("type"), op.attributes.get("initial_value")
    if (
        isinstance(declared, TypeAttr)
        and isinstance(value, DenseAttr | FloatAttr | IntegerAttr)
        and not _is_compatible(value.type, declared.type)
    ):
        message = f"@{op.symbol} is {declared.type}, but its value is {value.type}"
        yield RULE.at(op.attribute_location("initial_value"), message)


def _is_compatible(used: Type, declared: Type) -> bool:
    if isinstance(used, TensorType) and isinstance(declared, TensorType):
        sizes = zip(used.shape, declared.shape, strict=False)
        return used.rank == declared.rank and all(a == b or None in (a, b) for a, b in sizes)
    return getattr(declared, "name", "") in _TAKE_OTHERS or not surely_differ(used, declared)


def _is_in_public_function(op: Op) -> bool:
    """A private function may be one that only initializers call."""
    function = op.enclosing("func.func", "util.func")
    return function is not None and function.string("sym_visibility") in (None, "public")
