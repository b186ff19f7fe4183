"""Executable targets, and the devices that load them."""

from __future__ import annotations

import re

from msgspec import Struct

from halflow_parser.attributes import ArrayAttr, Attribute, DialectAttr, DictAttr, SymbolRef, as_items, as_string
from halflow_parser.ir import Op
from halflow_parser.symbols import is_symbol_table, symbols_of

# IREE's name for each architecture, by the first word of an LLVM triple.
_ARCHITECTURES = {
    "x86_64": "x86_64h?|amd64",
    "x86_32": "i[3-9]86|x86",
    "arm_64": "aarch64|arm64e?",
    "arm_32": "arm|armv.+|thumb.*",
    "riscv_64": "riscv64",
    "riscv_32": "riscv32",
    "wasm_64": "wasm64",
    "wasm_32": "wasm32",
}
_FORMATS_OF_X86_64 = ("embedded-elf-x86_64", "system-elf-x86_64", "vmvx-bytecode-fb")


class Target(Struct, frozen=True):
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
        return next((name for name in _ARCHITECTURES if self.format.endswith(f"-{name}")), None)

    @property
    def triple_architecture(self) -> str | None:
        word = (self.triple or "").partition("-")[0]
        return next((name for name, pattern in _ARCHITECTURES.items() if re.fullmatch(pattern, word)), None)

    @property
    def loads_on_x86_64(self) -> bool:
        return self.format in _FORMATS_OF_X86_64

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


def read_target(attribute: Attribute | None) -> Target | None:
    if not isinstance(attribute, DialectAttr) or attribute.name != "hal.executable.target":
        return None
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
        if choices := _device_choices(module):
            devices = [device for attribute, holder in choices if (device := read_device(attribute, holder))]
            return devices if len(devices) == len(choices) else []
    return []


def _device_choices(module: Op) -> list[tuple[Attribute | None, Op]]:
    pending = [(module.attributes["hal.device.targets"], module)] if "hal.device.targets" in module.attributes else []
    if not pending and (default := _default_device(module)) is not None and "initial_value" in default.attributes:
        pending.append((default.attributes["initial_value"], default))
    choices: list[tuple[Attribute | None, Op]] = []
    while pending:
        attribute, holder = pending.pop()
        if (parts := _alternatives(attribute)) is None:
            choices.append((attribute, holder))
        else:
            pending.extend((part, holder) for part in reversed(parts))
    return choices


def _default_device(module: Op) -> Op | None:
    affinity = module.attributes.get("stream.affinity.default")
    match affinity.positional if isinstance(affinity, DialectAttr) else []:
        case [SymbolRef(path=(name,)), *_]:
            return symbols_of(module).get(name)
    return None


def _alternatives(attribute: Attribute) -> list[Attribute] | None:
    if isinstance(attribute, ArrayAttr):
        return list(attribute.items)
    if isinstance(attribute, DictAttr):
        return [value for _, value in attribute.entries]
    if isinstance(attribute, DialectAttr) and attribute.name == "hal.device.select":
        return attribute.positional
    return None
