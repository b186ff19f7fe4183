"""Reads what a linker would see in an object: its format, architecture and symbols."""

from __future__ import annotations

import contextlib
import functools
import io
from collections.abc import Callable, Iterator
from enum import StrEnum
from typing import Any

from msgspec import Struct

MARK = "made_by_halflow_build"
"""A local symbol in every object that halflow compiles, by which `halflow build` knows what it may replace."""


class Format(StrEnum):
    RELOCATABLE = "ELF object"
    ARCHIVE = "archive"
    SHARED = "shared library"
    BITCODE = "LLVM bitcode"  # its file, if it has one, is what it compiles to
    FOREIGN = "object of another platform"  # Mach-O, COFF, WebAssembly or a thin archive; not read


class DamagedObjectError(Exception):
    """The bytes are no object. The message completes "kernel.o ..."."""


class Symbol(Struct, frozen=True):
    name: str
    is_function: bool
    is_exported: bool  # false for a `static` one
    address: tuple[int, int]  # section and offset, which aliases share
    size: int
    is_hidden: bool = False  # from outside the library that it is linked into
    is_indirect: bool = False  # an `ifunc`, which a resolver picks at load time


class ElfFile(Struct, frozen=True, eq=False):
    """An object, a shared library, or one member of an archive."""

    name: str  # within its archive, else ""
    content: bytes
    architecture: str  # as IREE's formats name it: x86_64, arm_64, riscv_64, ...
    symbols: dict[str, Symbol]  # those that it defines
    undefined: tuple[str, ...]  # those that it needs; weak references need nothing
    thread_locals: tuple[str, ...]
    absolute_references: tuple[str, ...]  # what it addresses in a way that needs a fixed load address
    weak_references: tuple[str, ...]  # those that it leaves to the loader
    sections: tuple[str, ...]  # their names, by index
    has_writable_code: bool
    is_from_clang: bool

    @property
    def has_debug_info(self) -> bool:
        return ".debug_info" in self.sections or ".zdebug_info" in self.sections

    @property
    def has_constructors(self) -> bool:
        return any(name.startswith((".init_array", ".preinit_array", ".ctors")) for name in self.sections)


class Reference(Struct, frozen=True):
    place: tuple[int, int]  # section and offset
    name: str  # empty when it names only a section
    target: tuple[int, int] | None  # with the addend; None when another file defines it


class Binary(Struct, frozen=True):
    format: Format
    files: tuple[ElfFile, ...] = ()

    @property
    def is_opaque(self) -> bool:
        """Whether it may define symbols that we cannot see."""
        return self.format in (Format.BITCODE, Format.FOREIGN) and not self.files

    def definer(self, name: str) -> ElfFile | None:
        """The file that gives the linker this symbol."""
        return next((file for file in self.files if name in file.symbols and file.symbols[name].is_exported), None)


_ELF, _ARCHIVE = b"\x7fELF", b"!<arch>\n"
_BITCODE = (b"BC\xc0\xde", b"\xde\xc0\x17\x0b")
_FOREIGN = (
    b"\xcf\xfa\xed\xfe",
    b"\xca\xfe\xba\xbe",
    b"\x64\x86",
    b"\x64\xaa",
    b"\x4c\x01",
    b"MZ",
    b"\0asm",
    b"!<thin>",
)
_ARCHITECTURES = {
    ("EM_X86_64", 64): "x86_64",
    ("EM_386", 32): "x86_32",
    ("EM_AARCH64", 64): "arm_64",
    ("EM_ARM", 32): "arm_32",
    ("EM_RISCV", 64): "riscv_64",
    ("EM_RISCV", 32): "riscv_32",
}
_R_X86_64_64, _R_X86_64_PC32, _R_X86_64_32, _R_X86_64_32S = 1, 2, 10, 11
_SHF_WRITE, SHF_ALLOC, SHF_EXECINSTR = 1, 2, 4
_MEMBER_HEADER_SIZE = 60


def read_binary(content: bytes) -> Binary:
    if content.startswith(_BITCODE):
        return Binary(Format.BITCODE)
    if content.startswith(_FOREIGN):
        return Binary(Format.FOREIGN)
    if content.startswith(_ARCHIVE):
        members = list(_archive_members(content))
        if any(not member.startswith(_ELF) for _, member in members):
            return Binary(Format.FOREIGN)
        return Binary(Format.ARCHIVE, tuple(_read_elf(name, member)[1] for name, member in members))
    if not content.startswith(_ELF):
        raise DamagedObjectError("is not an object file, an archive or bitcode" if content else "is empty")
    format_, file = _read_elf("", content)
    return Binary(format_, (file,))


def _archive_members(content: bytes) -> Iterator[tuple[str, bytes]]:
    position, long_names = len(_ARCHIVE), b""
    while position < len(content):
        header, start = content[position : position + _MEMBER_HEADER_SIZE], position + _MEMBER_HEADER_SIZE
        name, size = header[:16].rstrip(), header[48:58].strip()
        if not header.endswith(b"`\n") or not size.isdigit() or start + int(size) > len(content):
            raise DamagedObjectError("is a truncated or damaged archive")
        member = content[start : start + int(size)]
        position = start + len(member) + len(member) % 2
        if name == b"//":
            long_names = member
        elif name not in (b"/", b"/SYM64/"):
            if name[1:].isdigit():
                name = long_names[int(name[1:]) :].partition(b"\n")[0]
            yield name.rstrip(b"/").decode(errors="replace"), member


@functools.lru_cache(maxsize=64)
def references_in(file: ElfFile) -> list[Reference]:
    """The relocations of the sections that are loaded."""
    elf, found = open_elf(file.content), []
    with contextlib.suppress(Exception):  # on damaged input, pyelftools raises whatever its parsers happen to hit
        for section, relocation, entry in relocations(elf, lambda target: target["sh_flags"] & SHF_ALLOC):
            home = entry["st_shndx"]
            target = (home, entry["st_value"] + relocation.entry.get("r_addend", 0)) if isinstance(home, int) else None
            found.append(Reference((section, relocation["r_offset"]), entry.name, target))
    return found


def relocations(elf: Any, is_wanted: Callable[[Any], object]) -> Iterator[tuple[int, Any, Any]]:
    """Of each wanted section: its index, a relocation, and the symbol that it names."""
    entries = _entries(list(elf.iter_sections("SHT_SYMTAB")), "SHT_SYMTAB")
    for table in elf.iter_sections():
        if table["sh_type"] in ("SHT_RELA", "SHT_REL") and is_wanted(elf.get_section(table["sh_info"])):
            yield from ((table["sh_info"], each, entries[each["r_info_sym"]]) for each in table.iter_relocations())


def open_elf(content: bytes) -> Any:
    from elftools.elf.elffile import ELFFile

    return ELFFile(io.BytesIO(content))


def _read_elf(name: str, content: bytes) -> tuple[Format, ElfFile]:
    try:
        elf = open_elf(content)
        sections = list(elf.iter_sections())
        if any(s["sh_type"] != "SHT_NOBITS" and s["sh_offset"] + s["sh_size"] > len(content) for s in sections):
            raise ValueError("a section lies past the end")
        file = _describe(name, content, elf, sections)
    except Exception as error:  # on damaged input, pyelftools raises whatever its parsers happen to hit
        raise DamagedObjectError("is a truncated or damaged ELF file") from error
    if elf["e_type"] not in ("ET_REL", "ET_DYN"):
        raise DamagedObjectError("is a linked program, not an object file; compile with -c")
    return Format.SHARED if elf["e_type"] == "ET_DYN" else Format.RELOCATABLE, file


def _describe(name: str, content: bytes, elf: Any, sections: list[Any]) -> ElfFile:
    # A shared library links by its dynamic table; the full one adds its `static` functions.
    is_shared = elf["e_type"] == "ET_DYN"
    entries = [entry for entry in _entries(sections, "SHT_SYMTAB") if not is_shared or not _symbol(entry).is_exported]
    entries += _entries(sections, "SHT_DYNSYM")
    named = [entry for entry in entries if entry.name and entry["st_info"]["type"] not in ("STT_FILE", "STT_SECTION")]
    wanted = [entry for entry in named if entry["st_shndx"] == "SHN_UNDEF"]
    architecture = _ARCHITECTURES.get((elf["e_machine"], elf.elfclass), str(elf["e_machine"]).removeprefix("EM_"))
    needs_relocating = architecture == "x86_64" and not is_shared
    return ElfFile(
        name=name,
        content=content,
        architecture=architecture,
        symbols={entry.name: _symbol(entry) for entry in named if entry["st_shndx"] != "SHN_UNDEF"},
        undefined=tuple(entry.name for entry in wanted if entry["st_info"]["bind"] != "STB_WEAK"),
        thread_locals=tuple(entry.name for entry in named if entry["st_info"]["type"] == "STT_TLS"),
        absolute_references=tuple(dict.fromkeys(_absolute_references(sections, entries))) if needs_relocating else (),
        weak_references=tuple(e.name for e in wanted if e["st_info"]["bind"] == "STB_WEAK" and _is_preemptible(e)),
        sections=tuple(section.name for section in sections),
        has_writable_code=any(
            section["sh_flags"] & SHF_EXECINSTR and section["sh_flags"] & _SHF_WRITE for section in sections
        ),
        is_from_clang=any(section.name == ".comment" and b"clang" in section.data() for section in sections),
    )


def _entries(sections: list[Any], table_type: str) -> list[Any]:
    return [entry for table in sections if table["sh_type"] == table_type for entry in table.iter_symbols()]


def _symbol(entry: Any) -> Symbol:
    binding, section = entry["st_info"]["bind"], entry["st_shndx"]
    return Symbol(
        name=entry.name,
        is_function=entry["st_info"]["type"] not in ("STT_OBJECT", "STT_TLS", "STT_COMMON"),
        is_exported=binding != "STB_LOCAL",
        address=(section if isinstance(section, int) else 0, entry["st_value"]),
        size=entry["st_size"],
        is_hidden=entry["st_other"]["visibility"] in ("STV_HIDDEN", "STV_INTERNAL"),
        is_indirect=entry["st_info"]["type"] == "STT_LOOS",
    )


def _absolute_references(sections: list[Any], entries: list[Any]) -> Iterator[str]:
    """The targets of the x86-64 relocations that a linker refuses in a shared library."""
    for table in sections:
        flags = sections[table["sh_info"]]["sh_flags"] if table["sh_type"] == "SHT_RELA" else 0
        if not flags & SHF_ALLOC:
            continue
        refused = (_R_X86_64_32, _R_X86_64_32S) if flags & _SHF_WRITE else (_R_X86_64_32, _R_X86_64_32S, _R_X86_64_64)
        for relocation in table.iter_relocations():
            kind, entry = relocation["r_info_type"], entries[relocation["r_info_sym"]]
            if kind in refused or (kind == _R_X86_64_PC32 and _is_preemptible(entry)):
                yield entry.name or sections[entry["st_shndx"]].name


def _is_preemptible(entry: Any) -> bool:
    """-fPIE, many compilers' default, assumes that a global cannot be replaced at load time; -fPIC does not."""
    return bool(entry["st_info"]["bind"] != "STB_LOCAL" and entry["st_other"]["visibility"] == "STV_DEFAULT")
