"""A dispatch of an export that cannot be seen from outside its executable."""

from __future__ import annotations

from collections.abc import Iterator

from halflow_compiler.checks.edits import make_public
from halflow_compiler.checks.sites import DispatchedExport, name_location, site_check
from halflow_compiler.diagnostics import Diagnostic, Related, Severity, rule
from halflow_compiler.model.executables import VARIANT

PRIVATE_EXPORT = rule(
    "dispatch/private-export",
    Severity.ERROR,
    "A dispatch names an export, or a variant, that is `private`. IREE removes it as unused and then crashes on the "
    "dispatch. The executable may be private; its variants and exports must be `public`.",
)


@site_check
def private_export(site: DispatchedExport) -> Iterator[Diagnostic]:
    export = site.export
    for op, noun in ((export.op.enclosing(VARIANT), "variant"), (export.op, "export")):
        if export.path and op is not None and op.string("sym_visibility") == "private":
            yield PRIVATE_EXPORT.at(
                site.location,
                f"the {noun} @{op.symbol} is private, so no dispatch can name it",
                related=[Related(name_location(op), "declared private here")],
                help="make it public",
                fixes=make_public(op),
            )
