"""An export that some variants of an executable have and another lacks."""

from __future__ import annotations

from collections.abc import Iterator

from halflow_compiler.checks.sites import Site, declared_here, name_location, site_check
from halflow_compiler.diagnostics import Diagnostic, Related, Severity, rule
from halflow_compiler.model.executables import Kind, executable_around
from halflow_compiler.model.targets import devices_around

MISSING_FROM_VARIANT = rule(
    "dispatch/missing-from-variant",
    Severity.WARNING,
    "IREE loads one variant of an executable, the first that the device supports, and then looks the export up in it "
    "by name, whichever variant the dispatch names. On a device that loads a variant without that export, the program "
    "fails. Give every variant the export, or move it to an executable of its own.",
)


@site_check
def missing_from_variant(site: Site) -> Iterator[Diagnostic]:
    export, dispatch = site.export, site.dispatch
    executable = executable_around(export.op) if export.kind is Kind.HAL else None
    if executable is None or len(executable.variants) < 2 or len(dispatch.exports) < len(dispatch.references):
        return
    served = {
        other.path[1] for other in dispatch.exports if other.kind is Kind.HAL and other.path[0] == executable.name
    }
    devices = devices_around(dispatch.op)
    for variant in executable.variants:
        if variant.name in served or variant.export(export.name) or variant.target is None:
            continue
        is_readable = all(child.understood for child in variant.op.children if child.definition or child.name[0] == "#")
        if is_readable and (not devices or any(device.may_load(variant.target) for device in devices)):
            yield MISSING_FROM_VARIANT.at(
                site.location,
                f"the variant @{variant.name} has no export {export.label}, so this dispatch fails where it is loaded",
                related=[Related(name_location(variant.op), "the variant that lacks it"), declared_here(export)],
                help=f"add {export.label} to @{variant.name}, or move it to an executable of its own",
            )
