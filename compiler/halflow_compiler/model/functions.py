"""Functions, the calls between them, and their `translation_info`."""

from __future__ import annotations

from collections.abc import Iterable

from msgspec import Struct

from halflow_parser.ir.attributes import Attribute, DialectAttr, SymbolRef, TypeAttr, as_integer, as_integers
from halflow_parser.ir.symbols import resolve
from halflow_parser.ir.tree import Op, Region, cached_on_op
from halflow_parser.ir.types import FunctionType

FUNCTIONS = ("func.func", "util.func", "llvm.func")
CALLS = ("func.call", "util.call", "llvm.call")
RETURNS = ("func.return", "util.return", "llvm.return")


class TranslationInfo(Struct, frozen=True):
    pipeline: Attribute | None
    workgroup_size: tuple[int, ...]  # as written; empty when absent
    subgroup_size: int | None


def body_of(function: Op) -> Region | None:
    """None for a declaration, which the generic form writes with an empty region."""
    return function.regions[0] if function.regions and function.regions[0].ops else None


def signature_of(function: Op) -> FunctionType | None:
    """None for an `llvm.func`, whose generic form has no such type."""
    written = None if function.name == "llvm.func" else function.attributes.get("function_type")
    return written.type if isinstance(written, TypeAttr) and isinstance(written.type, FunctionType) else None


def is_private(op: Op) -> bool:
    return op.string("sym_visibility") in ("private", "nested")


def callee_of(call: Op) -> Op | None:
    """The function, defined or declared, that a call names."""
    reference = call.attributes.get("callee")
    callee = resolve(call, reference.path) if isinstance(reference, SymbolRef) else None
    return callee if callee is not None and callee.name in FUNCTIONS else None


@cached_on_op
def calls_in(op: Op) -> list[Op]:
    return [inner for inner in op.walk() if inner.name in CALLS]


def reachable_functions(*roots: Op) -> dict[Op, Op | None]:
    """The roots, then each function with a body that they may reach, with the first call that leads there."""
    reached: dict[Op, Op | None] = dict.fromkeys(roots)
    queue = list(roots)
    for function in queue:
        for call in calls_in(function):
            callee = callee_of(call)
            if callee is not None and callee not in reached and body_of(callee) is not None:
                reached[callee] = call
                queue.append(callee)
    return reached


def surviving_functions(callers: Iterable[Op]) -> dict[Op, Op]:
    """The functions with a body that IREE's inliner leaves as calls in `callers`, each with one such call."""
    calls = ((callee_of(call), call) for caller in callers for call in calls_in(caller))
    return {
        callee: call
        for callee, call in calls
        if callee and body_of(callee) and ("no_inline" in call.attributes or "no_inline" in callee.attributes)
    }


def translation_info_of(function: Op) -> TranslationInfo | None:
    attribute = function.attributes.get("translation_info")
    if not isinstance(attribute, DialectAttr) or attribute.name != "iree_codegen.translation_info":
        return None
    return TranslationInfo(
        attribute.get("pipeline") or next(iter(attribute.positional), None),
        tuple(as_integers(attribute.get("workgroup_size")) or ()),
        as_integer(attribute.get("subgroup_size")),
    )
