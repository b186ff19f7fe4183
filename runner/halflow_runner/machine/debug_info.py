"""Turns an address in the user's objects into a C function and line."""

from __future__ import annotations

import ctypes
import itertools
from collections.abc import Iterable, Sequence

from msgspec import Struct

from halflow_compiler.abi.binary import open_elf
from halflow_compiler.abi.dwarf import source_position
from halflow_compiler.diagnostics import FilePosition
from halflow_runner.machine.linking import LoadedObject

_R_X86_64_PC32, _R_X86_64_PLT32 = 2, 4
_SHF_EXECINSTR = 4


class CodePlace(Struct, frozen=True):
    function: str
    position: FilePosition | None  # None without debug information

    def __str__(self) -> str:
        return f"`{self.function}`" + (f" ({self.position.path.name}:{self.position.line})" if self.position else "")


def first_place(objects: Sequence[LoadedObject], addresses: Iterable[int]) -> CodePlace | None:
    """The place of the first address that lies in one of the objects."""
    placed = [(linked, _section_shifts(linked)) for linked in objects]
    for address, (linked, shifts) in itertools.product(addresses, placed):
        for symbol in linked.file.symbols.values():
            section, value = symbol.address
            if symbol.is_function and section in shifts and 0 <= address - shifts[section] - value < symbol.size:
                position = source_position(linked.file, symbol.name, address - shifts[section] - value)
                # Compilers name the parts and clones of a function `f.cold` or `f.part.0`.
                return CodePlace(symbol.name.partition(".")[0], position)
    return None


def _section_shifts(linked: LoadedObject) -> dict[int, int]:
    """What was added to the symbol values of each code section."""
    symbols = linked.file.symbols
    shifts = {symbols[name].address[0]: at - symbols[name].address[1] for name, at in linked.addresses.items()}
    if linked.is_shared:
        return shifts
    # A section with only static functions, such as `.text.unlikely`, is found through a jump into it.
    elf = open_elf(linked.file.content)
    pending = list(shifts)
    for source in pending:
        for table in (table for table in elf.iter_sections("SHT_RELA") if table["sh_info"] == source):
            for relocation in table.iter_relocations():
                target = elf.get_section(table["sh_link"]).get_symbol(relocation["r_info_sym"])
                section = target["st_shndx"]
                is_jump = relocation["r_info_type"] in (_R_X86_64_PC32, _R_X86_64_PLT32) and isinstance(section, int)
                if is_jump and section not in shifts and elf.get_section(section)["sh_flags"] & _SHF_EXECINSTR:
                    place = shifts[source] + relocation["r_offset"]
                    distance = ctypes.c_int32.from_address(place).value
                    shifts[section] = place + distance - relocation["r_addend"] - target["st_value"]
                    pending.append(section)
    return shifts
