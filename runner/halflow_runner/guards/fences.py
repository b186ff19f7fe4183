"""Memory between inaccessible pages, so that C faults on its first step outside a binding."""

from __future__ import annotations

import ctypes
import mmap
import weakref
from ctypes import c_int, c_size_t, c_uint64
from enum import Enum, auto

import numpy as np

from halflow_runner.machine.runtime import LIBC, Bytes, bytes_at

_GAP = 1 << 26  # of inaccessible addresses on each side, which cost no memory
_CANARY = 0xFF  # NaN or -1, to whatever reads it
_PROT_NONE, _MAP_NORESERVE, _MAP_FAILED = 0, 0x4000, 2**64 - 1

_mmap = ctypes.CFUNCTYPE(c_uint64, c_uint64, c_size_t, c_int, c_int, c_int, c_size_t)(("mmap", LIBC))
_munmap = ctypes.CFUNCTYPE(c_int, c_uint64, c_size_t)(("munmap", LIBC))
_mprotect = ctypes.CFUNCTYPE(c_int, c_uint64, c_size_t, c_int)(("mprotect", LIBC))
_madvise = ctypes.CFUNCTYPE(c_int, c_uint64, c_size_t, c_int)(("madvise", LIBC))


class Side(Enum):
    """Which end of a buffer touches the inaccessible page. At the other lie canaries, up to the end of the page."""

    START = auto()
    END = auto()  # the start is then aligned only as far as the size is
    ALIGNED = auto()  # as near to the start as it can be with the alignment that it has in IREE


class Fence:
    def __init__(self, size: int, skew: int = 0) -> None:
        """`skew` is how far the buffer starts past an aligned address."""
        self._size, self.skew = size, skew
        self._length = -(-(size + skew) // mmap.PAGESIZE) * mmap.PAGESIZE
        flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _MAP_NORESERVE
        reserved: int = _mmap(0, self._length + 2 * _GAP, _PROT_NONE, flags, -1, 0)
        if reserved == _MAP_FAILED:
            raise MemoryError(size)
        weakref.finalize(self, _munmap, reserved, self._length + 2 * _GAP)
        self._first_page = self.address = reserved + _GAP
        self._pages = bytes_at(self._first_page, self._length)
        _madvise(self._first_page, self._length, mmap.MADV_HUGEPAGE)

    def place(self, side: Side) -> Bytes:
        """Writable, and valid while the fence lives."""
        if _mprotect(self._first_page, self._length, mmap.PROT_READ | mmap.PROT_WRITE):
            raise MemoryError(self._size)
        start = {Side.START: 0, Side.END: self._length - self._size, Side.ALIGNED: self.skew}[side]
        self.address = self._first_page + start
        self._pages[:start] = self._pages[start + self._size :] = _CANARY
        return self._pages[start : start + self._size]

    def make_read_only(self) -> None:
        _mprotect(self._first_page, self._length, mmap.PROT_READ)

    def surrounds(self, address: int) -> bool:
        return -_GAP <= address - self._first_page < self._length + _GAP

    def damaged_offset(self) -> int | None:
        """Of the overwritten canary that is nearest to the buffer, counted from the buffer's start."""
        start = self.address - self._first_page
        before = np.flatnonzero(self._pages[:start] != _CANARY)
        after = np.flatnonzero(self._pages[start + self._size :] != _CANARY)
        if after.size:
            return self._size + int(after[0])
        return int(before[-1]) - start if before.size else None
