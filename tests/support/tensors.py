"""Runs small tensor programs, with or without the fast schedules, and watches their memory."""

import contextlib
import ctypes
from unittest import mock

import numpy as np
from msgspec.structs import replace

from halflow_compiler.backend import native
from halflow_compiler.lower.core.unit import Unit
from halflow_compiler.settings import Settings
from halflow_runner.execution import job
from halflow_runner.execution.entry import Entry
from halflow_runner.machine.runtime import the_runtime
from support import running

VECTORS = "vectors"

_ELEMENTS = {"bool": "i1", "complex64": "complex<f32>", "complex128": "complex<f64>", "bfloat16": "bf16"}


def element_of(array):
    return _ELEMENTS.get(array.dtype.name) or f"{array.dtype.kind}{8 * array.itemsize}"


def type_of(array, dynamic=False):
    return f"tensor<{''.join('?x' if dynamic else f'{size}x' for size in array.shape)}{element_of(array)}>"


def sample(*shape, dtype="f4", seed=0):
    """Small whole numbers or eighths, so that sums are exact in any order."""
    numbers = np.random.default_rng([seed, *shape]).integers(-16, 17, shape)
    return np.asarray(numbers if np.dtype(dtype).kind == "i" else numbers / 8).astype(dtype)


def program(body, inputs, results, dynamic=False, prelude=""):
    """`@main(%a, %b, ...)`, which returns %r, %r1, ... In the body, $a is the type of %a, $r that of %r, and so on."""
    types = {name: type_of(array, dynamic) for name, array in zip("abcdefgh", inputs, strict=False)}
    returned = {f"r{n or ''}": type_of(array, dynamic) for n, array in enumerate(results)}
    parameters = ", ".join(f"%{name}: {type_}" for name, type_ in types.items())
    constants = "\n".join(f"  %c{n} = arith.constant {n} : index" for n in range(9))
    result_types = ", ".join(returned.values())
    text = f"{prelude}\nfunc.func @main({parameters}) -> ({result_types}) {{\n{constants}\n{body}\n"
    text += f"  return {', '.join(f'%{name}' for name in returned)} : {result_types}\n}}\n"
    for name, type_ in sorted((types | returned).items(), reverse=True):
        text = text.replace(f"${name}", type_)
    return text


@contextlib.contextmanager
def optimizing(optimize):
    """VECTORS is what a guarded run of middling size gets: the fast schedules, compiled without optimization."""
    if optimize is VECTORS:
        with mock.patch.multiple(Unit, wants_speed=lambda _: True, is_heavy=False):
            yield
        return
    choose = job.compile_options
    with mock.patch.object(job, "compile_options", lambda *arguments: replace(choose(*arguments), optimize=optimize)):
        yield


class Memory:
    """The host allocations of a run."""

    def __init__(self):
        self.sizes, self.peak, self.live = [], 0, {}
        runtime = the_runtime()
        allocate = ctypes.CFUNCTYPE(ctypes.c_uint64, ctypes.c_uint64)
        release = ctypes.CFUNCTYPE(None, ctypes.c_uint64)
        self._allocate, self._release = (
            allocate(runtime.services[native.ALLOCATE]),
            release(runtime.services[native.RELEASE]),
        )
        self.strays = []
        self.callbacks = {native.ALLOCATE: allocate(self._on_allocate), native.RELEASE: release(self._on_release)}

    def _on_allocate(self, size):
        address = self._allocate(size)
        ctypes.memset(address, 0xA5, size)
        self.sizes.append(size)
        self.live[address] = size
        self.peak = max(self.peak, sum(self.live.values()))
        return address

    def _on_release(self, address):
        if address not in self.live:
            self.strays.append(address)
            return
        ctypes.memset(address, 0xA5, self.live.pop(address))  # so that a late read shows
        self._release(address)


def watch(text, *inputs, optimize=False, kept=0, **fields):
    """The results and the `Memory` of a run, which must release all but `kept` globals."""
    memory = Memory()
    addresses = {name: ctypes.cast(callback, ctypes.c_void_p).value for name, callback in memory.callbacks.items()}
    with (
        optimizing(optimize),
        mock.patch.dict(the_runtime().services, addresses),
        mock.patch.object(the_runtime(), "release", memory.callbacks[native.RELEASE]),
        mock.patch.object(Entry, "initialize", autospec=True, side_effect=Entry.initialize) as runs,
    ):
        outcome = running.run(text, "main", *inputs, max_result_bytes=None, settings=Settings(threads=2), **fields)
    results = running.arrays_of(running.assert_clean(outcome))
    assert not memory.strays
    assert len(memory.live) == kept * runs.call_count  # the search for uninitialized reads runs it again
    return results, memory


def assert_same(actual, expected, tolerance=1e-6):
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    if expected.dtype.kind in "ib":
        np.testing.assert_array_equal(actual, expected)
    else:
        wide = np.result_type(expected.dtype, "f4")
        np.testing.assert_allclose(actual.astype(wide), expected.astype(wide), rtol=tolerance, atol=tolerance)


def check(body, inputs, *expected, dynamic=False, optimize=False, tolerance=1e-6, prelude="", **options):
    """Asserts the results of a `program`, and returns its `Memory`."""
    for each in (VECTORS, True) if optimize else (optimize,):
        results, memory = watch(program(body, inputs, expected, dynamic, prelude), *inputs, optimize=each, **options)
        for actual, wanted in zip(results, expected, strict=True):
            assert_same(actual, np.asarray(wanted), tolerance)
    return memory


def failure(body, inputs, *results, dynamic=False):
    """The line and the message of the one report that a `program` must end with."""
    text = program(body, inputs, results, dynamic)
    report, line = running.only_report(running.run(text, "main", *inputs), text)
    return line, report.message
