"""C prototypes and source positions from an object's debug information."""

from __future__ import annotations

import itertools
import math
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec import structs

from halflow_compiler.abi import ctype
from halflow_compiler.abi.binary import ElfFile
from halflow_compiler.abi.ctype import CParameter, CType, Kind, Member, Prototype
from halflow_compiler.abi.debug_units import DebugUnit, debug_address, debug_units
from halflow_compiler.diagnostics import FilePosition

_KINDS_BY_ENCODING = {3: Kind.COMPLEX, 4: Kind.FLOAT} | dict.fromkeys((2, 5, 6, 7, 8, 16), Kind.INTEGER)
_C_LANGUAGES = (0x01, 0x02, 0x0C, 0x1D, 0x2C)
_TRANSPARENT = ("DW_TAG_volatile_type", "DW_TAG_restrict_type", "DW_TAG_atomic_type")
_POINTERS = ("DW_TAG_pointer_type", "DW_TAG_reference_type", "DW_TAG_rvalue_reference_type")
# The deepest comparison is of the data behind a descriptor behind an unranked descriptor. This also ends cycles.
_POINTER_DEPTH = 3
_SCOPES = ("DW_TAG_namespace", "DW_TAG_module")
_SIGNED_ENCODINGS = (5, 6)
_PLUS_CONSTANT = 0x23
_STANDARD_INPUT = Path("<stdin>")


def read_prototypes(file: ElfFile, folder: Path | None = None) -> dict[str, Prototype]:
    """The functions that a file defines, by symbol, aliases included. Damaged debug information gives none.

    `folder` is where the file lies, and perhaps its `.dwo`.
    """
    try:
        units = map(_Unit, debug_units(file, folder))
        described = {symbol: unit.prototype(die) for unit in units for symbol, die in unit.functions()}
    except Exception:  # on damaged input, pyelftools raises whatever its parsers happen to hit
        return {}
    functions = [symbol for symbol in file.symbols.values() if symbol.is_function and not symbol.is_indirect]
    by_address = {symbol.address: described[symbol.name] for symbol in functions if symbol.name in described}
    found = {symbol.name: described.get(symbol.name) or by_address.get(symbol.address) for symbol in functions}
    return {name: prototype for name, prototype in found.items() if prototype is not None}


def source_position(file: ElfFile, symbol: str, offset: int) -> FilePosition | None:
    """The C line of the instruction that lies `offset` bytes into a function. The path may be `<stdin>`."""
    try:
        address = debug_address(file, *file.symbols[symbol].address) + max(offset, 0)
        for unit in map(_Unit, debug_units(file)):
            for row, following in itertools.pairwise(unit.line_rows()):
                if not row.end_sequence and row.address <= address < following.address:
                    return unit.position(row.file, row.line, row.column)
    except Exception:
        return None
    return None


def _value(die: Any, name: str, default: Any = None) -> Any:
    attribute = die.attributes.get(name)
    return default if attribute is None else attribute.value


class _Unit:
    """One compilation unit."""

    def __init__(self, unit: DebugUnit) -> None:
        self._unit, self._lines = unit, unit.lines
        self._pointer_size: int = unit.root.cu["address_size"]
        self._types: dict[tuple[int, int, int], CType] = {}

    def _name(self, die: Any, attribute: str = "DW_AT_name") -> str:
        return self._unit.text(_value(self._holder(die, attribute), attribute, b""))

    def _holder(self, die: Any, attribute: str) -> Any:
        """A definition leaves to its declaration, and a copy of an inlined function to the original, what they say."""
        for link in ("DW_AT_abstract_origin", "DW_AT_specification"):
            if attribute not in die.attributes and link in die.attributes:
                return self._holder(self._unit.follow(die, link), attribute)
        return die

    def functions(self) -> Iterator[tuple[str, Any]]:
        dies = list(self._unit.root.iter_children())
        for die in dies:
            dies += die.iter_children() if die.tag in _SCOPES else ()
        # With -g1 functions are listed, but without their types.
        has_types = any(die.tag.endswith("_type") or "DW_AT_prototyped" in die.attributes for die in dies)
        for die in dies if has_types else ():
            is_copy = "DW_AT_abstract_origin" in die.attributes
            if die.tag == "DW_TAG_subprogram" and not _value(die, "DW_AT_declaration") and not is_copy:
                names = (self._name(die, name) for name in ("DW_AT_linkage_name", "DW_AT_MIPS_linkage_name"))
                yield next(filter(None, names), self._name(die)), die

    def prototype(self, die: Any) -> Prototype:
        children = list(die.iter_children())
        # An old-style C definition takes a double for each float. Other languages do not say that they have prototypes.
        is_old_style = _value(self._unit.root, "DW_AT_language") in _C_LANGUAGES and not _value(die, "DW_AT_prototyped")
        parameters = []
        for child in (child for child in children if child.tag == "DW_TAG_formal_parameter"):
            type_ = self._type_of(child, _POINTER_DEPTH)
            is_promoted = is_old_style and (type_.kind, type_.size) == (Kind.FLOAT, 4)
            type_ = CType(Kind.FLOAT, "double", 8) if is_promoted else type_
            parameters.append(CParameter(self._name(child), type_, self._declared_at(child)))
        is_variadic = any(child.tag == "DW_TAG_unspecified_parameters" for child in children)
        result = self._type_of(die, _POINTER_DEPTH)
        return Prototype(self._name(die), result, tuple(parameters), is_variadic, self._declared_at(die))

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
        parts = (self._unit.folder, folder, entry.name)
        return FilePosition(Path(os.path.normpath(Path(*map(os.fsdecode, parts)))), line, max(column, 1))

    def _declared_at(self, die: Any) -> FilePosition | None:
        file_number, line = (
            _value(self._holder(die, name), name, 0) for name in ("DW_AT_decl_file", "DW_AT_decl_line")
        )
        found = self.position(file_number, line, _value(die, "DW_AT_decl_column", 1))
        return found if found and found.path != _STANDARD_INPUT else None

    def _type_of(self, die: Any, depth: int) -> CType:
        die = self._holder(die, "DW_AT_type")
        if "DW_AT_type" not in die.attributes:
            return ctype.VOID
        described = self._unit.follow(die, "DW_AT_type")
        if "DW_AT_signature" in described.attributes:
            described = self._unit.follow(described, "DW_AT_signature")
        key = (id(described.stream), described.offset, depth)
        if key not in self._types:
            self._types[key] = self._read_type(described, depth)
        return self._types[key]

    def _read_type(self, die: Any, depth: int) -> CType:
        name, size = self._name(die), _value(die, "DW_AT_byte_size", 0)
        if die.tag == "DW_TAG_base_type":
            kind = _KINDS_BY_ENCODING.get(_value(die, "DW_AT_encoding"), Kind.OPAQUE)
            half = CType(Kind.FLOAT, name.removeprefix("complex "), size // 2) if kind is Kind.COMPLEX else None
            return CType(
                kind, name, size, half, base=name, is_signed=_value(die, "DW_AT_encoding") in _SIGNED_ENCODINGS
            )
        if die.tag == "DW_TAG_enumeration_type":
            return CType(Kind.INTEGER, f"enum {name}".rstrip(), size, is_signed=self._type_of(die, depth).is_signed)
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
        spelling, size = f"struct {self._name(die)}".rstrip(), _value(die, "DW_AT_byte_size", 0)
        parts = (child for child in die.iter_children() if child.tag in ("DW_TAG_member", "DW_TAG_inheritance"))
        fields = [part for part in parts if not _value(part, "DW_AT_declaration")]  # which a static member is
        offsets = [_member_offset(field) for field in fields]
        if not fields or min(offsets) < 0:
            return CType(Kind.OPAQUE, spelling, size)
        members = (Member(self._name(f), self._type_of(f, depth), at) for f, at in zip(fields, offsets, strict=True))
        return CType(Kind.STRUCT, spelling, size, members=tuple(members))


def _member_offset(field: Any) -> int:
    """DWARF 2 writes it as an expression. Negative for a bit field or a virtual base."""
    location = _value(field, "DW_AT_data_member_location", [])
    if isinstance(location, int):
        return location
    if location[:1] != [_PLUS_CONSTANT]:
        return -1
    return sum((byte & 0x7F) << 7 * position for position, byte in enumerate(location[1:]))


def _extent(subrange: Any) -> int:
    """The number of elements in one dimension of an array; 0 when it is flexible or variable."""
    for name, extra in (("DW_AT_count", 0), ("DW_AT_upper_bound", 1)):
        attribute = subrange.attributes.get(name)
        if attribute is not None and isinstance(attribute.value, int) and "ref" not in attribute.form:
            return attribute.value + extra
    return 0
