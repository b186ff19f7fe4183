"""What the guards know of a dispatch before it runs, and where in the text to point."""

from __future__ import annotations

import ctypes
import functools
import re
from collections.abc import Sequence

from halflow_compiler.abi.binary import open_elf
from halflow_compiler.backend import native
from halflow_compiler.diagnostics import Related
from halflow_compiler.model.buffers import Effect
from halflow_compiler.model.executables import export_of
from halflow_compiler.model.functions import reachable_functions
from halflow_compiler.model.interface import interface_of
from halflow_parser.ir.tree import Location, Op
from halflow_runner.machine.linking import Image, LoadedObject
from halflow_runner.machine.objects import is_defined

_SHF_WRITE, _SHF_EXECINSTR = 1, 4
_HARMLESS_IMPORTS = re.compile(r"mem(cpy|move|set|cmp)|abort|__assert_fail|__stack_chk_fail|_GLOBAL_OFFSET_TABLE_")
# A `lock` prefix before an instruction that can take it, with an operand in memory.
_LOCKED_INSTRUCTION = re.compile(
    rb"\x66?\xf0\x66?[\x40-\x4f]?(?:\x0f[\xab\xb0\xb1\xb3\xba\xbb\xc0\xc1\xc7]"
    rb"|[\x00\x01\x08\x09\x20\x21\x28\x29\x30\x31\x80\x81\x83\xfe\xff])[\x00-\xbf]"
)


class Kernel:
    def __init__(self, image: Image, site: native.DispatchSite) -> None:
        self.site = site
        self.objects = image.objects_by_kernel.get(site.kernel, [])
        self._piece = image.pieces_by_kernel[site.kernel]
        self._sites = image.program.sites
        self._export = export_of(self._piece.source)
        self.body: Op = (self._export and self._export.function) or self._piece.source

    @property
    def label(self) -> str:
        return self._export.label if self._export else f"@{self.site.name}"

    @property
    def calls_c(self) -> bool:
        return bool(self._piece.externals)

    @property
    def only_call(self) -> Op | None:
        calls = {external.call for external in self._piece.externals}
        return calls.pop() if len(calls) == 1 else None

    @functools.cached_property
    def is_repeatable(self) -> bool:
        """Whether running it twice can be told from running it once only by its bindings."""
        has_globals = any(op.name == "memref.get_global" for op in self.ops)
        return not has_globals and all(_is_pure(linked, self.objects) for linked in self.objects)

    @functools.cached_property
    def may_use_atomics(self) -> bool:
        in_c = any(_sections(linked.file.content)[1] for linked in self.objects)
        return in_c or any("atomic" in op.name or op.name == "llvm.cmpxchg" for op in self.ops)

    @functools.cached_property
    def ops(self) -> list[Op]:
        return [op for function in reachable_functions(self.body) for op in function.walk()]

    def call_at(self, site: int) -> Op | None:
        """The call that a cursor names."""
        return self._sites[site].op if site in self._sites else None

    def writer_of(self, slot: int) -> Op | None:
        """The op that writes a binding, if only one can."""
        subspans = interface_of(self._export).subspans_of(slot) if self._export else []
        effects = (Effect.WRITE, Effect.EXTERNAL)
        writers = {use.op for subspan in subspans for effect in effects for use in subspan.trace.having(effect)}
        return writers.pop() if len(writers) == 1 else None

    def count_location(self) -> Location | None:
        region = self._export.count_region if self._export else None
        return region.ops[-1].location if region else None

    def spell_workgroup(self, number: int, grid: Sequence[int]) -> str:
        return f"workgroup {spell_id(number, grid)} of {self.label}"

    def dispatched_here(self, grid: Sequence[int]) -> Related:
        return Related(self.site.op.location, f"dispatched here, with {spell_grid(grid)} workgroups")


def spell_id(number: int, grid: Sequence[int]) -> str:
    x, y = max(grid[0], 1), max(grid[1], 1)
    return f"({number % x}, {number // x % y}, {number // (x * y)})"


def spell_grid(grid: Sequence[int]) -> str:
    return "x".join(map(str, grid))


def _is_pure(linked: LoadedObject, others: list[LoadedObject]) -> bool:
    files = [other.file for other in others]
    imports = (name for name in linked.file.undefined if not is_defined(name, files))
    return not linked.is_shared and not _sections(linked.file.content)[0] and all(map(_has_no_effects, imports))


@functools.cache
def _has_no_effects(name: str) -> bool:
    is_math = hasattr(ctypes.CDLL("libm.so.6"), name) and not hasattr(ctypes.CDLL("libc.so.6"), name)
    return is_math or bool(_HARMLESS_IMPORTS.fullmatch(name))


@functools.lru_cache(maxsize=32)
def _sections(content: bytes) -> tuple[bool, bool]:
    """Whether an object has variables, and whether its code seems to hold an atomic instruction."""
    sections = [section for section in open_elf(content).iter_sections() if section["sh_size"]]
    return (
        any(section["sh_flags"] & _SHF_WRITE and not section.name.startswith(".data.rel.ro") for section in sections),
        any(
            section["sh_flags"] & _SHF_EXECINSTR and _LOCKED_INSTRUCTION.search(section.data()) for section in sections
        ),
    )
