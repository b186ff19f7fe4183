"""A dispatch that passes more or fewer scalars than the layout has push constants."""

from __future__ import annotations

from collections.abc import Iterator

from halflow_compiler.checks.edits import set_constant_count
from halflow_compiler.checks.kernel_faults import rival_layout
from halflow_compiler.checks.layout_notes import constants_note
from halflow_compiler.checks.operand_fixes import mend_constants
from halflow_compiler.checks.sites import DispatchedExport, site_check
from halflow_compiler.checks.wording import count
from halflow_compiler.diagnostics import Diagnostic, Related, Severity, rule

CONSTANT_COUNT = rule(
    "layout/constant-count",
    Severity.ERROR,
    "The scalar operands of a dispatch are its push constants, in order; the workload in `[...]` is not among them. "
    "Their number must be the layout's `constants`. IREE compiles a wrong number without a message and fails at run "
    "time. Pass the missing values as `i32`, or change the layout.",
)


@site_check
def constant_count(site: DispatchedExport) -> Iterator[Diagnostic]:
    export, constants, layout = site.export, site.dispatch.constants, site.export.layout
    if layout is None or site.constants_line_up:
        return
    passed = len(constants)
    needed = max((read.slot + 1 for read in site.interface.constants), default=0)
    rival = rival_layout(export)
    if passed == needed > layout.constants or (rival and rival.constants == passed):
        return  # the kernel agrees with the dispatch, and has been told that the layout does not
    related = [constants_note(export.op, layout)]
    read = next(iter(site.interface.reads_of(passed)), None)
    if passed > layout.constants:
        advice = f"remove {constants[-1].name}, or change the layout to `constants = {passed}`"
    elif read:
        advice = f"constant {passed} is read as {read.meaning.name}: {read.meaning.type}; pass it as an i32"
        related.append(Related(read.value.location, f"constant {passed} is read here"))
    else:
        advice = f"pass {count(layout.constants - passed, 'more i32 value')}, or change the layout"
    yield CONSTANT_COUNT.at(
        site.location,
        f"{export.label} takes {count(layout.constants, 'push constant')}, but this dispatch passes {passed or 'none'}",
        related=related,
        help=advice,
        fixes=[*(set_constant_count(export, passed) if needed <= passed else ()), *mend_constants(site)],
    )
