"""One LLVM module in the making: the host code, or one kernel with all that it calls."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, Protocol

from llvmlite import ir
from numpy.typing import NDArray

from halflow_compiler.backend import native, optimize
from halflow_compiler.diagnostics import Related
from halflow_compiler.lower.llvm.builder import Builder
from halflow_compiler.lower.llvm.values import BYTE, POINTER, VOID, Access, Buffer, Index
from halflow_compiler.model.executables import Export
from halflow_parser.ir.tree import Block, Op, Region, Value

_LARGEST_INLINE_CONSTANT = 256
_SITES_PER_UNIT = 1 << 24
_WORK_WORTH_OPTIMIZING = 1 << 20
"""Scalar operations that take about as long, unoptimized, as optimizing a small kernel does."""
_HEAVY_WORK = 1 << 27
"""The same for code that comes in vectors, and so runs well enough without."""
_OPERATIONS_PER_BYTE = 4


class TensorPlan(Protocol):
    """Decides, for one function, which tensors exist in memory, where, and for how long.

    A tensor that crosses control flow (a loop's argument, a yield, a branch, a result) is `take`n on one side and
    `define`d as owned on the other. The arguments of a function, constants and globals are borrowed.
    """

    def lower(self, op: Op) -> bool:
        """Offered each op first. True when it has emitted the op, or put it off in order to fuse it."""

    def define(self, value: Value, buffer: Buffer, *, owned: bool) -> None:
        """Gives a tensor its memory. An owned buffer is a whole dense allocation, to be reused or released."""

    def read(self, value: Value) -> Buffer:
        """The tensor's elements, valid until the current op has been lowered. The view may be strided."""

    def take(self, value: Value, user: Op) -> Buffer:
        """A whole dense allocation with the tensor's elements, which the caller now owns. A copy, if need be."""

    def peek(self, value: Value) -> Buffer | None:
        """The tensor's elements, if they are in memory anyway."""

    def finish(self, op: Op) -> None:
        """Follows each op but a terminator: releases what is no longer needed."""

    def leave(self, block: Block) -> None:
        """Precedes the jump out of a block, after its terminator's operands were taken."""


class Device(Protocol):
    """The virtual GPU of a kernel that has threads. Each `cx` is a `Lowering`."""

    def position(self, cx: Any) -> list[ir.Value]:
        """The running thread, as numbers for `spell`."""

    def spell(self, *numbers: int) -> str:
        """Continues a message: ", in thread (3, 0, 0) of workgroup (1, 0, 0)"."""

    def allocate(self, cx: Any, op: Op, size: Index) -> ir.Value:
        """Bytes of workgroup memory."""


class Routine(NamedTuple):
    """A function in a module of its own, which is optimized once for all the kernels that call it."""

    symbol: str
    text: str

    @classmethod
    def of(cls, function: ir.Function) -> Routine:
        return cls(function.name, str(function.module))


class Compilation:
    """What the units of one program share."""

    def __init__(self, options: native.Options, plan_tensors: Callable[..., TensorPlan]) -> None:
        self.options = options
        self.plan_tensors = plan_tensors
        self.kernels: dict[Op, Unit] = {}  # by export
        self.notes: dict[Op, Related] = {}

    def kernel(self, export: Export) -> Unit:
        """The unit of a kernel, which is lowered after the host code."""
        if export.op not in self.kernels:
            self.kernels[export.op] = Unit(self, export.op, export, len(self.kernels) + 1)
        return self.kernels[export.op]

    def note(self, op: Op, message: str) -> None:
        self.notes[op] = Related(op.location, message)


class Unit:
    def __init__(self, compilation: Compilation, source: Op, kernel: Export | None = None, number: int = 0) -> None:
        self.compilation = compilation
        self.options = compilation.options
        self.source = source
        self.kernel = kernel  # None for the host code
        self.symbol = f"halflow.kernel.{number}" if kernel else native.ENTRY
        self.module = ir.Module()
        self.features = optimize.host_features()
        self.vector_bytes = 64 if "avx512f" in self.features else 32 if "avx" in self.features else 16
        self.sites: dict[int, native.Site] = {}
        self.constants: list[native.Constant] = []
        self.routines: dict[str, optimize.Source] = {}  # by symbol
        self.externals: dict[str, native.External] = {}
        self.functions: dict[Region, ir.Function] = {}
        self.pending: list[Region] = []  # called, but not yet lowered
        self.globals: dict[Op, ir.Value] = {}  # by `util.global`
        self.buffers: dict[Op, ir.Value] = {}  # by `memref.global`
        # `observer(cx, access)` surrounds each access. With one, all code stays on its thread, in plain loops.
        self.observers: list[Callable[[Any, Access], AbstractContextManager[None]]] = []
        self.device: Device | None = None
        self.has_loops = False
        self.is_tensor_code = True  # all its hot loops are the tensor lowerings', which need little optimizing
        self.has_unknown_sizes = False  # among the bindings that a kernel gets
        self.has_unbounded_work = False  # it is repeated, or does more than the size of its data suggests
        self._work = self.options.input_bytes * _OPERATIONS_PER_BYTE
        self._suspected_work = 0
        self._first_site = number * _SITES_PER_UNIT + 1

    @property
    def picked(self) -> native.Grid | None:
        """The workgroup to trace."""
        picked = self.options.picked
        return picked.id if picked and self.kernel and picked.export in (None, self.kernel.name) else None

    def site(self, site: native.Site) -> int:
        """Numbers restart in each unit, so that an edit leaves the code of the others as it was."""
        number = self._first_site + len(self.sites)
        self.sites[number] = site
        return number

    def function(self, name: str, result: ir.Type, parameters: Sequence[ir.Type], public: bool = False) -> ir.Function:
        """The name of a function that is not public is made unique, and unlike that of any C function."""
        unique = name if public else self.module.get_unique_name(f"{name}.mlir")
        function = ir.Function(self.module, ir.FunctionType(result, parameters), unique)
        function.linkage = "" if public else "internal"
        function.attributes.add("nounwind")
        return function

    def call_routine(self, b: Builder, routine: Routine, arguments: Sequence[ir.Value]) -> None:
        self.routines[routine.symbol] = optimize.Source(routine.text, optimize.Effort.LIGHT)
        b.call_symbol(routine.symbol, VOID, arguments)

    def variable(self, type_: ir.Type, initial: Any = None) -> ir.Value:
        """The address of a writable global, zero unless `initial` is given."""
        variable = self._global("variable", type_)
        variable.linkage, variable.initializer = "internal", ir.Constant(type_, initial)
        return variable

    def constant(self, data: NDArray[Any] | bytes) -> ir.Value:
        """The address of some bytes. LLVM sees only short ones."""
        view = memoryview(data if isinstance(data, bytes) else data.reshape(-1).view("u1").data)
        if len(view) > _LARGEST_INLINE_CONSTANT:
            variable = self._global(f"{self.symbol}.constant", BYTE)
            self.constants.append(native.Constant(variable.name, view))
        else:
            variable = self.variable(ir.ArrayType(BYTE, len(view)), bytearray(view))
            variable.global_constant = True
        variable.align = native.ALIGNMENT
        return variable

    def external_data(self, symbol: str) -> ir.Value:
        if symbol not in self.module.globals:
            ir.GlobalVariable(self.module, BYTE, symbol).type = POINTER
        return self.module.globals[symbol]

    def _global(self, name: str, type_: ir.Type) -> ir.GlobalVariable:
        variable = ir.GlobalVariable(self.module, type_, f"{name}.{len(self.module.globals)}")
        variable.type = POINTER
        return variable

    def expect_work(self, operations: int) -> None:
        """Notes a loop nest of known size."""
        self._work = max(self._work, operations)

    def expect_bytes(self, size: int) -> None:
        """Notes data that the code is likely to go through."""
        self.expect_work(size * _OPERATIONS_PER_BYTE)

    def suspect_bytes(self, size: int) -> None:
        """A guess, which is worth vectors, but does not make the code heavy."""
        self._suspected_work = size * _OPERATIONS_PER_BYTE

    def wants_speed(self) -> bool:
        """Whether the code is worth making fast."""
        if self.options.optimize is not None:
            return self.options.optimize
        return max(self._work, self._suspected_work) >= _WORK_WORTH_OPTIMIZING

    @property
    def is_heavy(self) -> bool:
        """Whether even code in vectors should be optimized. Guards take longer than that would save."""
        is_asked_for = bool(self.options.optimize) or not self.options.guards
        return is_asked_for or self.has_unbounded_work or self._work >= _HEAVY_WORK

    def sources(self) -> list[optimize.Source]:
        """Once it is lowered: the module, then its routines."""
        effort = optimize.Effort.NONE
        if self.has_loops and self.wants_speed() and (self.is_heavy or not self.is_tensor_code):
            effort = optimize.Effort.LIGHT if self.is_tensor_code else optimize.Effort.FULL
        return [optimize.Source(str(self.module), effort), *self.routines.values()]
