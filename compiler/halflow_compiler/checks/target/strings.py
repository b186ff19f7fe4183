"""The strings of a target or a device, which IREE's verifier does not read."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from halflow_compiler.checks.registry import Context, check
from halflow_compiler.checks.sites import export_check
from halflow_compiler.diagnostics import Diagnostic, Edit, Fix, Severity, rule
from halflow_compiler.model.executables import MODULE, Export, written_targets
from halflow_compiler.model.kernels import kernel_targets
from halflow_compiler.model.spelling import find_spelled
from halflow_compiler.model.targets import BACKENDS_OF_DEVICES, Target
from halflow_parser.ir.attributes import Attribute, as_string
from halflow_parser.ir.tree import Location, Op
from halflow_parser.ops.vocabulary import is_one_slip

MISSPELT = rule(
    "target/misspelt",
    Severity.ERROR,
    "The name of a backend, of a device or of a triple's architecture is one slip from one that IREE has, so "
    "`iree-compile` refuses it. Any other name is not reported, since a plugin may add it.",
)
CPU_CONFIGURATION = rule(
    "target/cpu-configuration",
    Severity.ERROR,
    "A CPU target that names a `cpu` or `cpu_features` needs a `target_triple` too. Each feature starts with `+` or "
    "`-`, or `iree-compile` crashes.",
)
_BACKENDS = sorted({backend for backends in BACKENDS_OF_DEVICES.values() for backend in backends})
_ARCHITECTURES = ("x86_64", "aarch64", "riscv64", "riscv32")
_DEVICE = re.compile(r'#hal\.device\.(target|alias)<"([^"]*)"')


@export_check
def target_strings(export: Export) -> Iterator[Diagnostic]:
    for target, written in written_targets(export.op).items() if export.position == 0 else ():
        yield from _slip(written, "backend", target.backend, _BACKENDS, target.attribute)
        if target.is_cpu and target.triple and not target.triple_architecture:
            yield from _slip(written, "architecture", target.triple.partition("-")[0], _ARCHITECTURES, target.attribute)
        if target.is_cpu and export.function and kernel_targets(export.function):
            yield from _cpu_configuration(target, written)


@check(MODULE, "util.global")
def device_names(op: Op, _: Context) -> Iterator[Diagnostic]:
    name = "hal.device.targets" if op.name == MODULE else "initial_value"
    value = op.attributes.get(name)
    if value is not None and (op.name == MODULE or getattr(value, "name", "").startswith("hal.device.")):
        for kind, device in _DEVICE.findall(str(value)):
            known = [*BACKENDS_OF_DEVICES, *(_BACKENDS if kind == "alias" else ())]
            yield from _slip(op.attribute_location(name), "device", device, known)


def _slip(
    written: Location, noun: str, word: str, known: Sequence[str], inside: Attribute | None = None
) -> Iterator[Diagnostic]:
    meant = None if word in known else next((name for name in known if is_one_slip(word, name)), None)
    if meant:
        place = find_spelled(written, rf'"({re.escape(word)})[-"]', inside)
        fixes = [Fix(f"Change to {meant}", (Edit(place, meant),))] if place else []
        yield MISSPELT.at(place or written, f"IREE has no {noun} {word}", help=f"did you mean {meant}?", fixes=fixes)


def _cpu_configuration(target: Target, written: Location) -> Iterator[Diagnostic]:
    cpu, features = (as_string(target.configuration.get(key)) for key in ("cpu", "cpu_features"))
    unsigned = [name for name in (features or "").split(",") if name[:1] not in "+-" and name != "host"]
    lacks_triple = bool(cpu or features) and target.triple is None
    if not lacks_triple and not unsigned:
        return
    place = find_spelled(written, r"\b(cpu(?:_features)?)\s*=", target.attribute) or written
    if lacks_triple:
        yield CPU_CONFIGURATION.at(place, "IREE needs a `target_triple` beside this", help='add target_triple = "..."')
    if unsigned:
        place = find_spelled(written, rf'[",]({re.escape(unsigned[0])})[",]', target.attribute) or place
        yield CPU_CONFIGURATION.at(place, f"the feature {unsigned[0]} has no sign", help=f"write +{unsigned[0]}")
