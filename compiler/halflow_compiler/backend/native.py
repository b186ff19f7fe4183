"""The contract between generated code and the runner. Importing it loads neither llvmlite nor numpy.

Values cross as arrays of 64-bit *words*:

- an integer, index or float is one word: its bits, zero-extended. A complex number is two: real, imaginary;
- a tensor, memref or vector is the address of its dense row-major data, then one word for each dimension.

In memory an element takes `storage_bits` bits. Two- and four-bit elements are packed, lowest bits first.

Generated code defines these C functions:

- `void INITIALIZE(void)` sets the globals. Call it once, before the entry.
- `void ENTRY(word *arguments, word *results)`. It never writes or releases a tensor argument. Each shaped result is a
  fresh allocation, which the runner then owns.
- `void kernel(word *launch, word first, word end, word *cursor)` runs the workgroups `first <= n < end`, where
  `n = x + count_x * (y + count_y * z)`. `launch` holds the three counts, then the address and byte length of each
  binding, then the constants. Each thread brings its own `cursor` of two words. There the kernel keeps `n` and, with
  guards, the site of the C call in progress (else 0), for a signal handler to read.

It calls the C library (`memcpy`, `aligned_alloc`, `free`, libm), the user's `Piece.externals`, and the runner's:

- `void *ALLOCATE(word bytes)`, aligned to 64, and `void RELEASE(void *)`. From host code only; `bytes` may be 0.
- `void DISPATCH(word site, word *launch)` runs the whole grid of a `DispatchSite`. From host code only.
- `void PARALLEL(void (*body)(void *closure, word first, word end), void *closure, word count, word work)` covers
  `0 <= n < count` on any threads. `work` estimates the scalar operations of all of it. Kernels call it too, so it must
  run `body` directly when the threads are already busy.
- `void REPORT(word site, word *values)`, from any thread, with the words of `Site.types`. It never returns from a
  fatal `Fault`.
- `void *JUNK(word site)` gives `JUNK_BYTES` that stand for what the memory of an `Undefined` site holds, and
  `void LITTER(word site, void *memory, word bytes)` fills memory with them.
- `void *RELOCATE(word site, void *usual)` gives the memory of a `Tile`, or the start of the binding of a
  `SharedSubspan`: the usual address, or that of a guarded stand-in.

It runs with denormals flushed to zero, as IREE's CPU kernels do.
"""

from __future__ import annotations

from collections.abc import Callable
from enum import Enum, auto

from msgspec import Struct

from halflow_compiler.diagnostics import Related
from halflow_compiler.model.entry_points import EntrySignature
from halflow_compiler.model.errors import LoweringError as LoweringError
from halflow_compiler.model.footprints import PACKED_I1 as PACKED_I1
from halflow_compiler.model.footprints import storage_bits as storage_bits
from halflow_parser.ir.tree import Op, Value
from halflow_parser.ir.types import ComplexType, ShapedType, TensorType, Type

INITIALIZE = "halflow.initialize"
ENTRY = "halflow.entry"
ALLOCATE = "halflow.allocate"
RELEASE = "halflow.release"
DISPATCH = "halflow.dispatch"
PARALLEL = "halflow.parallel"
REPORT = "halflow.report"
JUNK = "halflow.junk"
LITTER = "halflow.litter"
RELOCATE = "halflow.relocate"

ALIGNMENT = 64
JUNK_BYTES = 4096
NO_BINDING = -1
MOST_TRACES = 64
"""How often one site in a loop reports its value in a process. Later passes are silent."""

Grid = tuple[int, int, int]


def word_count(type_: Type) -> int:
    if isinstance(type_, ShapedType):
        return 1 + type_.rank
    return 2 if isinstance(type_, ComplexType) else 1


class PickedWorkgroup(Struct, frozen=True):
    id: Grid
    export: str | None = None  # None: in every dispatch
    thread: Grid | None = None  # in a kernel that has threads; None is the first


class Options(Struct, frozen=True):
    guards: bool = True  # check accesses, divisors and promises. Asserts are always checked
    optimize: bool | None = None  # None: only where the work is likely to repay the compile time
    input_bytes: int = 0  # of all arguments, for that estimate
    trace: bool = False  # report each host value that exists at run time
    fuse: bool = True  # when false, every host tensor exists, and so is traced
    picked: PickedWorkgroup | None = None  # trace the scalars and vectors of this workgroup
    # Report `NonFinite`. This is slow, and a passing infinity is often harmless: run again with it once a result holds
    # a NaN or an infinity.
    watch_floats: bool = False
    parameters: Callable[[str, str], memoryview | None] | None = None  # the bytes of a parameter, by scope and key
    progress: Callable[[int, int], None] | None = None  # called with the modules compiled so far, and their total


class Site(Struct, frozen=True):
    """A place in the source that generated code names by a number, which is never 0."""

    op: Op
    types: tuple[Type, ...] = ()  # of the values that come with a report


class Trace(Site, frozen=True, kw_only=True):
    value: Value
    in_kernel: bool


class Expectation(Site, frozen=True):
    """A `check.*` op. The values are the actual one and, unless it expects true or false, the expected one."""


class Print(Site, frozen=True, kw_only=True):
    """`vector.print` or `flow.tensor.trace`."""

    label: str


class NonFinite(Site, frozen=True):
    """An op made a NaN or an infinity from finite operands. The values are the operands, then the result."""


class Observed(Site, frozen=True):
    """Host code tells the runner of its commands. The subclasses are in `commands.py`."""


class Undefined(Site, frozen=True):
    """An op that gives memory or a tensor whose contents are undefined."""


class Poison(Undefined, frozen=True, kw_only=True):
    """An op whose result is undefined, at least for the operands that it got."""

    reason: str  # continues the op's name


class Tile(Site, frozen=True, kw_only=True):
    """An allocation on the stack that C gets."""

    size: int


class SharedSubspan(Site, frozen=True):
    """One of several subspans of a binding that C gets."""


class FaultKind(Enum):
    OUT_OF_BOUNDS = auto()
    READONLY = auto()
    CRASH = auto()
    ASSERT = auto()
    UNSUPPORTED = auto()
    PROMISE = auto()
    POISON = auto()
    NOT_CONTIGUOUS = auto()
    HOST_ROUNDING = auto()
    POWER_BASE = auto()
    RACE = auto()


class Fault(Site, frozen=True, kw_only=True):
    """A guard has fired. The values are signed words, and the workgroup is in the thread's cursor."""

    kind: FaultKind
    describe: Callable[..., str]  # the message, from the values
    is_fatal: bool = True
    names_workgroup: bool = False  # the message does, since the cursor does not know it


class ExternalCall(Site, frozen=True, kw_only=True):
    symbol: str


class BoundBuffer(Struct, frozen=True):
    """What a dispatch passes as one binding."""

    type: ShapedType | None  # None for plain bytes
    is_readonly: bool
    is_fresh: bool  # an untied result, which the kernel should write in full


class DispatchSite(Site, frozen=True, kw_only=True):
    kernel: str  # its symbol
    name: str  # the export's, for messages
    bindings: tuple[BoundBuffer, ...]


class External(Struct, frozen=True):
    """A function of the user's. For a runtime import, define `symbol` as the address of `{function, context}`."""

    symbol: str
    name: str  # the C function's, or the import's
    call: Op
    is_runtime_import: bool = False


class Constant(Struct, frozen=True):
    """Data that stays outside LLVM. Define `symbol` as the address of these bytes, aligned to 64."""

    symbol: str
    data: memoryview


class Piece(Struct, frozen=True):
    """The host code, or one kernel. No piece refers to another's symbols."""

    objects: tuple[bytes, ...]  # position-independent ELF. Link one that several pieces have only once
    defines: tuple[str, ...]
    constants: tuple[Constant, ...]
    externals: tuple[External, ...]
    source: Op  # the export, `hal.dispatch.extern` or function, whose objects define the externals


class Program(Struct, frozen=True):
    signature: EntrySignature
    pieces: tuple[Piece, ...]  # the host code first
    sites: dict[int, Site]
    notes: tuple[Related, ...]  # what the user should know, such as that a GPU variant ran on the CPU


class ExportCall(Struct, frozen=True):
    """One dispatch without a host function. Its entry takes the bindings and returns those that can be written."""

    target: Op  # an export, or a bare function with `hal.interface` ops
    constants: tuple[int | float, ...] = ()
    workload: tuple[int, ...] = ()
    workgroup_count: Grid | None = None
    bindings: tuple[TensorType, ...] = ()  # static types: of the user's values, else from `binding_types`
