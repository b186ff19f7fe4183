"""Registers a check on the model, so that one function serves every kind of executable and dispatch."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from msgspec import Struct

from halflow_compiler.checks.registry import Context, check, run_each
from halflow_compiler.diagnostics import Diagnostic, Related
from halflow_compiler.model.dispatches import DISPATCHES, Dispatch, dispatch_of
from halflow_compiler.model.executables import EXECUTABLES, INLINE_DISPATCHES, Export, executable_of, export_of
from halflow_compiler.model.functions import FUNCTIONS
from halflow_compiler.model.interface import Interface, has_known_slots, interface_of
from halflow_parser.ir.tree import INVALID, Location, Op

T = TypeVar("T")


class DispatchedExport(Struct, frozen=True):
    """A dispatch whose operands can all be read, and one export that it runs."""

    dispatch: Dispatch
    export: Export
    interface: Interface
    constant_count: int | None  # what the export takes; None if that is not known
    binding_count: int | None

    @property
    def location(self) -> Location:
        """The export's name as the dispatch writes it, else the name of the op."""
        return self.dispatch.op.attribute_location("entry_points")

    @property
    def constants_line_up(self) -> bool:
        """When the counts differ, that is the mistake, and comparing slot by slot would repeat it."""
        return self.constant_count == len(self.dispatch.constants)

    @property
    def bindings_line_up(self) -> bool:
        return self.binding_count == len(self.dispatch.bindings)


ExportCheck = Callable[[Export], Iterable[Diagnostic]]
SiteCheck = Callable[[DispatchedExport], Iterable[Diagnostic]]
_EXPORT_CHECKS: list[ExportCheck] = []
_SITE_CHECKS: list[SiteCheck] = []


def export_check(function: ExportCheck) -> ExportCheck:
    """Runs the function on each export, inline dispatch and bare function."""
    _EXPORT_CHECKS.append(function)
    return function


def site_check(function: SiteCheck) -> SiteCheck:
    """Runs the function on each dispatch, once for each export that it names."""
    _SITE_CHECKS.append(function)
    return function


def name_location(op: Op) -> Location:
    """The symbol that an op defines or a microkernel calls, else the op's name."""
    return op.attribute_location("u_kernel_fn_name" if "u_kernel_fn_name" in op.attributes else "sym_name")


def may_hide_a_name(table: Op) -> bool:
    """Whether one of its members is so broken that we cannot tell what it defines."""
    broken = (child for child in table.children if not child.understood and child.symbol is None)
    return any(not child.is_opaque or child.name == INVALID for child in broken)


def declared_here(export: Export) -> Related:
    return Related(name_location(export.op), f"{export.label} is declared here")


@check(*EXECUTABLES, *INLINE_DISPATCHES, *FUNCTIONS)
def _check_exports(op: Op, _: Context) -> Iterator[Diagnostic]:
    exports = executable_of(op).exports if op.name in EXECUTABLES else list(filter(None, [export_of(op)]))
    return _run(_EXPORT_CHECKS, op, [export for export in exports if export.op.understood])


@check(*DISPATCHES)
def _check_sites(op: Op, _: Context) -> Iterator[Diagnostic]:
    dispatch = dispatch_of(op)
    sites = [_site(dispatch, export) for export in dispatch.exports] if dispatch and dispatch.is_complete else []
    return _run(_SITE_CHECKS, op, sites)


def _site(dispatch: Dispatch, export: Export) -> DispatchedExport:
    interface = interface_of(export)
    counts = (interface.constant_count, interface.binding_count) if has_known_slots(export) else (None, None)
    return DispatchedExport(dispatch, export, interface, *counts)


def _run(checks: list[Callable[[T], Iterable[Diagnostic]]], op: Op, subjects: list[T]) -> Iterator[Diagnostic]:
    """Exports share helpers and variants share dispatches: a place is reported once for each code."""
    seen: set[tuple[str, Location]] = set()
    for subject in subjects:
        for diagnostic in run_each(checks, op, subject):
            if (diagnostic.code, diagnostic.location) not in seen:
                seen.add((diagnostic.code, diagnostic.location))
                yield diagnostic
