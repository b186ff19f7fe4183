"""C prototypes and source positions from an object's debug information."""

from __future__ import annotations

import itertools
import math
import os
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec import structs

from halflow_compiler.abi import ctype
from halflow_compiler.abi.binary import ElfFile, open_elf
from halflow_compiler.abi.ctype import CParameter, CType, Kind, Member, Prototype
from halflow_compiler.diagnostics import FilePosition

_KINDS_BY_ENCODING = {3: Kind.COMPLEX, 4: Kind.FLOAT} | dict.fromkeys((2, 5, 6, 7, 8, 16), Kind.INTEGER)
_C_LANGUAGES = (0x01, 0x02, 0x0C, 0x1D, 0x2C)
_TRANSPARENT = ("DW_TAG_volatile_type", "DW_TAG_restrict_type", "DW_TAG_atomic_type")
_POINTERS = ("DW_TAG_pointer_type", "DW_TAG_reference_type", "DW_TAG_rvalue_reference_type")
# The deepest comparison is of the data behind a descriptor behind an unranked descriptor. This also ends cycles.
_POINTER_DEPTH = 3
_STANDARD_INPUT = Path("<stdin>")
_SECTION_STEP = 1 << 32
_SHF_EXECINSTR = 4
_VALUE_OFFSET = 8  # of `st_value` in an entry of a 64-bit symbol table


def read_prototypes(file: ElfFile) -> dict[str, Prototype]:
    """The functions that a file defines, by symbol, aliases included. Damaged debug information gives none."""
    try:
        units = _units(file.content) if file.has_debug_info else []
        described = {symbol: unit.prototype(die) for unit in units for symbol, die in unit.functions()}
    except Exception:  # on damaged input, pyelftools raises whatever its parsers happen to hit
        return {}
    functions = [symbol for symbol in file.symbols.values() if symbol.is_function]
    by_address = {symbol.address: described[symbol.name] for symbol in functions if symbol.name in described}
    found = {symbol.name: described.get(symbol.name) or by_address.get(symbol.address) for symbol in functions}
    return {name: prototype for name, prototype in found.items() if prototype is not None}


def source_position(file: ElfFile, symbol: str, offset: int) -> FilePosition | None:
    """The C line of the instruction that lies `offset` bytes into a function. The path may be `<stdin>`."""
    try:
        content, section_step = _with_sections_apart(file.content)
        section, start = file.symbols[symbol].address
        address = section * section_step + start + max(offset, 0)
        for unit in _units(content) if file.has_debug_info else ():
            for row, following in itertools.pairwise(unit.line_rows()):
                if not row.end_sequence and row.address <= address < following.address:
                    return unit.position(row.file, row.line, row.column)
    except Exception:
        return None
    return None


def _with_sections_apart(content: bytes) -> tuple[bytes, int]:
    """In a relocatable object every section starts at 0. This moves each to its index times the step returned."""
    elf = open_elf(content)
    if elf["e_type"] != "ET_REL" or elf.elfclass != 64:
        return content, 0
    moved = bytearray(content)
    for table in elf.iter_sections("SHT_SYMTAB"):
        for number, entry in enumerate(table.iter_symbols()):
            section = entry["st_shndx"]
            if isinstance(section, int) and elf.get_section(section)["sh_flags"] & _SHF_EXECINSTR:
                place = table["sh_offset"] + number * table["sh_entsize"] + _VALUE_OFFSET
                struct.pack_into("<Q", moved, place, entry["st_value"] + section * _SECTION_STEP)
    return bytes(moved), _SECTION_STEP


def _units(content: bytes) -> list[_Unit]:
    debug_info = open_elf(content).get_dwarf_info(follow_links=False)
    return [_Unit(debug_info, unit) for unit in debug_info.iter_CUs()]


def _value(die: Any, name: str, default: Any = None) -> Any:
    attribute = die.attributes.get(name)
    return default if attribute is None else attribute.value


def _name(die: Any) -> str:
    return os.fsdecode(_value(die, "DW_AT_name", b""))


class _Unit:
    """One compilation unit."""

    def __init__(self, debug_info: Any, unit: Any) -> None:
        self._root = unit.get_top_DIE()
        self._pointer_size: int = unit["address_size"]
        self._lines = debug_info.line_program_for_CU(unit)
        self._types: dict[tuple[int, int], CType] = {}

    def functions(self) -> Iterator[tuple[str, Any]]:
        # An old-style C definition has no prototype; other languages always have one and do not say so.
        needs_mark = _value(self._root, "DW_AT_language") in _C_LANGUAGES
        dies = list(self._root.iter_children())
        # With -g1 functions are listed, but without their types.
        for die in dies if any(die.tag.endswith("_type") for die in dies) else ():
            is_defined = die.tag == "DW_TAG_subprogram" and not _value(die, "DW_AT_declaration")
            if is_defined and _name(die) and (_value(die, "DW_AT_prototyped") or not needs_mark):
                yield os.fsdecode(_value(die, "DW_AT_linkage_name", b"")) or _name(die), die

    def prototype(self, die: Any) -> Prototype:
        children = list(die.iter_children())
        parameters = tuple(
            CParameter(_name(child), self._type_of(child, _POINTER_DEPTH), self._declared_at(child))
            for child in children
            if child.tag == "DW_TAG_formal_parameter"
        )
        is_variadic = any(child.tag == "DW_TAG_unspecified_parameters" for child in children)
        return Prototype(
            _name(die), self._type_of(die, _POINTER_DEPTH), parameters, is_variadic, self._declared_at(die)
        )

    def line_rows(self) -> list[Any]:
        return [entry.state for entry in self._lines.get_entries() if entry.state] if self._lines else []

    def position(self, file_number: int, line: int, column: int) -> FilePosition | None:
        if self._lines is None or not line:
            return None
        # DWARF 5 numbers files and folders from 0; before, from 1, with folder 0 the compiler's working directory.
        first = 0 if self._lines["version"] >= 5 else 1
        files, folders = self._lines["file_entry"], self._lines["include_directory"]
        if not 0 <= file_number - first < len(files):
            return None
        entry = files[file_number - first]
        folder = folders[entry.dir_index - first] if 0 <= entry.dir_index - first < len(folders) else b""
        if entry.name == os.fsencode(_STANDARD_INPUT):
            return FilePosition(_STANDARD_INPUT, line, max(column, 1))
        parts = (_value(self._root, "DW_AT_comp_dir", b""), folder, entry.name)
        return FilePosition(Path(os.path.normpath(Path(*map(os.fsdecode, parts)))), line, max(column, 1))

    def _declared_at(self, die: Any) -> FilePosition | None:
        file_number, line = _value(die, "DW_AT_decl_file", -1), _value(die, "DW_AT_decl_line", 0)
        found = self.position(file_number, line, _value(die, "DW_AT_decl_column", 1))
        return found if found and found.path != _STANDARD_INPUT else None

    def _type_of(self, die: Any, depth: int) -> CType:
        if "DW_AT_type" not in die.attributes:
            return ctype.VOID
        described = die.get_DIE_from_attribute("DW_AT_type")
        key = (described.offset, depth)
        if key not in self._types:
            self._types[key] = self._read_type(described, depth)
        return self._types[key]

    def _read_type(self, die: Any, depth: int) -> CType:
        name, size = _name(die), _value(die, "DW_AT_byte_size", 0)
        if die.tag == "DW_TAG_base_type":
            kind = _KINDS_BY_ENCODING.get(_value(die, "DW_AT_encoding"), Kind.OPAQUE)
            half = CType(Kind.FLOAT, name.removeprefix("complex "), size // 2) if kind is Kind.COMPLEX else None
            return CType(kind, name, size, half)
        if die.tag == "DW_TAG_enumeration_type":
            return CType(Kind.INTEGER, f"enum {name}".rstrip(), size)
        if die.tag in _POINTERS:
            target = self._type_of(die, depth - 1) if depth else CType(Kind.OPAQUE, "void")
            return ctype.pointer_to(target, self._pointer_size)
        if die.tag == "DW_TAG_typedef":
            return structs.replace(self._type_of(die, depth), spelling=name)
        if die.tag == "DW_TAG_const_type":
            inner = self._type_of(die, depth)
            return inner if inner.kind is Kind.POINTER else ctype.constant(inner)
        if die.tag in _TRANSPARENT:
            return self._type_of(die, depth)
        if die.tag == "DW_TAG_array_type":
            return self._array(die, depth)
        if die.tag in ("DW_TAG_structure_type", "DW_TAG_class_type"):
            return self._struct(die, depth)
        return CType(Kind.OPAQUE, f"union {name}".rstrip() if die.tag == "DW_TAG_union_type" else name or "void", size)

    def _array(self, die: Any, depth: int) -> CType:
        array = ctype.array_of(self._type_of(die, depth), math.prod(map(_extent, die.iter_children())))
        return structs.replace(array, kind=Kind.VECTOR) if _value(die, "DW_AT_GNU_vector") else array

    def _struct(self, die: Any, depth: int) -> CType:
        spelling, size = f"struct {_name(die)}".rstrip(), _value(die, "DW_AT_byte_size", 0)
        fields = [child for child in die.iter_children() if child.tag in ("DW_TAG_member", "DW_TAG_inheritance")]
        offsets = [_value(field, "DW_AT_data_member_location") for field in fields]
        if not fields or not all(isinstance(offset, int) for offset in offsets):
            return CType(Kind.OPAQUE, spelling, size)
        members = (Member(_name(f), self._type_of(f, depth), at) for f, at in zip(fields, offsets, strict=True))
        return CType(Kind.STRUCT, spelling, size, members=tuple(members))


def _extent(subrange: Any) -> int:
    """The number of elements in one dimension of an array; 0 when it is flexible or variable."""
    for name, extra in (("DW_AT_count", 0), ("DW_AT_upper_bound", 1)):
        attribute = subrange.attributes.get(name)
        if attribute is not None and isinstance(attribute.value, int) and "ref" not in attribute.form:
            return attribute.value + extra
    return 0
