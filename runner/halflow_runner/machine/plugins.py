"""Loads IREE executable plugins, which provide the runtime imports of kernels."""

from __future__ import annotations

import contextlib
import ctypes
import os
from collections.abc import Sequence
from ctypes import POINTER, addressof, c_char_p, c_size_t, c_uint64, c_void_p
from pathlib import Path
from typing import Any

from halflow_runner.machine.runtime import LIBC, Runtime, StoppedError, words_at

_QUERY = "iree_hal_executable_plugin_query"
_VERSION = 1
_LOAD_SECONDS = 30
_LOAD, _UNLOAD, _RESOLVE = 1, 2, 3  # places in the plugin's table
_CALLOC, _REALLOC, _FREE = 1, 2, 3
_RESOURCE_EXHAUSTED = 8


class PluginError(Exception):
    def __init__(self, message: str, help: str | None = None) -> None:
        super().__init__(message)
        self.help = help


class _StringView(ctypes.Structure):
    _fields_ = (("data", c_char_p), ("size", c_size_t))


_realloc = ctypes.CFUNCTYPE(c_void_p, c_void_p, c_size_t)(("realloc", LIBC))


def _allocate(_self: int, command: int, size: Any, block: Any) -> int:
    if command == _FREE:
        LIBC.free(c_void_p(block[0]))
        return 0
    address = _realloc(block[0] if command == _REALLOC else None, max(size[0], 1))
    if address is None:
        return _RESOURCE_EXHAUSTED
    if command == _CALLOC:
        ctypes.memset(address, 0, size[0])
    block[0] = address
    return 0


_ALLOCATOR = ctypes.CFUNCTYPE(c_uint64, c_void_p, ctypes.c_int, POINTER(c_size_t), POINTER(c_void_p))(_allocate)
_ENVIRONMENT = (c_void_p * 2)(None, ctypes.cast(_ALLOCATOR, c_void_p))


class Plugins:
    """Loads them when the first import is needed. Each is `[embedded:]PATH`, or `PATH?key=value&key=value`."""

    def __init__(self, specifications: Sequence[str], directory: Path, runtime: Runtime) -> None:
        self.libraries: list[tuple[Path, ctypes.CDLL]] = []
        self._pending = list(specifications)
        self._directory = directory
        self._runtime = runtime
        self._loaded: list[tuple[list[int], int]] = []  # the table and the instance of each, the latest first

    def close(self) -> None:
        """Lets each plugin write its log and free what it holds. One that crashes over it changes no result."""
        with contextlib.suppress(StoppedError), self._runtime.time_limit(_LOAD_SECONDS):
            while self._loaded:
                functions, instance = self._loaded.pop(0)
                if functions[_UNLOAD] and not self._runtime.was_interrupted:
                    self._runtime.call(functions[_UNLOAD], instance)

    def resolve(self, name: str) -> ctypes.Array[c_uint64]:
        """The import's function and context. As in IREE, a later plugin comes first."""
        entry, resolution, names = (c_uint64 * 2)(), c_uint64(), (c_char_p * 1)(name.encode())
        parameters = (c_uint64 * 4)(1, addressof(names), addressof(entry), addressof(entry) + 8)
        try:
            with self._runtime.time_limit(_LOAD_SECONDS):
                while self._pending:
                    self._loaded.insert(0, self._load(self._pending.pop(0)))
                for functions, instance in self._loaded:
                    self._runtime.call(functions[_RESOLVE], instance, addressof(parameters), addressof(resolution))
                    if entry[0]:
                        return entry
        except StoppedError:
            raise PluginError(f"a plugin crashed, or did not return, while `{name}` was looked up") from None
        raise PluginError(
            f"`{name}` is a runtime import, and {'no plugin provides it' if self.libraries else 'no plugin is loaded'}",
            "pass --executable_plugin=FILE.so, or declare it `hal.import.static` to link it from an object",
        )

    def _load(self, specification: str) -> tuple[list[int], int]:
        written, _, query = specification.removeprefix("embedded:").partition("?")
        path = self._directory / written
        try:
            library = ctypes.CDLL(os.fspath(path.absolute()))
            entry_point = ctypes.cast(library[_QUERY], c_void_p).value or 0
        except OSError as error:
            raise PluginError(f"the plugin cannot be loaded: {error}") from None
        except AttributeError:
            raise PluginError(f"{path.name} is not an executable plugin: it does not define {_QUERY}") from None
        self.libraries.append((path, library))
        table = self._runtime.call(entry_point, _VERSION)
        if not table:
            raise PluginError(f"{path.name} does not support version {_VERSION} of the plugin interface")
        functions, instance = words_at(table, 4), c_uint64()
        texts = [part.encode() for pair in query.split("&") if pair for part in pair.partition("=")[::2]]
        views = (_StringView * len(texts))(*(_StringView(text, len(text)) for text in texts))
        arguments = addressof(_ENVIRONMENT), len(texts) // 2, addressof(views), addressof(instance)
        if status := self._runtime.call(functions[_LOAD], *arguments):
            raise PluginError(f"{path.name} failed to load, with status {status & 0x1F}")
        return functions, instance.value
