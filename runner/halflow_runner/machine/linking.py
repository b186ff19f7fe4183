"""Links a compiled program with the user's objects, in this process."""

from __future__ import annotations

import ctypes
import functools
import os
import re
from pathlib import Path
from typing import Any

import numpy as np
from llvmlite import binding
from msgspec import Struct

from halflow_compiler.abi.binary import ElfFile, Format
from halflow_compiler.abi.library import read_file
from halflow_compiler.abi.objects import link_unit_of
from halflow_compiler.backend import native
from halflow_compiler.diagnostics import Diagnostic
from halflow_compiler.settings import Settings
from halflow_parser.ir.tree import Op
from halflow_runner.machine.objects import FoundObject, find_objects, first_definitions_win, is_defined, needed_files
from halflow_runner.machine.plugins import PluginError, Plugins
from halflow_runner.machine.runtime import LIBC, Bytes, DispatchRow, Runtime
from halflow_runner.machine.threads import thread_services
from halflow_runner.protocol import codes
from halflow_runner.protocol.failures import RunFailure

_PROVIDED_BY_LINKER = "_GLOBAL_OFFSET_TABLE_", "__dso_handle"
_STATELESS = re.compile(r"mem(cpy|move|set|cmp|chr)|str(n?(len|cmp|cpy)|chr)|f?(printf|puts)|putchar|abort|__\w+f[23]")


class LoadedObject(Struct, frozen=True):
    """Code of the user's."""

    file: ElfFile
    addresses: dict[str, int]  # of its exported functions and variables
    is_shared: bool = False


class Image:
    """A program in memory, with its globals not yet initialised. Its addresses are valid while it lives."""

    def __init__(
        self, program: native.Program, runtime: Runtime, plugins: Plugins, path: Path | None, settings: Settings
    ) -> None:
        self.program = program
        self.addresses: dict[str, int] = {}
        self.objects: list[LoadedObject] = []
        self.objects_by_kernel: dict[str, list[LoadedObject]] = {}  # only of kernels that call the user's code
        self.pieces_by_kernel = {name: piece for piece in program.pieces for name in piece.defines}
        self.notes: list[Diagnostic] = []
        self.may_keep_state = False  # in a library, where the next run in this process would find it
        self._runtime = runtime
        self._plugins = plugins
        self._kept: list[object] = []
        # The exports of one executable share the globals of its objects.
        groups: dict[Op | None, list[native.Piece]] = {}
        for piece in program.pieces:
            unit = link_unit_of(piece.source) or piece.source
            groups.setdefault(unit if piece.externals else None, []).append(piece)
        for pieces in groups.values():
            self._link(pieces, find_objects(pieces, path, settings))

    def dispatch_table(self) -> ctypes.Array[DispatchRow]:
        sites = self.program.sites.items()
        rows = [DispatchRow(n, self.addresses[it.kernel]) for n, it in sites if isinstance(it, native.DispatchSite)]
        return (DispatchRow * len(rows))(*rows)

    def _link(self, pieces: list[native.Piece], objects: list[FoundObject]) -> None:
        externals = {external.symbol: external for piece in pieces for external in piece.externals}
        direct = [external for external in externals.values() if not external.is_runtime_import]
        files = needed_files(objects, direct)
        libraries = [(found, _open_library(found)) for found in objects if found.binary.format is Format.SHARED]
        borrowed = _resolve(direct, files, [library for _, library in libraries])
        self.notes += [found.note for found in objects if found.note]
        self.may_keep_state |= bool(libraries) or len(direct) < len(externals) or not all(map(_is_stateless, borrowed))
        imports = {**self._runtime.services, **borrowed}
        imports |= {each.symbol: self._import(each) for each in externals.values() if each.is_runtime_import}
        imports |= {constant.symbol: self._place(constant.data) for piece in pieces for constant in piece.constants}
        imports |= thread_services(self._runtime, self.program)
        builder = binding.JITLibraryBuilder()
        generated = dict.fromkeys(code for piece in pieces for code in piece.objects)
        for code in (*generated, *first_definitions_win(files)):
            builder.add_object_img(code)
        for name, address in imports.items():
            builder.import_symbol(name, address)
        defined = [name for piece in pieces for name in piece.defines]
        try:
            library = self._runtime.link(builder, [*defined, *(name for file in files for name in _exports(file))])
        except RuntimeError as error:
            location = objects[0].location if objects else pieces[0].source.location
            raise RunFailure(codes.LINK.at(location, f"the code cannot be linked: {str(error).strip()}")) from None
        self._kept.append(library)
        self.addresses |= {name: library[name] for name in defined}
        linked = [LoadedObject(file, {name: library[name] for name in _exports(file)}) for file in files]
        linked += [_describe_library(found.binary.files[0], handle) for found, handle in libraries]
        if len(direct) < len(externals):
            plugins = ((read_file(path).binary, handle) for path, handle in self._plugins.libraries)
            linked += [_describe_library(binary.files[0], handle) for binary, handle in plugins if binary]
        self.objects += linked
        if externals:
            self.objects_by_kernel |= dict.fromkeys(defined, linked)

    def _import(self, external: native.External) -> int:
        try:
            entry = self._plugins.resolve(external.name)
        except PluginError as error:
            raise RunFailure(codes.LINK.at(external.call.location, str(error), help=error.help)) from None
        self._kept.append(entry)
        return ctypes.addressof(entry)

    def _place(self, data: memoryview) -> int:
        block: Bytes = np.frombuffer(data, np.uint8)
        if block.ctypes.data % native.ALIGNMENT:
            source, block = block, self._runtime.allocate(block.size)
            block[:] = source
        self._kept.append(block)
        return block.ctypes.data


def _resolve(externals: list[native.External], files: list[ElfFile], libraries: list[ctypes.CDLL]) -> dict[str, int]:
    """What the objects leave undefined comes from their shared libraries, else from the C library."""
    users = [name for file in files for name in file.undefined if name not in _PROVIDED_BY_LINKER]
    calls = {external.symbol: external.call for external in externals}
    addresses = {}
    for name in (*calls, *users):
        if is_defined(name, files):
            continue
        address = next(filter(None, (_address_in(library, name) for library in (*libraries, *_system()))), None)
        if address is None:
            location = calls.get(name, externals[0].call).location
            needer = "this calls" if name in calls else "an object needs"
            raise RunFailure(codes.LINK.at(location, f"{needer} `{name}`, which no linked object defines"))
        addresses[name] = address
    return addresses


def _is_stateless(name: str) -> bool:
    return bool(_STATELESS.fullmatch(name)) or is_pure_math(name)


@functools.cache
def is_pure_math(name: str) -> bool:
    """Whether it is a function of libm, other than those that set the float environment."""
    libm, libc = (hasattr(ctypes.CDLL(library), name) for library in ("libm.so.6", "libc.so.6"))
    return libm and not libc and not name.startswith("fe")


@functools.cache
def _system() -> list[ctypes.CDLL]:
    return [LIBC, *(ctypes.CDLL(name) for name in ("libm.so.6", "libgcc_s.so.1"))]


def _address_in(library: Any, name: str) -> int | None:
    try:
        return ctypes.cast(library[name], ctypes.c_void_p).value
    except AttributeError:
        return None


def _open_library(found: FoundObject) -> ctypes.CDLL:
    path, stored = found.linked.whereabouts.path, found.linked.stored
    if path is None:  # embedded in the text
        path = Path(f"/proc/self/fd/{os.memfd_create('object')}")
        path.write_bytes((stored and stored.content) or b"")
    try:
        return ctypes.CDLL(os.fspath(path.absolute()))
    except OSError as error:
        message = f"the shared library cannot be loaded: {error}"
        raise RunFailure(codes.LINK.at(found.location, message)) from None


def _exports(file: ElfFile) -> list[str]:
    return [name for name, symbol in file.symbols.items() if symbol.is_exported and name not in file.thread_locals]


def _describe_library(file: ElfFile, library: ctypes.CDLL) -> LoadedObject:
    addresses = {name: address for name in _exports(file) if (address := _address_in(library, name))}
    return LoadedObject(file, addresses, is_shared=True)
