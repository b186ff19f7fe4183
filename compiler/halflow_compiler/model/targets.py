"""Executable targets, and the devices that load them."""

from __future__ import annotations

import functools
import re

from msgspec import Struct

from halflow_parser.ir.attributes import ArrayAttr, Attribute, DialectAttr, DictAttr, as_items, as_string
from halflow_parser.ir.symbols import is_symbol_table
from halflow_parser.ir.tree import Location, Op, cached_on_op

# IREE's name for each architecture, by the first word of an LLVM triple.
ARCHITECTURES = {
    "x86_64": "x86_64h?|amd64",
    "x86_32": "i[3-9]86|x86",
    "arm_64": "aarch64|arm64e?",
    "arm_32": "arm|armv.+|thumb.*",
    "riscv_64": "riscv64",
    "riscv_32": "riscv32",
    "wasm_64": "wasm64",
    "wasm_32": "wasm32",
}
BACKENDS_OF_DEVICES = {
    "local": ("llvm-cpu", "vmvx", "vmvx-inline"),
    "vulkan": ("vulkan-spirv",),
    "metal": ("metal-spirv",),
    "cuda": ("cuda",),
    "hip": ("rocm",),
    "amdgpu": ("rocm",),
}
FORMATS_OF_X86_64 = ("embedded-elf-x86_64", "system-elf-x86_64", "vmvx-bytecode-fb")


class Target(Struct, frozen=True, cache_hash=True):
    """A `#hal.executable.target`. Code follows the triple, and loading follows the format."""

    backend: str  # llvm-cpu, vulkan-spirv, ...
    format: str  # embedded-elf-x86_64, vulkan-spirv-fb, ...
    configuration: DictAttr
    attribute: DialectAttr

    @property
    def is_cpu(self) -> bool:
        return self.backend == "llvm-cpu"

    @property
    def triple(self) -> str | None:
        return as_string(self.configuration.get("target_triple"))

    @property
    def format_architecture(self) -> str | None:
        """In IREE's words: x86_64, arm_64, riscv_32, ..."""
        return next((name for name in ARCHITECTURES if self.format.endswith(f"-{name}")), None)

    @property
    def triple_architecture(self) -> str | None:
        return _architecture_called((self.triple or "").partition("-")[0])

    @property
    def loads_on_x86_64(self) -> bool:
        return self.format in FORMATS_OF_X86_64

    @property
    def gpu(self) -> DialectAttr | None:
        """The `#iree_gpu.target`."""
        found = self.configuration.get("iree_codegen.target_info") or self.configuration.get("iree.gpu.target")
        return found if isinstance(found, DialectAttr) else None

    def covers(self, target: Target) -> bool:
        """Whether this, as a key of `#hal.executable.objects`, applies to the target."""
        own, other = set(self.configuration.entries), set(target.configuration.entries)
        return (self.backend, self.format) == (target.backend, target.format) and (own <= other or not other)


class Device(Struct, frozen=True):
    """A `#hal.device.target`."""

    name: str  # local, vulkan, ...
    targets: tuple[Target, ...]
    op: Op  # the module or the global that holds it
    attribute: DialectAttr

    @property
    def location(self) -> Location:
        """The attribute that holds it or leads to it."""
        return self.op.attribute_location("initial_value" if self.op.name == "util.global" else "hal.device.targets")

    def may_load(self, target: Target) -> bool:
        """False only if the device surely cannot load code of that format."""
        backends = BACKENDS_OF_DEVICES.get(self.name)
        if (
            backends
            and target.backend not in backends
            and any(target.backend in b for b in BACKENDS_OF_DEVICES.values())
        ):
            return False
        return not self.targets or any(_same_machine(own, target) for own in self.targets)


def _same_machine(left: Target, right: Target) -> bool:
    if left.is_cpu and right.is_cpu:
        architectures = {left.format_architecture, right.format_architecture}
        return len(architectures) == 1 or None in architectures
    return left.backend == right.backend or {left.backend, right.backend} <= set(BACKENDS_OF_DEVICES["local"])


@functools.lru_cache(maxsize=64)
def _architecture_called(word: str) -> str | None:
    return next((name for name, pattern in ARCHITECTURES.items() if re.fullmatch(pattern, word)), None)


def read_target(attribute: Attribute | None) -> Target | None:
    is_target = isinstance(attribute, DialectAttr) and attribute.name == "hal.executable.target"
    return _read_target(attribute) if is_target else None


@functools.lru_cache(maxsize=256)
def _read_target(attribute: DialectAttr) -> Target | None:
    match attribute.positional:
        case [backend, format_]:
            configuration = DictAttr(())
        case [backend, format_, DictAttr() as configuration]:
            pass
        case _:
            return None
    backend_name, format_name = as_string(backend), as_string(format_)
    if backend_name is None or format_name is None:
        return None
    return Target(backend_name, format_name, configuration, attribute)


def read_device(attribute: Attribute | None, op: Op) -> Device | None:
    """None unless it is a `#hal.device.target` of which every target can be read."""
    if not isinstance(attribute, DialectAttr) or attribute.name != "hal.device.target" or not attribute.positional:
        return None
    name, *rest = attribute.positional
    lists = (part.get("executable_targets") if isinstance(part, DictAttr) else part for part in rest)
    entries = [entry for part in lists for entry in as_items(part)]
    targets = tuple(filter(None, map(read_target, entries)))
    return Device(as_string(name) or "", targets, op, attribute) if len(targets) == len(entries) else None


def devices_around(op: Op) -> list[Device]:
    """The devices of the nearest module that names any. Empty if the text leaves one of them to flags."""
    for module in filter(is_symbol_table, op.ancestors()):
        if devices := _devices_of(module):
            return [] if None in devices else list(filter(None, devices))
    return []


@cached_on_op
def _devices_of(module: Op) -> list[Device | None]:
    if "hal.device.targets" in module.attributes:
        pending = [(module.attributes["hal.device.targets"], module)]
    else:
        holders = [op for op in module.children if op.name == "util.global" and _holds_a_device(op)]
        pending = [(op.attributes["initial_value"], op) for op in reversed(holders)]
    devices: list[Device | None] = []
    while pending:
        attribute, holder = pending.pop()
        if (parts := _alternatives(attribute)) is None:
            devices.append(read_device(attribute, holder))
        else:
            pending.extend((part, holder) for part in reversed(parts))
    return devices


def _holds_a_device(op: Op) -> bool:
    value = op.attributes.get("initial_value")
    return isinstance(value, DialectAttr) and value.name.startswith("hal.device.")


def _alternatives(attribute: Attribute) -> list[Attribute] | None:
    if isinstance(attribute, ArrayAttr):
        return list(attribute.items)
    if isinstance(attribute, DictAttr):
        return [value for _, value in attribute.entries]
    if isinstance(attribute, DialectAttr) and attribute.name == "hal.device.select":
        return attribute.positional
    return None
