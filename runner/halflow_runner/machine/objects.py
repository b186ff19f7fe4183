"""Chooses the user's object files to link, and refuses those that would kill the linker."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from msgspec import Struct

from halflow_compiler.abi.binary import Binary, DamagedObjectError, ElfFile, Format, open_elf, read_binary
from halflow_compiler.abi.library import LinkedObject, inspect
from halflow_compiler.abi.locating import search_folders
from halflow_compiler.abi.objects import LINK_UNITS, host_target, link_unit_of, objects_for
from halflow_compiler.abi.processors import X86_64, processor_of
from halflow_compiler.backend import native, optimize
from halflow_compiler.diagnostics import Diagnostic, Related
from halflow_compiler.settings import Settings
from halflow_parser.ir.tree import Location, Op
from halflow_runner.protocol import codes
from halflow_runner.protocol.failures import RunFailure

_SYMBOL_INFO_OFFSET = 4
_WEAK_BINDING, _TYPE_BITS = 0x20, 0x0F


class FoundObject(Struct, frozen=True):
    linked: LinkedObject
    binary: Binary

    @property
    def location(self) -> Location:
        return self.linked.reference.location

    @property
    def note(self) -> Diagnostic | None:
        """Names the source that stands in for the object, unless that is the obvious one."""
        found = self.linked.whereabouts
        if not found.needs_build or found.source is None or self.linked.built is None or found.is_obvious:
            return None
        why = f"is older than {found.newer.name}" if found.newer else "is missing"
        return codes.NOTE.at(self.location, f"{self.linked.name} {why}, so this runs a build of {found.source}")


def find_objects(pieces: Sequence[native.Piece], mlir_path: Path | None, settings: Settings) -> list[FoundObject]:
    """Those of the pieces' executable, if the pieces call into them."""
    objects: dict[bytes | None, FoundObject] = {}
    for linked in _objects_of(pieces, mlir_path, settings):
        try:
            found = FoundObject(linked, _read(linked, mlir_path, settings))
        except DamagedObjectError as error:
            message = f"{linked.reference.path or linked.name} {error}"
            raise RunFailure(codes.LINK.at(linked.reference.location, message)) from None
        objects.setdefault(linked.contents.content if linked.contents else None, found)
    return list(objects.values())


def files_behind(program: native.Program, mlir_path: Path | None, settings: Settings) -> list[Path]:
    """The objects, sources and headers that a program's code depends on, and the places where one may yet appear."""
    objects = (linked for piece in program.pieces for linked in _objects_of([piece], mlir_path, settings))
    return list(dict.fromkeys(path for linked in objects for path in linked.consulted))


def stage_objects(document: Op, mlir_path: Path | None, settings: Settings, folder: Path) -> None:
    """Writes the objects that a run links to where `iree-compile` finds them first, if it is started in `folder`."""
    for unit in (op for op in document.walk() if op.name in LINK_UNITS):
        for linked in _host_objects(unit, mlir_path, settings):
            place, content = (folder / linked.reference.path).resolve(), linked.contents and linked.contents.content
            is_free = place.is_relative_to(folder.resolve()) and not place.exists()
            if content and linked.reference.data is None and is_free:
                place.parent.mkdir(parents=True, exist_ok=True)
                place.write_bytes(content)


def _objects_of(pieces: Sequence[native.Piece], mlir_path: Path | None, settings: Settings) -> list[LinkedObject]:
    if all(external.is_runtime_import for piece in pieces for external in piece.externals):
        return []
    return _host_objects(link_unit_of(pieces[0].source) or pieces[0].source, mlir_path, settings)


def _host_objects(unit: Op, mlir_path: Path | None, settings: Settings) -> list[LinkedObject]:
    target = host_target(unit)
    processor = processor_of(target).limited_to(optimize.host_features())
    return [inspect(reference, target, mlir_path, settings, processor) for reference in objects_for(unit, target)]


def _read(linked: LinkedObject, mlir_path: Path | None, settings: Settings) -> Binary:
    contents, source = linked.contents, linked.whereabouts.source
    if contents is None:
        raise DamagedObjectError(_why_absent(linked, mlir_path, settings))
    if contents is linked.built and contents.content is None:
        related = [Related(contents.position, "the compiler's first error")] if contents.position else []
        raise RunFailure(codes.LINK.at(linked.reference.location, contents.failure, related=related))
    if source and linked.whereabouts.newer and contents is linked.stored:
        raise DamagedObjectError(f"is older than {source.name}, which halflow does not compile; build it again")
    if contents.content is None or contents.binary is None:
        raise DamagedObjectError(contents.failure or contents.damage)
    binary = _compile_bitcode(contents.content) if contents.binary.format is Format.BITCODE else contents.binary
    _require_loadable(binary)
    return binary


def _require_loadable(binary: Binary) -> None:
    if binary.format is Format.FOREIGN:
        raise DamagedObjectError("is not an ELF file, so it cannot be loaded here")
    for file in binary.files:
        if file.architecture != X86_64:
            raise DamagedObjectError(f"is built for {file.architecture}, and this machine is x86_64")
        if file.absolute_references:
            raise DamagedObjectError("is not position-independent; compile it with -fPIC")
        if file.thread_locals and binary.format is not Format.SHARED:
            raise DamagedObjectError(f"uses the thread-local `{file.thread_locals[0]}`, which cannot be linked")
        if file.has_constructors and binary.format is Format.RELOCATABLE:
            raise DamagedObjectError("has a constructor, which halflow runs only in a shared library")


def _why_absent(linked: LinkedObject, mlir_path: Path | None, settings: Settings) -> str:
    if source := linked.whereabouts.source:
        return f"is not yet built from {source.name}, which halflow does not compile"
    if not linked.reference.path:
        return "is in a list that cannot be read"
    folders = ", ".join(map(str, search_folders(mlir_path, settings)))
    return f"is not in any of these folders, nor is a source for it: {folders}"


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
