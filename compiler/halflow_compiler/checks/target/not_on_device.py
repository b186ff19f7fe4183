"""Code that none of the program's devices can load."""

from __future__ import annotations

from collections.abc import Iterator

from halflow_compiler.checks.registry import Context, check
from halflow_compiler.checks.sites import DispatchedExport, may_hide_a_name, site_check
from halflow_compiler.checks.wording import listed
from halflow_compiler.diagnostics import Diagnostic, Related, Severity, rule
from halflow_compiler.model.executables import Executable, Kind, executable_around, executable_of, targets_around
from halflow_compiler.model.targets import Device, Target, devices_around, read_target
from halflow_parser.ir.attributes import Attribute, DialectAttr, DictAttr
from halflow_parser.ir.tree import Location, Op

NOT_ON_DEVICE = rule(
    "target/not-on-device",
    Severity.ERROR,
    "No device of the program can load any variant of an executable, any of the variants that a dispatch names, or any "
    "object of a source or extern dispatch. IREE compiles the program, keeps only the variants that are named, and "
    "fails at load time. Add a variant for the device's target, or add the target to the device.",
)


@check(Kind.HAL)
def executable_not_on_device(op: Op, _: Context) -> Iterator[Diagnostic]:
    executable = executable_of(op)
    if devices := _refusing_devices(op, _targets_of(executable)):
        where = executable.variants[0].op.attribute_location("target")
        yield _report(where, f"@{executable.name} has", _targets_of(executable), devices, "add a variant for")


@check(Kind.SOURCE)
def source_not_on_device(op: Op, _: Context) -> Iterator[Diagnostic]:
    keys = _keys(op.attributes.get("objects")) if executable_of(op).variants[0].module is None else []
    if devices := _refusing_devices(op, keys):
        yield _report(op.attribute_location("objects"), f"@{op.symbol} has", keys, devices, "add an object for")


@site_check
def dispatch_not_on_device(site: DispatchedExport) -> Iterator[Diagnostic]:
    dispatch, export = site.dispatch, site.export
    if export is not dispatch.exports[0] or len(dispatch.exports) < len(dispatch.references):
        return
    if export.kind is Kind.EXTERN:
        targets: list[Target | None] = [*targets_around(export.op)]
        if devices := _refusing_devices(dispatch.op, targets):
            yield _report(site.location, f"{export.label} has", targets, devices, "add an object for")
    elif export.kind is Kind.HAL and (executable := executable_around(export.op)) and len(executable.variants) > 1:
        targets = [variant.target if (variant := named.variant) else None for named in dispatch.exports]
        devices = _refusing_devices(dispatch.op, targets)
        if devices and not _refusing_devices(dispatch.op, _targets_of(executable)):
            yield _report(site.location, "this dispatch names", targets, devices, "also name the variant for")


def _targets_of(executable: Executable) -> list[Target | None]:
    return [] if may_hide_a_name(executable.op) else [variant.target for variant in executable.variants]


def _keys(objects: Attribute | None) -> list[Target | None]:
    table = next(iter(objects.positional), None) if isinstance(objects, DialectAttr) else None
    entries = table.entries if isinstance(table, DictAttr) else ()
    return [None if isinstance(key, str) else read_target(key) for key, _ in entries]


def _refusing_devices(op: Op, targets: list[Target | None]) -> list[Device]:
    """The program's devices, if it is sure that none of them loads any of the targets."""
    # A format that contradicts its triple has its own report.
    known = [t for t in targets if t is not None and t.triple_architecture in (None, t.format_architecture)]
    devices = devices_around(op) if known and len(known) == len(targets) else []
    return [] if any(device.may_load(target) for device in devices for target in known) else devices


def _report(
    where: Location, subject: str, targets: list[Target | None], devices: list[Device], remedy: str
) -> Diagnostic:
    offered = listed(dict.fromkeys(target.format for target in targets if target))
    loadable = [target.format for device in devices for target in device.targets if device.may_load(target)]
    wanted = listed(dict.fromkeys(loadable))
    names = listed(dict.fromkeys(f'"{device.name}"' for device in devices))
    return NOT_ON_DEVICE.at(
        where,
        f"{subject} code only for {offered}, "
        + (f"but the device loads {wanted}" if wanted else f"which a {names} device cannot load"),
        related=[Related(device.location, f'the "{device.name}" device') for device in devices[:3]],
        help=f"{remedy} {wanted}, or add the target to the device" if wanted else "change the device, or the target",
    )
