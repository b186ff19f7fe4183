"""Loads runtime.ll, and calls native code so that a crash or the time limit comes back as an exception."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import itertools
import signal
import weakref
from collections.abc import Callable, Iterator, Mapping
from ctypes import c_int64, c_uint64, c_void_p
from pathlib import Path
from typing import Any

import numpy as np
from llvmlite import binding
from numpy.typing import NDArray

from halflow_compiler.backend import native, optimize
from halflow_runner.protocol.limits import buffer_limit

Bytes = NDArray[np.uint8]
Listener = Callable[[int, int, int], None]
"""Takes a site, the address of its words, and the thread's workgroup. It raises to stop the run."""

LIBC = ctypes.CDLL(None)
OUT_OF_MEMORY = -2

_SERVICES = (
    *(native.ALLOCATE, native.RELEASE, native.DISPATCH, native.PARALLEL, native.REPORT),
    *(native.JUNK, native.LITTER, native.RELOCATE),
)
_FUNCTIONS = ("start", "protect", "on_signal", "try_allocate", "run_workgroups", "run_backwards")
_VARIABLES = (
    *("threads", "bytes_left", "dispatches", "running", "on_dispatch", "on_report", "returned", "expired"),
    *("junk", "junk_sites", "is_littered", "relocations"),
)
_SIGNALS = (signal.SIGSEGV, signal.SIGBUS, signal.SIGFPE, signal.SIGILL, signal.SIGTRAP, signal.SIGABRT, signal.SIGALRM)
_SA_SIGINFO, _SA_ONSTACK, _SA_RESTART, _SA_NODEFER = 4, 0x08000000, 0x10000000, 0x40000000
_SI_KERNEL = 0x80
_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4
_UNBUFFERED = 2
_ALARM_REPEAT_SECONDS = 0.005  # an alarm that finds Python running has no effect
_CALLBACK = ctypes.CFUNCTYPE(c_int64, c_int64, c_uint64, ctypes.POINTER(c_int64))
_Memory: Any = ctypes.c_uint8 * (1 << 47)
_LIBRARY_NUMBERS = itertools.count()


class Stop(ctypes.Structure):
    """Why native code did not return: a signal's number, or OUT_OF_MEMORY with the size asked for as `address`."""

    _fields_ = (
        ("cause", c_int64),
        ("signal_code", ctypes.c_int32),
        ("address", c_uint64),
        ("page_fault_flags", c_uint64),
        ("instruction", c_uint64),
        ("stack_pointer", c_uint64),
        ("workgroup", c_int64),
        ("call_site", c_int64),
        ("frame_count", c_int64),
        ("frames", c_uint64 * 32),
    )

    @property
    def is_protection_fault(self) -> bool:
        """The address is not known: it is no valid one, or is not aligned as the instruction needs."""
        return bool(self.cause == signal.SIGSEGV and self.signal_code == _SI_KERNEL)

    @property
    def may_be_misalignment(self) -> bool:
        return self.is_protection_fault or self.cause in (signal.SIGABRT, signal.SIGILL)


class DispatchRow(ctypes.Structure):
    _fields_ = (
        ("site", c_int64),
        ("kernel", c_uint64),
        ("nanoseconds", c_int64),
        ("count", c_int64),
        ("grid", c_int64 * 3),
    )


class _SignalAction(ctypes.Structure):
    _fields_ = (("handler", c_uint64), ("mask", c_uint64 * 16), ("flags", c_int64), ("restorer", c_uint64))


class StoppedError(Exception):
    def __init__(self, stop: Stop) -> None:
        super().__init__(stop.cause)
        self.stop = stop


class Runtime:
    """There is one for each process; it belongs to the thread that made it. Threads start at the first shared job."""

    def __init__(self) -> None:
        source = optimize.Source(Path(__file__).with_name("runtime.ll").read_text(), optimize.Effort.NONE)
        builder = binding.JITLibraryBuilder().add_object_img(optimize.object_code(source))
        optimize.target_machine(False)  # registers the target, which a cached object does not
        self._jit = binding.create_lljit_compiler(use_jit_link=True, suppress_errors=True)
        self._library = self.link(builder, [*_SERVICES, *_FUNCTIONS, *_VARIABLES, "stop"])
        self.services: Mapping[str, int] = {name: self._library[name] for name in _SERVICES}
        self._variables = {name: c_int64.from_address(self._library[name]) for name in _VARIABLES}
        self._stop = Stop.from_address(self._library["stop"])
        self._protect = ctypes.CFUNCTYPE(None, *[c_uint64] * 5)(self._library["protect"])
        self._try_allocate = ctypes.CFUNCTYPE(c_uint64, c_uint64)(self._library["try_allocate"])
        self.release = ctypes.CFUNCTYPE(None, c_uint64)(self._library[native.RELEASE])
        self.was_interrupted = False  # by a signal, so that anything in this process may be damaged
        self._raised: BaseException | None = None
        self._variables["bytes_left"].value = buffer_limit()
        ctypes.CFUNCTYPE(None)(self._library["start"])()
        _prepare_libc(self._library["on_signal"])

    def link(self, builder: Any, exports: list[str]) -> Any:
        """The result maps the exports to addresses, which are valid while it lives. Raises RuntimeError."""
        for name in exports:
            builder.export_symbol(name)
        return builder.add_current_process().link(self._jit, f"library{next(_LIBRARY_NUMBERS)}")

    def call(self, function: int, a: int = 0, b: int = 0, c: int = 0, d: int = 0) -> int:
        """Raises what a listener raised, or StoppedError."""
        self._protect(function, a, b, c, d)
        if not self._stop.cause:
            return self._variables["returned"].value
        self.was_interrupted |= self._stop.cause > 0
        error, self._raised = self._raised or StoppedError(Stop.from_buffer_copy(self._stop)), None
        ctypes.memset(ctypes.byref(self._stop), 0, ctypes.sizeof(Stop))
        raise error

    def run_workgroups(self, launch: int, workgroups: range, *, on_threads: bool) -> None:
        """For a dispatch listener."""
        self.call(self._library["run_workgroups"], launch, workgroups.start, workgroups.stop, on_threads)

    def run_backwards(self, launch: int, count: int) -> None:
        self.call(self._library["run_backwards"], launch, count)

    def litter(self, site: int, memory: Bytes) -> None:
        self.call(self._library[native.LITTER], site, memory.ctypes.data, memory.size)

    @contextlib.contextmanager
    def littering(self, sites: range, junk: Bytes) -> Iterator[None]:
        """The undefined memory of these sites holds junk, of which there are `JUNK_BYTES`. All other holds zeros."""
        chosen = (c_int64 * 2).from_address(self._library["junk_sites"])
        self._variables["junk"].value, chosen[0], chosen[1] = junk.ctypes.data, sites.start, sites.stop
        try:
            yield
        finally:
            chosen[1] = 0

    def take_littered(self) -> bool:
        """Whether any undefined memory has been handed out since this was last asked."""
        flag = self._variables["is_littered"]
        was_set, flag.value = bool(flag.value), 0
        return was_set

    @contextlib.contextmanager
    def relocating(self, addresses: Mapping[int, int]) -> Iterator[None]:
        """Gives tiles and subspans other memory, by site. All threads get the same."""
        table = np.array([*addresses.items(), (0, 0)], np.uint64)
        self._variables["relocations"].value = table.ctypes.data
        try:
            yield
        finally:
            self._variables["relocations"].value = 0

    def copy(self, target: int, source: int, size: int) -> None:
        """Raises StoppedError if the target is write-protected."""
        self.call(ctypes.cast(LIBC.memcpy, c_void_p).value or 0, target, source, size)

    @property
    def running(self) -> DispatchRow | None:
        """The dispatch in progress, or the one that the run stopped in."""
        address = self._variables["running"].value
        return DispatchRow.from_address(address) if address else None

    @property
    def bytes_in_use(self) -> int:
        return buffer_limit() - self._variables["bytes_left"].value

    def allocate(self, size: int) -> Bytes:
        """Aligned, not cleared, and released with the array. Raises MemoryError past the limit."""
        address = self._try_allocate(size)
        if not address:
            raise MemoryError(size)
        return self.adopt(address, size)

    def adopt(self, address: int, size: int) -> Bytes:
        """Takes over a block that generated code allocated."""
        block = bytes_at(address, size)
        weakref.finalize(block, self.release, address).atexit = False
        return block

    @contextlib.contextmanager
    def listening(
        self, table: ctypes.Array[DispatchRow], threads: int, on_report: Listener, on_dispatch: Listener | None
    ) -> Iterator[None]:
        """Without `on_dispatch`, dispatches run without entering Python."""
        callbacks = {"on_report": self._callback(on_report), "on_dispatch": on_dispatch and self._callback(on_dispatch)}
        for name, callback in callbacks.items():
            self._variables[name].value = ctypes.cast(callback, c_void_p).value or 0
        self._variables["dispatches"].value = ctypes.addressof(table)
        self._variables["threads"].value = threads
        try:
            yield
        finally:
            self._variables["running"].value = 0

    @contextlib.contextmanager
    def time_limit(self, seconds: float) -> Iterator[None]:
        self._variables["expired"].value = 0
        signal.setitimer(signal.ITIMER_REAL, max(seconds, 1e-6), _ALARM_REPEAT_SECONDS)
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)

    def grant_time(self, seconds: float) -> None:
        """Moves the time limit, for work that the guards add."""
        left, _ = signal.getitimer(signal.ITIMER_REAL)
        if not self._variables["expired"].value:
            signal.setitimer(signal.ITIMER_REAL, left + seconds, _ALARM_REPEAT_SECONDS)

    def _callback(self, listener: Listener) -> Any:
        def call_listener(site: int, words: int, cursor: Any) -> int:
            try:
                if self._variables["expired"].value:
                    raise StoppedError(Stop(cause=signal.SIGALRM, workgroup=cursor[0]))
                listener(site, words, cursor[0])
            except BaseException as error:
                self._raised = self._raised or error
                return 1
            return 0

        return _CALLBACK(call_listener)


def _prepare_libc(handler: int) -> None:
    LIBC.backtrace((c_void_p * 1)(), 1)  # the first call loads a library, which a signal handler must not do
    action = _SignalAction(handler, flags=_SA_SIGINFO | _SA_ONSTACK | _SA_RESTART | _SA_NODEFER)
    for number in _SIGNALS:
        LIBC.sigaction(number, ctypes.byref(action), None)
    # Fresh pages cost more than the kernels that fill them, so malloc keeps what is freed.
    LIBC.mallopt(_M_MMAP_MAX, 0)
    LIBC.mallopt(_M_TRIM_THRESHOLD, -1)
    LIBC.setvbuf(c_void_p.in_dll(LIBC, "stdout"), None, _UNBUFFERED, 0)  # a crash must not lose what was printed


@functools.cache
def the_runtime() -> Runtime:
    return Runtime()


def bytes_at(address: int, size: int) -> Bytes:
    """A view, valid as long as the memory is."""
    return np.frombuffer(_Memory.from_address(address), np.uint8, size) if size else np.empty(0, np.uint8)


def words_at(address: int, count: int) -> list[int]:
    """Signed."""
    return list((c_int64 * count).from_address(address)) if count else []
