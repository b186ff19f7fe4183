"""The matrix instructions of GPUs: which lane of a subgroup holds which element, and in which register."""

from __future__ import annotations

import functools
import math
import re
from collections.abc import Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from halflow_parser.ir.attributes import Attribute, DialectAttr, as_integer, as_string
from halflow_parser.ir.types import BF16, F16, F32, F64, I8, I32, DialectType, FloatType, Type, VectorType
from halflow_parser.ops.vocabulary import enum_cases

COOPERATING_LANES = 16
"""How many lanes hold a cooperative matrix, for the smallest subgroup that has them. The others repeat those."""

_MATRIX_BODY = re.compile(r"<\s*(\d{1,2})\s*x\s*(\d{1,2})\s*x\s*[su]?(\w+)")
_NAME = re.compile(r"([A-Z_34]+)_(B?[FI]\d+)_(\d+)x(\d+)x(\d+)(?:x(\d+)B|x\d)?_([A-Z0-9]+)(?:_([A-Z0-9]+))?")
_ENUMS = {"iree_gpu.mma_layout": "iree_gpu.MMAIntrinsic", "iree_gpu.virtual_mma_layout": "iree_gpu.VirtualMMAIntrinsic"}
_TYPES: dict[str, Type] = {"F16": F16, "BF16": BF16, "F32": F32, "F64": F64, "I8": I8, "I32": I32}


class Digit(Struct, frozen=True):
    """One digit of an element's coordinate: `number // stride % size`, of the lane's number or the register's."""

    size: int
    stride: int
    is_of_lane: bool


class Layout(Struct, frozen=True):
    """Where one operand lies. Each axis lists its digits from the most significant."""

    axes: tuple[tuple[Digit, ...], ...]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(math.prod(digit.size for digit in axis) for axis in self.axes)

    @property
    def registers(self) -> int:
        """How many elements each lane holds."""
        return math.prod(digit.size for digit in self._digits if not digit.is_of_lane)

    @property
    def lanes(self) -> int:
        """How many lanes hold all of it. Any later ones repeat them."""
        return max((digit.size * digit.stride for digit in self._digits if digit.is_of_lane), default=1)

    @property
    def _digits(self) -> Iterator[Digit]:
        return (digit for axis in self.axes for digit in axis)

    def element_at(self, lane: int, register: int) -> tuple[int, ...]:
        def push(high: int, digit: Digit) -> int:
            return high * digit.size + (lane if digit.is_of_lane else register) // digit.stride % digit.size

        return tuple(functools.reduce(push, axis, 0) for axis in self.axes)

    def holders(self) -> dict[tuple[int, ...], tuple[int, int]]:
        """The lane and register of each element, in row-major order."""
        places = ((lane, register) for lane in range(self.lanes) for register in range(self.registers))
        return dict(sorted((self.element_at(*place), place) for place in places))

    def transposed(self) -> Layout:
        return Layout((*self.axes[:-2], self.axes[-1], self.axes[-2]))


class MatrixInstruction(Struct, frozen=True):
    """It adds A (m by k) times B (k by n) to C (m by n). With several blocks, each has a leading axis for them."""

    name: str
    lanes: int
    types: tuple[Type, ...]  # of the elements of A, B and C
    layouts: tuple[Layout, ...]

    @property
    def m(self) -> int:
        return self.layouts[0].shape[-2]

    @property
    def n(self) -> int:
        return self.layouts[1].shape[-1]

    @property
    def k(self) -> int:
        return self.layouts[0].shape[-1]

    def undistributed(self) -> MatrixInstruction:
        """The same product, with one lane that holds each operand whole."""
        whole = tuple(layout(*([size] for size in each.shape)) for each in self.layouts)
        return replace(self, lanes=1, layouts=whole)


def layout(*axes: Sequence[int | tuple[int, int]]) -> Layout:
    """`(size, stride)` is a digit of the lane. A plain size is one of the register, which counts in row-major order."""
    stride = math.prod(digit for axis in axes for digit in axis if isinstance(digit, int))

    def digit_of(written: int | tuple[int, int]) -> Digit:
        nonlocal stride
        if isinstance(written, tuple):
            return Digit(*written, is_of_lane=True)
        stride //= written
        return Digit(written, stride, is_of_lane=False)

    return Layout(tuple(tuple(map(digit_of, axis)) for axis in axes))


def _mfma(m: int, k: int, blocks: int, types: tuple[Type, ...]) -> tuple[Layout, ...]:
    """AMD's CDNA. A lane has one row of A and one column of B and C. The lanes past those divide the rest."""
    across, groups = (m, 1), 64 // m
    if blocks == 1:
        a = layout([across], [(groups, m), k // groups])
        rows: list[int | tuple[int, int]] = [4, (4, 16)] if types[2] == F64 else [m // groups // 4, (groups, m), 4]
        return a, a.transposed(), layout(rows, [across])
    if types[2] == F64:
        a = layout([(4, 4)], [across], [(4, 16)])
        return a, a.transposed(), a.transposed()
    a = layout([(blocks, m)], [across], [k])
    if m == 4:
        return a, a.transposed(), layout([(blocks, m)], [4], [across])
    return a, a.transposed(), layout([blocks], [m // groups // 4, (groups, m), 4], [across])


def _virtual_mfma(m: int, k: int, blocks: int, types: tuple[Type, ...]) -> tuple[Layout, ...]:
    """IREE's own: an MFMA whose operands come in runs of 8 bytes or 16."""
    run, groups = 8 if types[0] == F16 else 4, 64 // m
    a = layout([(m, 1)], [k // groups // run, (groups, m), run])
    return a, a.transposed(), _mfma(m, k, blocks, types)[2]


def _dense_on_sparse_mfma(m: int, k: int, blocks: int, types: tuple[Type, ...]) -> tuple[Layout, ...]:
    """IREE's own, for 8 rows: two lanes share each row of A, and a sparse MFMA multiplies it."""
    a = layout([(8, 2)], [(4, 16), (2, 1), k // 8])
    return a, layout([(4, 16), k // 4], [(16, 1)]), layout([(4, 16), 2], [(16, 1)])


def _wmma_rdna3(m: int, k: int, blocks: int, types: tuple[Type, ...]) -> tuple[Layout, ...]:
    a = layout([(16, 1)], [k])
    return a, a.transposed(), layout([8, (2, 16)], [(16, 1)])


def _wmma(m: int, k: int, blocks: int, types: tuple[Type, ...]) -> tuple[Layout, ...]:
    """AMD's RDNA4 and later."""
    a = layout([(16, 1)], [(2, 16), k // 2])
    return a, a.transposed(), layout([(2, 16), 8], [(16, 1)])


def _mma_sync(m: int, k: int, blocks: int, types: tuple[Type, ...]) -> tuple[Layout, ...]:
    """NVIDIA's. Four neighbouring lanes share a row."""
    row, quad = (8, 4), (4, 1)
    return layout([2, row], [2, quad, k // 8]), layout([2, quad, k // 8], [row]), layout([2, row], [quad, 2])


_FAMILIES = {
    "MFMA": (64, _mfma),
    "VMFMA": (64, _virtual_mfma),
    "VDMFMA": (64, _dense_on_sparse_mfma),
    "WMMAR3": (32, _wmma_rdna3),
    "WMMAR4": (32, _wmma),
    "WMMA": (32, _wmma),
    "NV_MMA_SYNC": (32, _mma_sync),
}


@functools.cache
def instruction_named(name: str) -> MatrixInstruction | None:
    """By IREE's name, such as MFMA_F32_16x16x16_F16. None unless IREE has it, and its layout is public."""
    match = _NAME.fullmatch(name)
    if not match or match[1] not in _FAMILIES or not any(name in enum_cases(enum) for enum in _ENUMS.values()):
        return None
    family, c, m, _, k, blocks, a, b = match.groups()
    lanes, lay_out = _FAMILIES[family]
    types = tuple(_TYPES.get(each) or FloatType(f"f{each[1:]}", 8) for each in (a, b or a, c))
    return MatrixInstruction(name, lanes, types, lay_out(int(m), int(k), int(blocks or 1), types))


def instruction_of(attribute: Attribute | None) -> MatrixInstruction | None:
    """Of an `#iree_gpu.mma_layout` or an `#iree_gpu.virtual_mma_layout`."""
    if not isinstance(attribute, DialectAttr) or attribute.name not in _ENUMS or not attribute.positional:
        return None
    found = instruction_named(as_string(attribute.positional[0]) or "")
    if found is None or not as_integer(attribute.get("col_major")):
        return found
    return replace(found, layouts=(*found.layouts[:2], found.layouts[2].transposed()))


def instruction_for(family: str, shape: str, types: tuple[Type, ...]) -> MatrixInstruction | None:
    """What an op of the hardware's dialects runs. `shape` is as in the name: "16x16x16" or "4x4x4x16B"."""
    a, b, c = (str(type_).upper() for type_ in types)
    return instruction_named("_".join((family, c, shape, *dict.fromkeys((a, b)))))


def in_ptx_order(instruction: MatrixInstruction) -> MatrixInstruction:
    """`mma.sync` itself takes A's two halves of k one after the other, where `inner_tiled` takes its halves of m."""
    a, *others = instruction.layouts
    (half_of_m, *rows), (half_of_k, *columns) = a.axes
    return replace(instruction, layouts=(Layout(((half_of_k, *rows), (half_of_m, *columns))), *others))


def with_sparse_a(k: int, types: tuple[Type, ...]) -> MatrixInstruction:
    """A 16x16 sparse MFMA, once each lane has put the zeros into its part of A."""
    return MatrixInstruction(f"SMFMAC_16x16x{k}", 64, types, _mfma(16, k, 1, types))


def cooperative_matrix(type_: Type) -> VectorType | None:
    """The shape and element of a `!gpu.mma_matrix` that `COOPERATING_LANES` can share evenly."""
    if not isinstance(type_, DialectType) or type_.name != "!gpu.mma_matrix":
        return None
    match = _MATRIX_BODY.match(type_.body)
    if match is None or (element := _TYPES.get(match[3].upper())) is None:
        return None
    matrix = VectorType((int(match[1]), int(match[2])), element)
    return matrix if all(size and size.bit_count() == 1 and size >= 4 for size in matrix.shape) else None


def cooperative_layout(matrix: VectorType) -> Layout:
    """The hardware keeps its own secret, so any will do: each lane has a run of the elements in row-major order."""
    rows, columns = (size or 1 for size in matrix.shape)
    across = max(COOPERATING_LANES // rows, 1)
    down = COOPERATING_LANES // across
    return layout([(down, across), rows // down], [(across, 1), columns // across])
