"""The operands of a dispatch against the arguments of a stream or flow kernel."""

from __future__ import annotations

from collections.abc import Iterator

from halflow_compiler.checks.edits import exchange_operands
from halflow_compiler.checks.layout.binding_count import advise_on_bindings, describe_bindings
from halflow_compiler.checks.operand_fixes import mend_bindings, mend_constants
from halflow_compiler.checks.sites import DispatchedExport, name_location, site_check
from halflow_compiler.checks.wording import count, listed
from halflow_compiler.diagnostics import Diagnostic, Fix, Related, Severity, rule
from halflow_compiler.model.dispatches import type_of
from halflow_parser.ir.types import surely_differ

ARGUMENT_COUNT = rule(
    "dispatch/argument-count",
    Severity.ERROR,
    "The binding arguments of a stream or flow kernel take the dispatch's tensor operands and then its untied "
    "results; the other arguments take its scalars. Both counts must agree. IREE notices late, in an op that the "
    "source does not have, or crashes.",
)
ARGUMENT_TYPE = rule(
    "dispatch/argument-type",
    Severity.ERROR,
    "The scalar operands of a dispatch go to the scalar arguments of a stream or flow kernel in order, and each pair "
    "must have one type. How scalars and tensors interleave does not matter. Reorder or cast the operands.",
)


@site_check
def arguments(site: DispatchedExport) -> Iterator[Diagnostic]:
    if site.export.kind.has_layout or site.binding_count is None:
        return
    if not site.bindings_line_up:
        message = f"takes {count(site.binding_count, 'binding')}, but this dispatch binds {describe_bindings(site)}"
        yield _wrong_count(site, message, advise_on_bindings(site), mend_bindings(site))
    elif not site.constants_line_up:
        scalars = site.interface.scalar_arguments
        message = (
            f"takes {count(len(scalars), 'scalar')}, but this dispatch passes {len(site.dispatch.constants) or 'none'}"
        )
        advice = f"it takes {listed(f'{value.name}: {value.type}' for value in scalars)}" if scalars else "remove them"
        yield _wrong_count(site, message, advice, mend_constants(site))
    else:
        yield from _scalar_types(site)


def _wrong_count(site: DispatchedExport, message: str, advice: str, fixes: list[Fix]) -> Diagnostic:
    function = site.export.function
    related = [Related(name_location(function), "its arguments are declared here")] if function else []
    return ARGUMENT_COUNT.at(site.location, f"{site.export.label} {message}", related=related, help=advice, fixes=fixes)


def _scalar_types(site: DispatchedExport) -> Iterator[Diagnostic]:
    pairs = zip(site.dispatch.constants, site.interface.scalar_arguments, strict=True)
    wrong = [(use, argument) for use, argument in pairs if surely_differ(type_of(use), argument.type)]
    is_misordered = sorted(str(type_of(use)) for use, _ in wrong) == sorted(str(value.type) for _, value in wrong)
    order = listed(f"{value.name}: {value.type}" for value in site.interface.scalar_arguments)
    for use, argument in wrong[:1] if is_misordered else wrong:
        yield ARGUMENT_TYPE.at(
            use.location,
            f"{use.name} is {type_of(use)}, but {site.export.label} takes it as {argument.name}: {argument.type}",
            related=[Related(argument.location, f"{argument.name} is declared here")],
            help=f"pass the scalars in the order {order}" if is_misordered else f"cast it to {argument.type}",
            fixes=exchange_operands(use, wrong[1][0]) if is_misordered and len(wrong) == 2 else [],
        )
