"""A dispatch against the variants that it does not name, since any of them may be the one that is loaded."""

from __future__ import annotations

from collections.abc import Iterator

from halflow_compiler.checks.kernel_faults import rival_layout
from halflow_compiler.checks.layout_notes import describe
from halflow_compiler.checks.sites import DispatchedExport, declared_here, may_hide_a_name, name_location, site_check
from halflow_compiler.diagnostics import Diagnostic, Related, Severity, rule
from halflow_compiler.model.executables import Kind, Variant, executable_around
from halflow_compiler.model.targets import devices_around

MISSING_FROM_VARIANT = rule(
    "dispatch/missing-from-variant",
    Severity.WARNING,
    "IREE loads one variant of an executable, the first that the device supports, and then looks the export up in it "
    "by name, whichever variant the dispatch names. On a device that loads a variant without that export, the program "
    "fails. Give every variant the export, or move it to an executable of its own.",
)


LAYOUT_BETWEEN_VARIANTS = rule(
    "layout/differs-between-variants",
    Severity.WARNING,
    "A dispatch is built by the layout of the export that it names, but runs the export of that name in whichever "
    "variant was loaded. Here another variant takes a different number of constants or bindings. Give both one "
    "layout.",
)


@site_check
def other_variants(site: DispatchedExport) -> Iterator[Diagnostic]:
    export = site.export
    for variant in _unnamed_variants(site):
        twin = variant.export(export.name)
        if twin is None:
            yield MISSING_FROM_VARIANT.at(
                site.location,
                f"the variant @{variant.name} has no export {export.label}, so this dispatch fails where it is loaded",
                related=[Related(name_location(variant.op), "the variant that lacks it"), declared_here(export)],
                help=f"add {export.label} to @{variant.name}, or move it to an executable of its own",
            )
        elif export.layout and twin.layout and describe(twin.layout) != describe(export.layout):
            if not (site.constants_line_up and site.bindings_line_up) or rival_layout(twin):
                continue
            yield LAYOUT_BETWEEN_VARIANTS.at(
                site.location,
                f"this dispatch passes {describe(export.layout)}, but where the variant @{variant.name} is loaded, "
                f"{export.label} takes {describe(twin.layout)}",
                related=[Related(twin.op.attribute_location("layout"), f"its layout in @{variant.name}")],
                help="give the export one layout in all variants",
            )


def _unnamed_variants(site: DispatchedExport) -> list[Variant]:
    """Those that a device may load in place of the ones that the dispatch names."""
    dispatch = site.dispatch
    executable = executable_around(site.export.op) if site.export.kind is Kind.HAL else None
    if executable is None or len(executable.variants) < 2 or len(dispatch.exports) < len(dispatch.references):
        return []
    named = {export.path[:2] for export in dispatch.exports}
    devices = devices_around(dispatch.op)
    return [
        variant
        for variant in executable.variants
        if (executable.name, variant.name) not in named
        and variant.target is not None
        and (not devices or any(device.may_load(variant.target) for device in devices))
        and not may_hide_a_name(variant.op)
    ]
