"""The embedded ELF for x86-64 that stands in a `hal.executable.binary`, read as IREE's loader reads it."""

from __future__ import annotations

import hashlib
import struct

from msgspec import Struct

from halflow_compiler.abi.binary import open_elf
from halflow_compiler.backend.native import LoweringError
from halflow_compiler.lower.core import constants
from halflow_compiler.model.executables import Export, Kind
from halflow_compiler.model.layouts import BindingLayout, PipelineLayout
from halflow_parser.ir.attributes import Attribute, IntegerAttr, SymbolRef
from halflow_parser.ir.tree import Op, cached_on_op

_FORMAT = "embedded-elf-x86_64"
_VERSION = 6  # of `iree_hal_executable_library_v0_t`, whose fields lie at these offsets
_IMPORTS, _EXPORTS, _FUNCTIONS, _ATTRIBUTES, _NAMES, _CONSTANTS = 8, 24, 32, 40, 64, 104
# Of an export: its pages of local memory, and its numbers of constants and bindings.
_EXPORT_ATTRIBUTES = struct.Struct("<8xHBB52x")
_PAGE = 4096
_LARGEST_IMAGE = 1 << 26
_RELATIVE = 8
_WRITTEN_ONLY_BY_THE_LOADER = (".data.rel.ro", ".dynamic", ".got", ".relro_padding")


class Library(Struct, frozen=True, eq=False):
    symbol: str  # of the image, in `module`
    module: str  # LLVM IR
    exports: dict[str, tuple[Export, int]]  # each with the offset of its function
    imports: list[str]


def binary_export(user: Op, binary: Op, reference: SymbolRef) -> Export:
    """Raises LoweringError for what cannot be run."""
    try:
        if binary.string("format") != _FORMAT:
            raise ValueError(f"it is for {binary.string('format')}")
        exports = library_in(binary).exports
    except ValueError as error:
        message = f"halflow cannot run {reference}, of which the file has only a binary: {error}"
        raise LoweringError(user.location, message, help="run the dump of an earlier phase") from None
    if reference.path[-1] not in exports:
        raise LoweringError(user.location, f"the binary @{binary.symbol} has no export @{reference.path[-1]}")
    return exports[reference.path[-1]][0]


@cached_on_op
def library_in(binary: Op) -> Library:
    """Raises ValueError, with the reason."""
    from elftools.common.exceptions import ELFError

    if "data" not in binary.attributes:
        raise ValueError("it has no data")
    data = constants.elements(binary, binary.attributes["data"]).tobytes()
    try:
        image, pointers = _load(data)
        return _read_library(binary, image, pointers, f"halflow.binary.{hashlib.sha256(data).hexdigest()[:16]}")
    except (ELFError, LookupError, OverflowError, struct.error):
        raise ValueError("it is damaged") from None


def _load(data: bytes) -> tuple[bytearray, dict[int, int]]:
    """The bytes as they lie in memory; and the offset that each pointer in them holds, by its own offset."""
    elf = open_elf(data)
    segments = list(elf.iter_segments("PT_LOAD"))
    size = max((each["p_vaddr"] + each["p_memsz"] for each in segments), default=0)
    if size > _LARGEST_IMAGE:
        raise ValueError(f"it takes more than {_LARGEST_IMAGE >> 20} MB")
    image = bytearray(size)
    for segment in segments:
        contents = segment.data()
        image[segment["p_vaddr"] : segment["p_vaddr"] + len(contents)] = contents
    sections = [each for each in elf.iter_sections() if each["sh_size"]]
    if any(each["sh_flags"] & 1 and each.name not in _WRITTEN_ONLY_BY_THE_LOADER for each in sections):
        raise ValueError("it has variables")
    relocations = [each for table in sections if table["sh_type"] == "SHT_RELA" for each in table.iter_relocations()]
    if any(each["r_info_type"] != _RELATIVE or each["r_offset"] % 8 for each in relocations):
        raise ValueError("it refers to symbols")
    return image, {each["r_offset"]: each["r_addend"] for each in relocations}


def _read_library(binary: Op, image: bytearray, pointers: dict[int, int], symbol: str) -> Library:
    def number(offset: int) -> int:
        return int.from_bytes(image[offset : offset + 4], "little")

    def names(table: int, count: int) -> list[str]:
        starts = (pointers[pointers[table] + 8 * n] for n in range(count))
        return [image[start : image.index(0, start)].decode(errors="replace") for start in starts]

    # Asking the binary for its table would run it. The table starts with a pointer to a version and a name.
    found = [
        at
        for at, header in pointers.items()
        if number(header) == _VERSION and {header + 8, at + _FUNCTIONS, at + _ATTRIBUTES} <= pointers.keys()
    ]
    if len(found) != 1 or (table := found[0]) + _NAMES not in pointers:
        raise ValueError(f"it has no table of named exports in version {_VERSION}")
    if number(table + _CONSTANTS):
        raise ValueError("it needs executable constants")
    exports = {}
    for n, name in enumerate(names(table + _NAMES, number(table + _EXPORTS))):
        start = pointers[table + _ATTRIBUTES] + n * _EXPORT_ATTRIBUTES.size
        pages, constant_count, binding_count = _EXPORT_ATTRIBUTES.unpack_from(image, start)
        bindings = tuple(BindingLayout(slot, "storage_buffer") for slot in range(binding_count))
        op = stand_in(binary, workgroup_local_memory=IntegerAttr(pages * _PAGE))
        export = Export(Kind.HAL, op, name, (name,), n, PipelineLayout(constant_count, bindings))
        exports[name] = export, pointers[pointers[table + _FUNCTIONS] + 8 * n]
    imports = names(table + _IMPORTS + 8, number(table + _IMPORTS))
    return Library(symbol, _as_module(symbol, image, pointers), exports, imports)


def stand_in(binary: Op, **attributes: Attribute) -> Op:
    """An op for something inside a binary. Reports about it point at the binary."""
    op = Op(binary.name, binary)
    op.name_start, op.name_end, op.attributes = binary.name_start, binary.name_end, attributes
    return op


def _as_module(symbol: str, image: bytearray, pointers: dict[int, int]) -> str:
    """The image as the prologue of a function, which is how LLVM puts data among code."""
    fields, done = [], 0
    for at in (*sorted(pointers), len(image)):
        if gap := image[done:at]:
            fields.append((f"[{len(gap)} x i8]", 'c"\\' + gap.hex("\\") + '"'))
        if at in pointers:
            fields.append(("ptr", f'getelementptr (i8, ptr @"{symbol}", i64 {pointers[at]})'))
        done = at + 8
    types, values = ", ".join(type_ for type_, _ in fields), ", ".join(map(" ".join, fields))
    return f'define void @"{symbol}"() align {_PAGE} prologue <{{{types}}}> <{{{values}}}> {{\n  unreachable\n}}\n'
