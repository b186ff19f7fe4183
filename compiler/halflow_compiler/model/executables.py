"""Executables, variants and exports. Whatever can be dispatched is an `Export`, whichever way it is written."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from enum import StrEnum

from msgspec import Struct

from halflow_compiler.model.functions import FUNCTIONS, body_of, reachable_functions, translation_info_of
from halflow_compiler.model.layouts import PipelineLayout, layout_of
from halflow_compiler.model.targets import Target, devices_around, read_target
from halflow_parser.ir.attributes import SymbolRef, as_items
from halflow_parser.ir.symbols import symbols_of
from halflow_parser.ir.tree import Location, Op, Region, Value, cached_on_op
from halflow_parser.ir.types import HAL_DEVICE


class Kind(StrEnum):
    """The op that holds the kernel."""

    HAL = "hal.executable"
    SOURCE = "hal.executable.source"
    STREAM = "stream.executable"
    FLOW = "flow.executable"
    EXTERN = "hal.dispatch.extern"
    WORKGROUPS = "flow.dispatch.workgroups"
    REGION = "flow.dispatch.region"
    BARE = "func.func"  # a function with `hal.interface` ops and no executable around it

    @property
    def has_layout(self) -> bool:
        """Whether the author writes the layout. If not, the arguments of the body give the slots."""
        return self in (Kind.HAL, Kind.SOURCE, Kind.EXTERN, Kind.BARE)


EXECUTABLES = (Kind.HAL.value, Kind.SOURCE.value, Kind.STREAM.value, Kind.FLOW.value)
INLINE_DISPATCHES = (Kind.EXTERN.value, Kind.WORKGROUPS.value, Kind.REGION.value)
EXPORTS = ("hal.executable.export", "stream.executable.export", "flow.executable.export")
VARIANT = "hal.executable.variant"
MODULE = "builtin.module"
DISPATCH_CONFIG = "iree_codegen.dispatch_config"
_BLOCK_SIZES = ("gpu.known_block_size", "rocdl.reqd_work_group_size", "nvvm.reqntid", "nvvm.maxntid")


class Export(Struct, frozen=True, eq=False):
    """Compare exports by their `op`."""

    kind: Kind
    op: Op  # the export op, the inline dispatch or the bare function
    name: str  # without the `@`; "" for flow.dispatch.workgroups and .region
    path: tuple[str, ...] = ()  # how a dispatch names it; empty unless it is in an executable
    position: int = 0  # in its variant: the ordinal that IREE gives it, whatever is written
    layout: PipelineLayout | None = None  # of a bare function: the one that most of its ops use
    function_name: str = ""
    function: Op | None = None  # None if it is missing, in an object file, or the dispatch is inline

    @property
    def ordinal(self) -> int | None:
        """As written."""
        return self.op.integer("ordinal")

    @property
    def label(self) -> str:
        """What a message calls it."""
        if self.kind is Kind.EXTERN:
            return f'"{self.name}"'
        return f"@{self.name}" if self.name else "the dispatch body"

    @property
    def body(self) -> Region | None:
        """The code that each workgroup runs."""
        if self.kind in (Kind.WORKGROUPS, Kind.REGION):
            return self.op.region("workgroup_body" if self.kind is Kind.WORKGROUPS else "body")
        return body_of(self.function) if self.function else None

    @property
    def is_lowered(self) -> bool:
        """Whether its function is in the llvm dialect, and so takes its slots as the target's ABI passes them."""
        return self.function is not None and self.function.name == "llvm.func"

    @property
    def count_region(self) -> Region | None:
        region = self.op.region("workgroup_count")
        return region if region is not None and region.ops else None

    @property
    def dispatch_config(self) -> Op | None:
        """The `iree_codegen.dispatch_config`, which states the grid and the sizes during code generation."""
        module = self.function.parent if self.function else None
        return _dispatch_configs(module).get(self.function_name) if module else None

    @property
    def grid_region(self) -> Region | None:
        """What gives the number of workgroups. Until code generation ends, the count region lags behind."""
        config = self.dispatch_config
        return config.regions[0] if config and config.regions else self.count_region

    @property
    def workload(self) -> list[Value] | None:
        """The arguments of the count region, without the device; None if there is no count region."""
        region = self.count_region or self.grid_region
        return None if region is None else [value for value in region.entry.arguments if value.type != HAL_DEVICE]

    @property
    def workgroup_size(self) -> tuple[int, ...] | None:
        """The three sizes in effect: the function's `translation_info` replaces what the export says."""
        info = translation_info_of(self.function) if self.function else None
        sizes = (info.workgroup_size if info else None) or self.op.integers("workgroup_size")
        return (*sizes, 1, 1)[:3] if sizes else None

    @property
    def thread_counts(self) -> tuple[int, int, int]:
        """The size that a workgroup runs with. IREE's CPU backend drops the export's even if the function has none."""
        function, config = self.function, self.dispatch_config
        info = translation_info_of(function) if function else None
        target = self.variant.target if self.variant else None
        stated = (
            info.workgroup_size if info else None,
            config.integers("workgroup_size") if config else None,
            None if target and target.is_cpu else self.op.integers("workgroup_size"),
            *(function.integers(name) for name in _BLOCK_SIZES if function),
        )
        counts = (*next(filter(None, stated), ()), 1, 1, 1)
        return counts[0], counts[1], counts[2]

    @property
    def subgroup_size(self) -> int | None:
        info = translation_info_of(self.function) if self.function else None
        return (info.subgroup_size if info else None) or self._stated("subgroup_size")

    @property
    def local_memory(self) -> int:
        """The bytes that each workgroup gets when it is launched."""
        return self._stated("workgroup_local_memory") or 0

    def _stated(self, name: str) -> int | None:
        config = self.dispatch_config
        return (config.integer(name) if config else None) or self.op.integer(name)

    @property
    def variant(self) -> Variant | None:
        return variant_around(self.op)


class Variant(Struct, frozen=True, eq=False):
    """A `hal.executable.variant`. Any other executable is its own only variant, with no target."""

    op: Op
    name: str
    target: Target | None
    exports: tuple[Export, ...]
    module: Op | None  # None when all the code is in object files
    condition: Op | None  # the `hal.executable.condition`
    constant_blocks: tuple[Op, ...]

    def export(self, name: str) -> Export | None:
        return next((export for export in self.exports if export.name == name), None)


class Executable(Struct, frozen=True, eq=False):
    kind: Kind
    op: Op
    name: str
    variants: tuple[Variant, ...]

    @property
    def exports(self) -> list[Export]:
        return [export for variant in self.variants for export in variant.exports]

    @property
    def x86_64_variants(self) -> list[Variant]:
        """What an x86-64 device can load, in order. IREE takes the first whose `condition`, if any, holds."""
        if self.kind is not Kind.HAL:
            return list(self.variants)
        return [variant for variant in self.variants if variant.target and variant.target.loads_on_x86_64]


@cached_on_op
def executable_of(op: Op) -> Executable:
    """For an op whose name is in `EXECUTABLES`."""
    kind, name = Kind(op.name), op.symbol or ""
    if kind is Kind.HAL:
        holders = [(child, (name, child.symbol or "")) for child in op.children if child.name == VARIANT]
        return Executable(kind, op, name, tuple(_read_variant(kind, child, path) for child, path in holders))
    return Executable(kind, op, name, (_read_variant(kind, op, (name,)),))


def executable_around(op: Op) -> Executable | None:
    holder = op.enclosing(*EXECUTABLES)
    return executable_of(holder) if holder else None


def variant_around(op: Op) -> Variant | None:
    """The variant that an op is, or is in."""
    executable = executable_of(op) if op.name in EXECUTABLES else executable_around(op)
    holders = {op, *op.ancestors()}
    return next((variant for variant in executable.variants if variant.op in holders), None) if executable else None


def targets_around(op: Op) -> list[Target]:
    """What the code at an op is compiled for. Empty if the text does not say."""
    return list(written_targets(op))


def written_targets(op: Op) -> dict[Target, Location]:
    """The same, each with the attribute that holds it or leads to it."""
    if op.name == Kind.EXTERN:
        targets = filter(None, map(read_target, as_items(op.attributes.get("targets"))))
        return dict.fromkeys(targets, op.extent)
    for holder in (op, *op.ancestors()):
        name = "target" if holder.name == VARIANT else "hal.executable.target"
        if target := read_target(holder.attributes.get(name)):
            return {target: holder.attribute_location(name)}
        if holder.name == VARIANT:
            return {}
    return {target: device.location for device in devices_around(op) for target in device.targets}


def export_of(op: Op) -> Export | None:
    """For an export op, an inline dispatch or a bare function; None for any other op."""
    if not op.understood:
        return None
    if op.name in EXPORTS:
        holder = op.enclosing(*EXECUTABLES)
        return _exports_by_op(holder).get(op) if holder else None
    if op.name in INLINE_DISPATCHES:
        return Export(Kind(op.name), op, op.string("export_name") or "", layout=layout_of(op))
    if op.name in FUNCTIONS and op.enclosing(*EXECUTABLES, VARIANT) is None:
        return _bare_export(op)
    return None


def export_configured_by(op: Op) -> Export | None:
    """For an export op or an `iree_codegen.dispatch_config`."""
    reference = op.attributes.get("function_ref")
    if op.name != DISPATCH_CONFIG or op.parent is None or not isinstance(reference, SymbolRef):
        return export_of(op)
    function = symbols_of(op.parent).get(reference.path[-1])
    return next(iter(exports_running(function)), None) if function else None


def exports_running(op: Op) -> list[Export]:
    """The exports that may run an op, directly or through calls. The op may be a function."""
    for holder in (op, *op.ancestors()):
        if holder is not op and holder.name in INLINE_DISPATCHES:
            return list(filter(None, [export_of(holder)]))
        if holder.name in FUNCTIONS:
            if executable := holder.enclosing(*EXECUTABLES):
                return _exports_by_function(executable).get(holder, [])
            return list(filter(None, [export_of(holder)]))
    return []


def module_members(module: Op) -> Iterator[Op]:
    """The ops directly in a document or module, or in the modules nested in it, in the order of the text."""
    stack = list(reversed(module.children))
    while stack:
        op = stack.pop()
        if op.name == MODULE:
            stack.extend(reversed(op.children))
        else:
            yield op


def _read_variant(kind: Kind, op: Op, path: tuple[str, ...]) -> Variant:
    children = op.children
    modules = [child for child in children if child.name == MODULE]
    export_ops = (child for child in children if child.name in EXPORTS)
    return Variant(
        op,
        op.symbol or "",
        read_target(op.attributes.get("target")),
        tuple(_read_export(kind, child, path, position, modules) for position, child in enumerate(export_ops)),
        next(iter(modules), None),
        next((child for child in children if child.name == "hal.executable.condition"), None),
        tuple(child for child in children if child.name == "hal.executable.constant.block"),
    )


def _read_export(kind: Kind, op: Op, path: tuple[str, ...], position: int, modules: list[Op]) -> Export:
    name = op.symbol or ""
    reference = op.attributes.get("function_ref")
    function_name = reference.path[-1] if isinstance(reference, SymbolRef) else name
    members = (symbols_of(module).get(function_name) for module in modules)
    function = next((member for member in members if member and member.name in FUNCTIONS), None)
    return Export(kind, op, name, (*path, name), position, layout_of(op), function_name, function)


@cached_on_op
def _dispatch_configs(module: Op) -> dict[str, Op]:
    references = ((op.attributes.get("function_ref"), op) for op in module.children if op.name == DISPATCH_CONFIG)
    return {reference.path[-1]: op for reference, op in references if isinstance(reference, SymbolRef)}


@cached_on_op
def _exports_by_op(executable: Op) -> dict[Op, Export]:
    return {export.op: export for export in executable_of(executable).exports}


@cached_on_op
def _exports_by_function(executable: Op) -> dict[Op, list[Export]]:
    exports: dict[Op, list[Export]] = {}
    for export in executable_of(executable).exports:
        for function in reachable_functions(export.function) if export.function else ():
            exports.setdefault(function, []).append(export)
    return exports


@cached_on_op
def _bare_export(function: Op) -> Export | None:
    ops = [op for op in function.walk() if op.name.startswith("hal.interface.")]
    if not ops:
        return None
    layouts = Counter(filter(None, map(layout_of, ops)))
    layout = layouts.most_common(1)[0][0] if layouts else None
    name = function.symbol or ""
    return Export(Kind.BARE, function, name, layout=layout, function_name=name, function=function)
