"""The contract between a GPU kernel and the runner's virtual GPU, in `machine/threads.ll` and `races.ll`.

A kernel calls START, then WATCH for each range that its threads share. Each workgroup begins with ENTER, and RUN starts
its threads. They take turns on one thread of the CPU, in order, and each runs until it waits at BARRIER or EXCHANGE.

- `void START(word site, word *thread_id, word count_x, word count_y, word lanes, word grain, word are_staggered,
  word lanes_keep_step)`. The site is a `Device`. `thread_id` is where the running thread's x, y and z are kept. Memory
  is watched in units of `1 << grain` bytes. The model's `Threading` explains the last two.
- `void WATCH(void *start, word bytes, word is_workgroup_memory)` adds the next of `Device.memories`.
- `void ENTER(word workgroup, word count_x, word count_y)` takes its number in a grid of that size.
- `void RUN(void (*body)(void *closure), void *closure, word threads)` returns when all have ended.
- `void BARRIER(word place, word fences)`. A place is an index into `Device.places`, and `fences` is a `Fence`.
- `void *EXCHANGE(word place, word needed, void *data, word bytes, void (*combine)(void *))` waits for the lanes in the
  mask `needed`. It gives the data of all lanes side by side, after `combine`, if any, has worked on it. The word
  before is the mask of the lanes that came. Both are valid until the thread waits again.
- `void ORDER(void)` puts the later accesses of this subgroup after its earlier ones.
- `void HAND_OVER(word place)` does so for all threads of all workgroups.
- `void READ(void *start, word bytes, word mark)` and `WRITE`, which follows the store. See `mark`.
- `void FINISH(void)` ends the dispatch.
"""

from __future__ import annotations

from enum import IntEnum

from msgspec import Struct

from halflow_compiler.backend.native import Site
from halflow_parser.ir.tree import Op
from halflow_parser.ir.types import ShapedType

_CALLS = ("start", "watch", "enter", "run", "barrier", "exchange", "order", "hand_over", "read", "write", "finish")
START, WATCH, ENTER, RUN, BARRIER, EXCHANGE, ORDER, HAND_OVER, READ, WRITE, FINISH = SERVICES = tuple(
    f"halflow.gpu.{name}" for name in _CALLS
)

MOST_LANES = 64
MOST_EXCHANGED_BYTES = 1024
THREAD_BITS = 11


def mark(place: int, is_atomic: bool) -> int:
    """How an access is remembered. The runner puts the thread into the low bits."""
    return (2 * place + is_atomic) << THREAD_BITS


class Place(Struct, frozen=True):
    """An op that accesses shared memory, or at which threads wait."""

    op: Op
    writes: bool = False
    element_bytes: int = 1


class Memory(Struct, frozen=True):
    """A range that threads share: an allocation of workgroup memory, or a binding."""

    name: str  # for messages
    type: ShapedType | None  # if it is known to be dense and to fill the range
    slot: int | None = None  # of a binding


class Device(Site, frozen=True, kw_only=True):
    """The virtual GPU has something to say of a kernel. The words are those of a `Report`."""

    thread_counts: tuple[int, ...]
    places: list[Place]
    memories: list[Memory]

    def number(self, place: Place) -> int:
        self.places.append(place)
        return len(self.places) - 1


class Event(IntEnum):
    RACE = 0
    UNINITIALIZED = 1
    DIVERGENT_BARRIER = 2  # `other_mark` is where the other thread waits; negative if it has ended
    DIVERGENT_LANES = 3
    UNWATCHED = 4  # the memory is too large
    WRITERS = 5  # `offset` is the address of the last write of each unit, `mark` the bytes, and `other_mark` the grain
    NO_STACKS = 6
    HANDED_OVER = 7


class Report(Struct, frozen=True):
    event: int
    mark: int
    other_mark: int
    other_workgroup: int
    memory: int
    offset: int  # in bytes
    workgroup: int
    count_x: int
    count_y: int
