"""Opens the DWARF of an object in the forms that pyelftools does not open by itself.

Those are RISC-V's relocations, type units in sections of their own, and the `.dwo` file of `-gsplit-dwarf`.
"""

from __future__ import annotations

import contextlib
import io
import itertools
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from halflow_compiler.abi.binary import SHF_EXECINSTR, ElfFile, open_elf, relocations
from halflow_compiler.abi.sources import is_file

_SECTIONS = ("info", "types", "abbrev", "str", "str_offsets", "line", "line_str", "addr", "loclists", "rnglists")
_SECTION_STEP = 1 << 32
# By relocation type: how many bytes it changes, and whether it sets (0), adds to (1) or subtracts from (-1) them.
_RISCV = {1: (4, 0), 2: (8, 0)} | {first + n: (1 << n, sign) for first, sign in ((33, 1), (37, -1)) for n in range(4)}
_RELOCATIONS = {
    "x86_64": {1: (8, 0), 10: (4, 0)},
    "x86_32": {1: (4, 1)},
    "arm_64": {257: (8, 0), 258: (4, 0)},
    "arm_32": {2: (4, 1)},
    "riscv_64": _RISCV,
    "riscv_32": _RISCV,
}
# In a `.dwo`, these forms index tables whose starts it does not name. Read as plain numbers, they need no table.
_AS_NUMBERS = {
    **{f"DW_FORM_{name}": "DW_FORM_udata" for name in ("strx", "addrx", "loclistx", "rnglistx")},
    **{f"DW_FORM_GNU_{name}_index": "DW_FORM_udata" for name in ("str", "addr")},
    **{f"DW_FORM_{name}{size}": f"DW_FORM_data{size}" for name in ("strx", "addrx") for size in (1, 2, 4)},
}


class DebugUnit:
    def __init__(self, unit: Any, type_units: dict[int, Any], folder: Path | None) -> None:
        self.root = unit.get_top_DIE()
        self.lines = None
        self._type_units = type_units
        written = {name: attribute.value for name, attribute in self.root.attributes.items()}
        self.folder: bytes = written.get("DW_AT_comp_dir", b"")
        with contextlib.suppress(Exception):  # gcc's -gdwarf64 has a 32-bit line table, which pyelftools misreads
            self.lines = unit.dwarfinfo.line_program_for_CU(unit)
        if name := written.get("DW_AT_dwo_name") or written.get("DW_AT_GNU_dwo_name"):
            built_at = Path(os.fsdecode(self.folder), os.fsdecode(name))
            places = [folder / built_at.name, built_at] if folder else [built_at]
            self.root = next((_split_root(place) for place in places if is_file(place)), self.root)

    def text(self, value: bytes | int) -> str:
        if isinstance(value, int):
            unit, width = self.root.cu, self.root.cu.structs.dwarf_format // 8
            table = unit.dwarfinfo.debug_str_offsets_sec.stream.getvalue()[2 * width * (unit["version"] >= 5) :]
            value = unit.dwarfinfo.get_string_from_table(int.from_bytes(table[value * width :][:width], "little"))
        return os.fsdecode(value)

    def follow(self, die: Any, name: str) -> Any:
        attribute = die.attributes[name]
        if attribute.form == "DW_FORM_ref_sig8" and (unit := self._type_units.get(attribute.raw_value)):
            return unit.get_DIE_from_refaddr(unit.cu_offset + unit["type_offset"])
        return die.get_DIE_from_attribute(name)


def debug_units(file: ElfFile, folder: Path | None = None) -> Iterator[DebugUnit]:
    units = list(_open(file.content, file.architecture).iter_CUs()) if file.has_debug_info else []
    type_units = {unit["type_signature"]: unit for unit in units if unit.header.get("unit_type") == "DW_UT_type"}
    return (DebugUnit(unit, type_units, folder) for unit in units if unit not in type_units.values())


def debug_address(file: ElfFile, section: int, offset: int) -> int:
    """In a relocatable object every section starts at 0. For the line table, those with code are moved apart."""
    return offset + section * _step(open_elf(file.content))


def _step(elf: Any) -> int:
    return _SECTION_STEP if elf["e_type"] == "ET_REL" and elf.elfclass == 64 else 0


def _open(content: bytes, architecture: str = "", suffix: str = "") -> Any:
    from elftools.dwarf.dwarfinfo import DebugSectionDescriptor

    elf = open_elf(content)
    if elf.get_section_by_name(".zdebug_info"):
        return elf.get_dwarf_info(follow_links=False)
    info = elf.get_dwarf_info(relocate_dwarf_sections=False, follow_links=False)
    sections = dict(enumerate(elf.iter_sections()))
    wanted = {f".debug_{name}{suffix}": f"debug_{name}_sec" for name in _SECTIONS}
    data = {index: bytearray(section.data()) for index, section in sections.items() if section.name in wanted}
    kinds, step = _RELOCATIONS.get(architecture, {}), _step(elf)
    for index, relocation, symbol in relocations(elf, lambda section: section.name in wanted):
        width, sign = kinds.get(relocation["r_info_type"], (0, 0))
        home, place = symbol["st_shndx"], slice(relocation["r_offset"], relocation["r_offset"] + width)
        is_code = isinstance(home, int) and sections[home]["sh_flags"] & SHF_EXECINSTR
        value = symbol["st_value"] + relocation.entry.get("r_addend", 0) + (home * step if is_code else 0)
        value = int.from_bytes(data[index][place], "little") + sign * value if sign else value
        data[index][place] = (value % 256**width).to_bytes(width, "little")
    for name, attribute in wanted.items():
        if joined := b"".join(part for index, part in data.items() if sections[index].name == name):
            setattr(info, attribute, DebugSectionDescriptor(io.BytesIO(joined), name, 0, len(joined), 0))
    return info


def _split_root(path: Path) -> Any:
    units = _open(path.read_bytes(), suffix=".dwo").iter_CUs()
    unit = next(unit for unit in units if unit.header.get("unit_type") != "DW_UT_split_type")
    with contextlib.suppress(KeyError):
        for code in itertools.count(1):
            for spec in unit.get_abbrev_table().get_abbrev(code)["attr_spec"]:
                spec.form = _AS_NUMBERS.get(spec.form, spec.form)
    return unit.get_top_DIE()
