from __future__ import annotations

from collections.abc import Iterator

from halflow_compiler.abi.calls import calls_to
from halflow_compiler.abi.comparing import fits_when_demoted
from halflow_compiler.abi.library import Link
from halflow_compiler.abi.signature import CSignature
from halflow_compiler.checks.abi.c.boundary import check_linked
from halflow_compiler.checks.abi.c.externals import c_location, label
from halflow_compiler.checks.sites import name_location
from halflow_compiler.diagnostics import Diagnostic, Severity, rule

RULE = rule(
    "abi/f64-demoted",
    Severity.WARNING,
    "By default `iree-compile` turns every `f64` into `f32`, in external declarations too. C that takes a `double` "
    "then computes wrong values with no message. Use `f32` and `float`, or compile with "
    "`--iree-input-demote-f64-to-f32=false` and silence this report. halflow itself runs `f64` as `f64`.",
)


@check_linked
def f64_demoted(signature: CSignature, link: Link) -> Iterator[Diagnostic]:
    if not signature.uses_f64 or not calls_to(signature.op):
        return
    linked, prototype = link.definer(signature.symbol), link.prototype(signature.symbol)
    related = [c_location(linked, prototype)] if linked and prototype else []
    if prototype and fits_when_demoted(signature, prototype):
        yield RULE.at(
            name_location(signature.op),
            f"{label(signature)} is declared with f64, and fits its C function only because IREE demotes f64 to f32",
            related=related,
            help="declare it with f32; halflow's own runs keep f64",
            severity=Severity.INFORMATION,
        )
    else:
        yield RULE.at(
            name_location(signature.op),
            f"IREE demotes the f64 in {label(signature)} to f32 by default, so C's `double` gets wrong values",
            related=related,
            help="use f32 and `float`; or compile with --iree-input-demote-f64-to-f32=false, "
            "and write `// halflow: ignore[abi/f64-demoted]`",
        )
