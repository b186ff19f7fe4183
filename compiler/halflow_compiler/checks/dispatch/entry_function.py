"""An entry function that IREE cannot call."""

from __future__ import annotations

from collections.abc import Iterator

from halflow_compiler.checks.edits import make_public
from halflow_compiler.checks.sites import declared_here, export_check, name_location
from halflow_compiler.diagnostics import Diagnostic, Severity, rule
from halflow_compiler.model.executables import Export, Kind, targets_around
from halflow_compiler.model.functions import is_private, signature_of
from halflow_compiler.model.interface import misfit_arguments
from halflow_parser.ir.tree import Op, Value
from halflow_parser.ir.types import UNKNOWN

ENTRY_FUNCTION = rule(
    "dispatch/entry-function",
    Severity.ERROR,
    "The function of an export must be a public `func.func`. With a private one or a `util.func`, IREE crashes, "
    "refuses to compile, or fails at run time.",
)
ENTRY_SIGNATURE = rule(
    "dispatch/entry-signature",
    Severity.ERROR,
    "An entry function returns nothing: it writes its results to bindings. In a `hal.executable` or "
    "`hal.executable.source` it also takes nothing, and gets its values from `hal.interface` ops. In a "
    "`stream.executable` it takes scalars and `!stream.binding`s; in a `flow.executable` or "
    "`flow.dispatch.workgroups`, scalars and dispatch tensors. IREE crashes on anything else, or refuses it late.",
)
_WAY_IN = {
    Kind.STREAM: "take a !stream.binding, and view it with stream.binding.subspan",
    Kind.FLOW: "take an !iree_tensor_ext.dispatch.tensor, and load from it",
    Kind.WORKGROUPS: "take an !iree_tensor_ext.dispatch.tensor, and load from it",
}
_THROUGH_INTERFACE = "read scalars with hal.interface.constant.load, and buffers with hal.interface.binding.subspan"


@export_check
def entry_function(export: Export) -> Iterator[Diagnostic]:
    body = export.body
    if body is None or not body.op.understood or export.kind in (Kind.BARE, Kind.REGION):
        return
    if export.function and (problem := _wrong_function(export, export.function)):
        yield problem
    elif (misfits := [value for value in misfit_arguments(export) if value.type != UNKNOWN]) and not _is_vmvx(export):
        yield _wrong_argument(export, misfits[0])
    elif export.function and (signature := signature_of(export.function)) and signature.results:
        message = f"the entry function of {export.label} returns {signature.results[0]}, which nothing can receive"
        advice = "return nothing, and write results to a binding"
        yield ENTRY_SIGNATURE.at(name_location(body.op), message, related=[declared_here(export)], help=advice)


def _wrong_function(export: Export, function: Op) -> Diagnostic | None:
    related = [declared_here(export)]
    if function.name == "util.func":
        message = f"the entry function of {export.label} is a util.func, which IREE cannot compile for a device"
        return ENTRY_FUNCTION.at(function.location, message, related=related, help="use func.func and func.return")
    if is_private(function):
        message = f"the entry function of {export.label} is private, so IREE removes it"
        where, fixes = name_location(function), make_public(function)
        return ENTRY_FUNCTION.at(where, message, related=related, help="make it public", fixes=fixes)
    return None


def _wrong_argument(export: Export, argument: Value) -> Diagnostic:
    allowed = "no arguments" if export.kind.has_layout else "only scalars and bindings"
    return ENTRY_SIGNATURE.at(
        argument.location,
        f"{export.label} takes {argument.name}: {argument.type}, but the kernel of a {export.kind} takes {allowed}",
        related=[declared_here(export)] if export.path else [],
        help=_WAY_IN.get(export.kind, _THROUGH_INTERFACE),
    )


def _is_vmvx(export: Export) -> bool:
    """That backend passes the interface as arguments once it has lowered the function."""
    return export.kind is Kind.HAL and any(target.backend.startswith("vmvx") for target in targets_around(export.op))
