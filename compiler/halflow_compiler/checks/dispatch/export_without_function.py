"""An export for which its module has no function."""

from __future__ import annotations

from collections.abc import Iterator

from halflow_compiler.checks.sites import export_check, may_hide_a_name, name_location
from halflow_compiler.checks.wording import nearest_name
from halflow_compiler.diagnostics import Diagnostic, Edit, Fix, Related, Severity, rule
from halflow_compiler.model.executables import Export, Variant
from halflow_compiler.model.functions import FUNCTIONS, body_of, calls_in, is_private
from halflow_parser.ir.attributes import SymbolRef
from halflow_parser.ir.tree import Op

EXPORT_WITHOUT_FUNCTION = rule(
    "dispatch/export-without-function",
    Severity.ERROR,
    "An export runs the function of the same name in the `builtin.module` beside it. Without one, IREE crashes or "
    "fails at run time. Rename the function or the export. A function in C needs an entry function that calls it.",
)


@export_check
def export_without_function(export: Export) -> Iterator[Diagnostic]:
    variant = export.variant if export.path and export.body is None else None
    if variant is None:
        return
    where, name = name_location(export.op), export.function_name
    if variant.module is None:
        if export.kind.has_layout and not _may_have_code(variant):
            message = f"the export {export.label} has no code: @{variant.name} has neither a module nor objects"
            advice = f"add a builtin.module with `func.func @{name}`, or name an object file"
            yield EXPORT_WITHOUT_FUNCTION.at(where, message, help=advice, severity=Severity.WARNING)
    elif all(op.understood for op in variant.module.children):
        yield _not_in_module(export, variant, variant.module)


def _may_have_code(variant: Variant) -> bool:
    holders = (variant.op, *variant.op.ancestors())
    has_objects = any(name.endswith(("objects", "sources")) for op in holders for name in op.attributes)
    return has_objects or not variant.op.understood or may_hide_a_name(variant.op)


def _not_in_module(export: Export, variant: Variant, module: Op) -> Diagnostic:
    where, name = name_location(export.op), export.function_name
    if export.function:
        return EXPORT_WITHOUT_FUNCTION.at(
            where,
            f"the function @{name} of this export is only declared",
            related=[Related(name_location(export.function), "declared here, without a body")],
            help="give it a body; to run a C function, call that from the body",
        )
    spares = _spare_functions(variant, module)
    spare = spares.get(nearest_name(name, spares) or (next(iter(spares)) if len(spares) == 1 else ""))
    message = f"the export {export.label} has no function @{name} in its module"
    if spare is None:
        return EXPORT_WITHOUT_FUNCTION.at(where, message, help=f"add `func.func @{name}` to the module")
    place = name_location(spare)
    edit = Edit(place, f'"{name}"' if spare.is_generic else str(SymbolRef((name,))))
    return EXPORT_WITHOUT_FUNCTION.at(
        where,
        message,
        related=[Related(place, f"@{spare.symbol} is not exported")],
        help=f"did you mean @{spare.symbol}? The export and its function must have one name",
        fixes=[Fix(f"Rename the function @{spare.symbol} to @{name}", (edit,))],
    )


def _spare_functions(variant: Variant, module: Op) -> dict[str, Op]:
    """The public functions that nothing exports or calls."""
    taken = {export.function_name for export in variant.exports}
    taken.update(str(call.attributes.get("callee")).removeprefix("@") for call in calls_in(module))
    functions = (op for op in module.children if op.name in FUNCTIONS and body_of(op) and not is_private(op))
    return {op.symbol: op for op in functions if op.symbol and op.symbol not in taken}
