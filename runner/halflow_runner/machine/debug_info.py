"""Turns an address in the user's objects into a C function and line."""

from __future__ import annotations

import ctypes
import itertools
from collections.abc import Iterable, Sequence

from msgspec import Struct

from halflow_compiler.abi.binary import SHF_EXECINSTR, open_elf, relocations
from halflow_compiler.abi.dwarf import source_position
from halflow_compiler.diagnostics import FilePosition
from halflow_runner.machine.linking import LoadedObject

_R_X86_64_PC32, _R_X86_64_PLT32 = 2, 4


class CodePlace(Struct, frozen=True):
    function: str
    position: FilePosition | None  # None without debug information

    def __str__(self) -> str:
        return f"`{self.function}`" + (f" ({self.position.path.name}:{self.position.line})" if self.position else "")


def first_place(objects: Sequence[LoadedObject], addresses: Iterable[int]) -> CodePlace | None:
    """The place of the first address that lies in one of the objects."""
    placed = [(linked, section_shifts(linked)) for linked in objects]
    for address, (linked, shifts) in itertools.product(addresses, placed):
        for symbol in linked.file.symbols.values():
            section, value = symbol.address
            if symbol.is_function and section in shifts and 0 <= address - shifts[section] - value < symbol.size:
                position = source_position(linked.file, symbol.name, address - shifts[section] - value)
                # Compilers name the parts and clones of a function `f.cold` or `f.part.0`.
                return CodePlace(symbol.name.partition(".")[0], position)
    return None


def section_shifts(linked: LoadedObject) -> dict[int, int]:
    """What was added to the symbol values of each loaded section."""
    symbols = linked.file.symbols
    shifts = {symbols[name].address[0]: at - symbols[name].address[1] for name, at in linked.addresses.items()}
    if linked.is_shared:
        return shifts
    # A section with only static symbols, such as `.text.unlikely` or `.bss`, is found through code that addresses it.
    elf = open_elf(linked.file.content)
    pending = [section for section in shifts if elf.get_section(section)["sh_flags"] & SHF_EXECINSTR]
    references = list(relocations(elf, lambda section: section["sh_flags"] & SHF_EXECINSTR))
    for source in pending:
        for _, relocation, target in (each for each in references if each[0] == source):
            section = target["st_shndx"]
            is_relative = relocation["r_info_type"] in (_R_X86_64_PC32, _R_X86_64_PLT32) and isinstance(section, int)
            if is_relative and section not in shifts:
                place = shifts[source] + relocation["r_offset"]
                distance = ctypes.c_int32.from_address(place).value
                shifts[section] = place + distance - relocation["r_addend"] - target["st_value"]
                pending += [section] if elf.get_section(section)["sh_flags"] & SHF_EXECINSTR else []
    return shifts
