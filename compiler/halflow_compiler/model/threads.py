"""How a GPU kernel uses its threads. IREE hands the work down step by step, so that depends on the stage."""

from __future__ import annotations

import math
from enum import Enum, IntFlag, auto

from msgspec import Struct

from halflow_compiler.model.atomics import is_atomic_access
from halflow_compiler.model.executables import Export, targets_around
from halflow_compiler.model.functions import reachable_functions, translation_info_of
from halflow_compiler.model.interface import interface_of
from halflow_parser.ir.attributes import DialectAttr, as_integer, as_integers, as_items
from halflow_parser.ir.tree import Op
from halflow_parser.ir.types import TensorType

MOST_THREADS = 1024

_GPU_BACKENDS = ("cuda", "rocm", "vulkan-spirv", "metal-spirv", "webgpu-spirv")
_HARDWARE_BARRIERS = ("rocdl.", "amdgpu.", "iree_gpu.global_")
_CUDA_WARP = 32
_NO_PIPELINE = ("no_pipeline", "None")


class Level(Enum):
    """Who gets the iterations of an `scf.forall`."""

    WORKGROUPS = auto()
    SUBGROUPS = auto()
    THREADS = auto()
    LANES = auto()


_LEVELS = {
    "iree_codegen.workgroup_mapping": Level.WORKGROUPS,
    "gpu.warp": Level.SUBGROUPS,
    "gpu.thread": Level.THREADS,
    "gpu.lane": Level.LANES,
    "iree_gpu.lane_id": Level.LANES,
}


class Fence(IntFlag):
    """The memory whose accesses a barrier puts in order."""

    WORKGROUP = 1
    GLOBAL = 2
    ALL = 3


_FENCED_SPACES = {"<workgroup>": Fence.WORKGROUP, "<global>": Fence.GLOBAL}


class Mapping(Struct, frozen=True):
    level: Level
    axes: tuple[int, ...]  # for each loop; 0 is x, or the one that varies fastest
    is_linear: bool  # the loops are numbered as one, and not dealt out along x, y and z

    @property
    def is_of_workgroups(self) -> bool:
        return self.level is Level.WORKGROUPS


class Threading(Struct, frozen=True):
    counts: tuple[int, int, int]  # x, y, z
    subgroup_size: int | None
    is_per_thread: bool  # each thread runs the whole body. If not, threads start at the loops that are mapped to them
    shares_buffers: bool  # false while the threads work on tensors, which cannot race
    are_staggered: bool  # subgroups may meet at different barriers, as AMD's hardware allows
    # By IREE, which removes barriers that order only global memory, and so relies on the lanes of a subgroup keeping
    # step there. It also lets all threads write to workgroup memory that nothing reads.
    is_generated: bool
    implied_fence: Fence  # of every barrier. IREE's own name only workgroup memory, and are trusted with the rest

    @property
    def count(self) -> int:
        return math.prod(self.counts)


def mapping_of(op: Op) -> Mapping | None:
    items = as_items(op.attributes.get("mapping")) if op.name == "scf.forall" else ()
    levels = {_LEVELS.get(item.name) if isinstance(item, DialectAttr) else None for item in items}
    if len(levels) != 1 or (level := levels.pop()) is None:
        return None
    words = [str(item).partition("<")[2].strip(">") for item in items]
    axes = tuple(map(_axis, words))
    return Mapping(level, axes, is_linear=level is not Level.THREADS or not set(words) <= set("xyz"))


def _axis(word: str) -> int:
    """From `y`, `linear_dim_1`, `1`, or `z:1`, which is the axis after z."""
    digits = "".join(filter(str.isdigit, word))
    return max("xyz".find(word[:1]), 0) + int(digits or 0)


def is_within_workgroup(op: Op) -> bool:
    """Whether it is an `scf.forall` over subgroups, threads or lanes."""
    mapping = mapping_of(op)
    return mapping is not None and not mapping.is_of_workgroups


def is_distributed(op: Op) -> bool:
    """Whether it is an `inner_tiled` of which each lane holds a part."""
    semantics = op.attributes.get("semantics")
    return isinstance(semantics, DialectAttr) and bool(as_integer(semantics.get("distributed")))


def needs_thread(op: Op) -> bool:
    return op.traits.needs_thread or is_distributed(op)


def fence_of(barrier: Op) -> Fence:
    if barrier.name == "amdgpu.lds_barrier":
        return Fence.WORKGROUP
    if (spaces := barrier.attributes.get("address_spaces")) is None:
        return Fence.ALL
    return Fence(sum(fence for word, fence in _FENCED_SPACES.items() if word in str(spaces)))


def cooperates(op: Op) -> bool:
    """Whether the code inside it must run on threads that exist side by side."""
    ops = (inner for holder in reachable_functions(op) for inner in holder.walk())
    return any(needs_thread(inner) or inner.traits.is_barrier for inner in ops)


def threading_of(export: Export) -> Threading | None:
    """None for a kernel that gives its results without any threads: that of a CPU, or an early stage of a GPU's."""
    ops = list(interface_of(export).walk())
    loops = list(filter(is_within_workgroup, ops))
    in_loops = {inner for loop in loops for holder in reachable_functions(loop) for inner in holder.walk()}
    target = next(iter(targets_around(export.op)), None)
    counts = export.thread_counts
    if export.workgroup_size is None and math.prod(counts) == 1 and not (target and target.is_cpu):
        counts = _counts_for(loops)
    has_many = math.prod(counts) > 1
    is_generated = export.function is not None and "gpu.known_block_size" in export.function.attributes
    lanes = subgroup_size_of(export)
    # Lanes that keep step, and never ask which they are, do the work of one thread.
    act_as_one = is_generated and math.prod(counts) <= (lanes or 0) and not any(map(is_atomic_access, ops))
    is_on_gpu = target is not None and target.backend in _GPU_BACKENDS
    is_repeated = has_many and is_on_gpu and not loops and not act_as_one and _is_final(export, ops)
    is_per_thread = is_repeated or any(needs_thread(op) for op in ops if op not in in_loops)
    shares_buffers = is_per_thread or (has_many and any(not loop.results for loop in loops))
    if not shares_buffers and not any(map(cooperates, loops)):
        return None
    are_staggered = any(op.traits.is_barrier and op.name.startswith(_HARDWARE_BARRIERS) for op in ops)
    fence = Fence.GLOBAL if is_generated or _has_pipeline(export) else Fence(0)
    return Threading(counts, lanes, is_per_thread, shares_buffers, are_staggered, is_generated, fence)


def _counts_for(loops: list[Op]) -> tuple[int, int, int]:
    """Where no size is stated, any will do for loops that only use their own indices. A large one shows most races."""
    counts = [1, 1, 1]
    for loop in () if any(map(cooperates, loops)) else loops:
        mapping, bounds = mapping_of(loop), loop.integers("staticUpperBound") or ()
        turns = [bound if bound > 0 else _CUDA_WARP for bound in bounds]
        if mapping is not None and mapping.level is Level.THREADS:
            for axis, count in [(0, math.prod(turns))] if mapping.is_linear else zip(mapping.axes, turns, strict=False):
                others = math.prod(counts) // counts[axis]
                counts[axis] = max(counts[axis], min(count, MOST_THREADS // others))
    return counts[0], counts[1], counts[2]


def awaits_cooperative_matrices(export: Export) -> bool:
    """Whether its threads hold the work of whole subgroups, which IREE has yet to turn into matrix ops."""
    is_planned = export.function is not None and "iree.spirv.coopmatrix.shape" in export.function.attributes
    return is_planned and not any(op.name.startswith("gpu.subgroup_mma") for op in interface_of(export).walk())


def _has_pipeline(export: Export) -> bool:
    info = translation_info_of(export.function) if export.function else None
    pipeline = info.pipeline if info else None
    return pipeline is not None and not any(word in str(pipeline) for word in _NO_PIPELINE)


def _is_final(export: Export, ops: list[Op]) -> bool:
    """Whether IREE has nothing left to deal out, so that every thread runs the code as it stands."""
    if _has_pipeline(export):
        return False
    has_tensors = any(isinstance(value.type, TensorType) for op in ops for value in op.results)
    return not has_tensors and not any(op.name.startswith(("linalg.", "iree_linalg_ext.")) for op in ops)


def subgroup_size_of(export: Export) -> int | None:
    """As stated, else the one that IREE prefers on the target."""
    if export.subgroup_size:
        return export.subgroup_size
    target = next(iter(targets_around(export.op)), None)
    limits = target.gpu.get("wgp") if target and target.gpu else None
    choices = as_integers(limits.get("subgroup_size_choices")) if isinstance(limits, DialectAttr) else None
    return choices[0] if choices else _CUDA_WARP if target and target.backend == "cuda" else None
