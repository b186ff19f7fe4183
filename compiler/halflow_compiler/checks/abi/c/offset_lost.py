"""A subspan's offset that does not reach the code which uses the base pointer."""

from __future__ import annotations

from collections.abc import Iterator

from halflow_compiler.abi.calls import UKERNEL
from halflow_compiler.abi.offsets import (
    IREE_METADATA,
    MEMREF_METADATA,
    METADATA,
    asks_the_subspan,
    fixed_offset,
    is_its_own_base,
    subspan_under,
)
from halflow_compiler.checks.sites import DispatchedExport, export_check, site_check
from halflow_compiler.diagnostics import Diagnostic, Edit, Fix, Related, Severity, rule
from halflow_compiler.model.dispatches import Binding
from halflow_compiler.model.executables import Export, Kind
from halflow_compiler.model.folding import fold
from halflow_compiler.model.functions import FUNCTIONS
from halflow_compiler.model.interface import Subspan, interface_of
from halflow_parser.ir.tree import Op, Use, Value
from halflow_parser.ir.types import MemRefType, TensorType

RULE = rule(
    "abi/offset-lost",
    Severity.WARNING,
    "`extract_strided_metadata` and `ukernel.generic` give the start of the binding as the base, so the offset beside "
    "it must make up for the subspan's. It does not when the subspan's type fixes the offset, as a type without a "
    "layout does: IREE folds it to that number. Only `iree_codegen.extract_strided_metadata` on the subspan itself "
    "looks further, and it drops the type's offset in turn. In a `stream.executable` IREE adds offsets of its own, as "
    "soon as two tensors share an allocation. Give the subspan the layout `strided<[...], offset: ?>`, and pass the "
    "offset on with the base. It is an error when the lost offset is a constant.",
)
_OPEN_OFFSET = "give the subspan's type the layout `strided<[...], offset: ?>`"


@export_check
def written_offset(export: Export) -> Iterator[Diagnostic]:
    for subspan in interface_of(export).subspans:
        written = fold(subspan.byte_offset) if subspan.byte_offset else 0
        if written != 0:
            amount = f"of {written} bytes" if written else subspan.byte_offset and subspan.byte_offset.name
            yield from _losses(subspan, f"the offset {amount}", Severity.ERROR if written else Severity.WARNING, [])
        fixed = fixed_offset(subspan.value.type)
        for use in _takers(subspan) if fixed else ():
            if asks_the_subspan(use.op, use.value):
                message = f"{IREE_METADATA} leaves out the offset of {fixed} elements that the type of {use.name} has"
                yield RULE.at(use.location, message, help=f"take it with {MEMREF_METADATA}", severity=Severity.ERROR)


@site_check
def allocated_offset(site: DispatchedExport) -> Iterator[Diagnostic]:
    bindings = site.dispatch.bindings if site.export.kind is Kind.STREAM and site.bindings_line_up else ()
    for binding in bindings:
        for subspan in site.interface.subspans_of(binding.slot):
            if (subspan.byte_offset is None or fold(subspan.byte_offset) == 0) and _takers(subspan):
                related = [Related(site.location, f"binding {binding.slot} may share an allocation here")]
                losses = list(_losses(subspan, "the offset that IREE gives it", Severity.WARNING, related))
                yield from losses if losses and _may_share_an_allocation(binding, site.dispatch.op) else ()


def _may_share_an_allocation(binding: Binding, dispatch: Op) -> bool:
    """An argument has a buffer of its own, and so has the only tensor that a function makes."""
    function = dispatch.enclosing(*FUNCTIONS)
    if function is None or (binding.operand and binding.operand.value.op is function):
        return False
    made = (result for op in function.walk() for result in op.results if isinstance(result.type, TensorType))
    return sum(1 for _ in made) > 1


def _takers(subspan: Subspan) -> list[Use]:
    """The uses that take a base pointer from it, or from a view of it, and then use that."""
    views = (
        view for view in subspan.trace.views if isinstance(view.type, MemRefType) and not _is_from_base(subspan, view)
    )
    return [
        use
        for view in views
        for use in view.uses
        if use.op.understood and (use.op.name == UKERNEL or (use.op.name in METADATA and use.op.results[0].uses))
    ]


def _is_from_base(subspan: Subspan, view: Value) -> bool:
    use = subspan.trace.views.get(view)
    while use is not None and use.op.name not in METADATA:
        use = subspan.trace.views.get(use.value)
    return use is not None


def _losses(subspan: Subspan, what: str, severity: Severity, related: list[Related]) -> Iterator[Diagnostic]:
    related = [Related(subspan.value.location, f"{subspan.value.name} is `{subspan.value.type}`"), *related]
    for use in _takers(subspan):
        op, fixes = use.op, []
        finds_it = asks_the_subspan(op, use.value) or (op.name == IREE_METADATA and use.value.producer is None)
        if is_its_own_base(subspan.value):
            if finds_it and op.results[1].uses:
                message = f"{use.name} has rank 0, so {op.name} gives {what} twice: in the base, and as the offset"
                yield RULE.at(use.location, message, related=related, help=_OPEN_OFFSET, severity=severity)
            continue
        if fixed_offset(subspan.value.type) is not None and not finds_it:
            why, advice = "it folds the offset to the one that the subspan's type fixes", _OPEN_OFFSET
            is_direct = subspan_under(use.value) is use.value
            if is_direct and op.name == MEMREF_METADATA and not op.is_generic and not fixed_offset(use.value.type):
                fixes = [Fix(f"Change to {IREE_METADATA}", (Edit(op.location, IREE_METADATA),))]
                advice = f"use {IREE_METADATA}, or {advice}"
        elif op.name != UKERNEL and not op.results[1].uses:
            why, advice = f"nothing uses {op.results[1].name}", "pass the offset on with the base, and add it there"
        else:
            continue
        message = f"{use.name} loses {what}: {op.name} gives the start of the binding as the base, and {why}"
        yield RULE.at(use.location, message, related=related, help=advice, fixes=fixes, severity=severity)
