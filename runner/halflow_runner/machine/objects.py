"""Chooses the user's object files to link, and refuses those that would kill the linker."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from msgspec import Struct

from halflow_compiler.abi.binary import Binary, DamagedObjectError, ElfFile, Format, open_elf, read_binary
from halflow_compiler.abi.building import ObjectError, linkable_files
from halflow_compiler.abi.library import read_file
from halflow_compiler.abi.objects import ObjectReference, host_objects, link_unit_of
from halflow_compiler.backend import native, optimize
from halflow_compiler.diagnostics import Related
from halflow_compiler.settings import Settings
from halflow_runner.protocol import codes
from halflow_runner.protocol.failures import RunFailure

_SYMBOL_INFO_OFFSET = 4
_WEAK_BINDING, _TYPE_BITS = 0x20, 0x0F


class FoundObject(Struct, frozen=True):
    path: Path
    binary: Binary
    reference: ObjectReference


def find_objects(pieces: Sequence[native.Piece], mlir_path: Path | None, settings: Settings) -> list[FoundObject]:
    """Those of the pieces' executable, if the pieces call into them."""
    if all(external.is_runtime_import for piece in pieces for external in piece.externals):
        return []
    objects: dict[Path, FoundObject] = {}
    for reference in host_objects(link_unit_of(pieces[0].source) or pieces[0].source):
        try:
            (path,) = linkable_files([reference], mlir_path, settings)
            objects.setdefault(path, FoundObject(path, _read(path), reference))
        except ObjectError as error:
            related = [Related(error.position, "the compiler's first error")] if error.position else []
            raise RunFailure(codes.LINK.at(reference.location, str(error), related=related)) from None
        except DamagedObjectError as error:
            message = f"{reference.path or 'the embedded object'} {error}"
            raise RunFailure(codes.LINK.at(reference.location, message)) from None
    return list(objects.values())


def _read(path: Path) -> Binary:
    contents = read_file(path)
    if contents.binary is None:
        raise DamagedObjectError(contents.problem or "is too large")
    binary = _compile_bitcode(path.read_bytes()) if contents.binary.format is Format.BITCODE else contents.binary
    if binary.format is Format.FOREIGN:
        raise DamagedObjectError("is not an ELF file, so it cannot be loaded here")
    for file in binary.files:
        if file.architecture != "x86_64":
            raise DamagedObjectError(f"is built for {file.architecture}, and this machine is x86_64")
        if file.absolute_references:
            raise DamagedObjectError("is not position-independent; compile it with -fPIC")
        if file.thread_locals and binary.format is not Format.SHARED:
            raise DamagedObjectError(f"uses the thread-local `{file.thread_locals[0]}`, which cannot be linked")
    return binary


@functools.lru_cache(maxsize=8)
def _compile_bitcode(content: bytes) -> Binary:
    try:
        return read_binary(optimize.compile_bitcode(content))
    except ValueError as error:
        raise DamagedObjectError(f"is bitcode that cannot be compiled: {error}") from None


def needed_files(objects: list[FoundObject], externals: list[native.External]) -> list[ElfFile]:
    """Every plain object, and the members of archives that define something still missing."""
    files = [found.binary.files[0] for found in objects if found.binary.format is Format.RELOCATABLE]
    archives = [found.binary for found in objects if found.binary.format is Format.ARCHIVE]
    wanted = [*(external.symbol for external in externals), *(name for file in files for name in file.undefined)]
    for name in wanted:
        member = next(filter(None, (archive.definer(name) for archive in archives)), None)
        if member is not None and not is_defined(name, files):
            files.append(member)
            wanted += member.undefined
    return files


def is_defined(name: str, files: Iterable[ElfFile]) -> bool:
    return any(name in file.symbols and file.symbols[name].is_exported for file in files)


def first_definitions_win(files: list[ElfFile]) -> Iterator[bytes]:
    """The files' contents. IREE links the first of two definitions, where LLVM's linker needs the other to be weak."""
    for position, file in enumerate(files):
        repeated = {name for name in file.symbols if is_defined(name, [file]) and is_defined(name, files[:position])}
        yield _weakened(file.content, repeated) if repeated else file.content


def _weakened(content: bytes, names: set[str]) -> bytes:
    changed = bytearray(content)
    for table in open_elf(content).iter_sections("SHT_SYMTAB"):
        for number, symbol in enumerate(table.iter_symbols()):
            if symbol.name in names:
                field = table["sh_offset"] + number * table["sh_entsize"] + _SYMBOL_INFO_OFFSET
                changed[field] = _WEAK_BINDING | changed[field] & _TYPE_BITS
    return bytes(changed)
