"""The elements of a value that the client asks for. It needs numpy, so the server imports it on first use."""

from __future__ import annotations

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from halflow_lsp.runs.answers import Listed
from halflow_lsp.runs.grids import Xyz, id_at
from halflow_lsp.runs.protocol import Slice, ValueAnswer, ValueArguments, Worst
from halflow_lsp.server.core import RequestError
from halflow_parser.files import write_atomically
from halflow_runner.protocol.tensors import TensorBytes
from halflow_runner.values.arrays import Array, Elements, from_tensor, npy_bytes
from halflow_runner.values.showing import spell_numbers

_MOST_ELEMENTS = 1 << 17


def read_value(value: Listed, arguments: ValueArguments) -> ValueAnswer:
    if (tensor := value.shown.tensor) is None:
        raise RequestError(
            f"{value.name} is too large to keep. `halflow run --output=@x.npy` saves a result of any size."
        )
    if arguments.save_to is None:
        return _read_elements(value, tensor, arguments)
    _save(tensor, Path(arguments.save_to))
    return ValueAnswer([], [])


def _save(tensor: TensorBytes, path: Path) -> None:
    if not path.is_absolute():
        raise RequestError(f"saveTo takes an absolute path, not {path}.")
    try:
        write_atomically(path, npy_bytes(from_tensor(tensor)))
    except (OSError, ValueError) as error:
        raise RequestError(f"Could not save {path}: {error}") from None


def _read_elements(value: Listed, tensor: TensorBytes, arguments: ValueArguments) -> ValueAnswer:
    actual, shown = from_tensor(tensor), value.shown
    ranges = _ranges(tensor.shape, arguments.slices)
    positions = _first_of_blocks(tensor.shape, ranges)
    if arguments.worst and positions.size > 0 and any(each.step > 1 for each in ranges):
        positions = _worst_of_blocks(_badness(value, actual, arguments.worst), ranges)
    got = actual.data.take(positions)
    wanted = _data(value.expected).take(positions) if value.expected else None
    statistics = shown.statistics
    return ValueAnswer(
        elements=spell_numbers(got, actual.element),
        positions=positions.tolist(),
        expected=None if wanted is None else spell_numbers(wanted, actual.element),
        differs=_data(value.differs).take(positions).tolist() if value.differs else None,
        differences=None if wanted is None else spell_numbers(_gaps(got, wanted, actual.is_float), actual.element),
        writers=_ids(shown.writers, shown.grid, positions),
        threads=_ids(shown.threads, shown.thread_counts, positions),
        not_finite=statistics.nan_count + statistics.infinity_count if statistics else 0,
        unwritten=int((_data(shown.writers) < 0).sum()) if shown.writers else 0,
    )


def _ids(numbers: TensorBytes | None, grid: Xyz | None, positions: Elements) -> list[Xyz | None] | None:
    if numbers is None or grid is None:
        return None
    return [None if number < 0 else id_at(number, grid) for number in _data(numbers).take(positions).tolist()]


def _data(tensor: TensorBytes) -> Elements:
    return from_tensor(tensor).data


def _ranges(shape: tuple[int, ...], slices: Sequence[Slice] | None) -> list[range]:
    if slices is not None and len(slices) != len(shape):
        raise RequestError(f"The value has {len(shape)} dimensions, but there are {len(slices)} slices.")
    ranges = [range(*slice(*slices[at]).indices(size)) if slices else range(size) for at, size in enumerate(shape)]
    if math.prod(map(len, ranges)) > _MOST_ELEMENTS:
        raise RequestError(f"At most {_MOST_ELEMENTS:,} elements can be read at once: give narrower slices.")
    return ranges


def _first_of_blocks(shape: tuple[int, ...], ranges: list[range]) -> Elements:
    """Row-major positions in the whole value."""
    positions = np.zeros(1, np.int64)
    for size, indices in zip(shape, ranges, strict=True):
        positions = np.add.outer(positions * size, np.array(indices, np.int64)).ravel()
    return positions


def _worst_of_blocks(badness: Elements, ranges: list[range]) -> Elements:
    """A block reaches from one chosen index to the next. Of equally bad elements, the first counts."""
    steps = [min(each.step, each.stop - each.start) for each in ranges]
    part = badness[tuple(slice(each.start, each.stop) for each in ranges)]
    padding = [(0, -size % step) for size, step in zip(part.shape, steps, strict=True)]
    sides = [side for each, step in zip(ranges, steps, strict=True) for side in (len(each), step)]
    blocks = np.pad(part, padding, constant_values=-1).reshape(sides)
    blocks = blocks.transpose(*range(0, len(sides), 2), *range(1, len(sides), 2)).reshape(-1, math.prod(steps))
    inside = np.ravel_multi_index(np.unravel_index(blocks.argmax(axis=1), steps), badness.shape)
    return np.asarray(_first_of_blocks(badness.shape, ranges) + inside)


def _badness(value: Listed, actual: Array, worst: Worst) -> Elements:
    """Never negative. What the value cannot be judged by, it is judged by its magnitudes."""
    if worst == "writer" and value.shown.writers:
        return np.asarray(_data(value.shown.writers) < 0, np.int8)
    with np.errstate(all="ignore"):
        if worst == "difference" and value.expected and value.differs:
            gaps = _magnitudes(_exact(actual.data) - _exact(_data(value.expected)))
            return np.where(_data(value.differs), 1 + gaps, 0)
        return _magnitudes(_exact(actual.data))


def _magnitudes(numbers: Elements) -> Elements:
    return np.nan_to_num(np.abs(numbers), copy=False, nan=np.inf, posinf=np.inf)


def _exact(numbers: Elements) -> Elements:
    return numbers.astype(np.complex128 if numbers.dtype.kind == "c" else np.float64)


def _gaps(got: Elements, wanted: Elements, is_float: bool) -> Elements:
    """From the numbers, not from their rounded text. Integers neither wrap nor round."""
    if not is_float:
        return np.asarray(got.astype(object) - wanted.astype(object))
    got, wanted = _exact(got), _exact(wanted)
    with np.errstate(all="ignore"):
        return np.where((got == wanted) | (np.isnan(got) & np.isnan(wanted)), 0, got - wanted)
