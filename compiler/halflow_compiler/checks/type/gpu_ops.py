"""What the ops of gpu, amdgpu, iree_gpu and iree_vector_ext, and matrix instructions, ask of their operands."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator

from halflow_compiler.checks.type.constraints import RANK, SHAPE, Types, verifies
from halflow_compiler.checks.type.operands import RULE as OPERAND
from halflow_compiler.checks.type.shapes import spell, wrong_element, wrong_shape
from halflow_compiler.checks.wording import count
from halflow_compiler.diagnostics import Diagnostic
from halflow_compiler.model.matrix_layouts import cooperative_matrix, instruction_of
from halflow_parser.ir.affine import AffineMap
from halflow_parser.ir.attributes import (
    ArrayAttr,
    DialectAttr,
    OpaqueAttr,
    TypeAttr,
    as_integer,
    as_integers,
    as_items,
    as_string,
)
from halflow_parser.ir.tree import Op
from halflow_parser.ir.types import (
    INDEX,
    FloatType,
    IntegerType,
    MemRefType,
    ShapedType,
    VectorType,
    bit_width,
    element_of,
    surely_differ,
)

_TILES = ("subgroup_tile", "batch_tile", "outer_tile", "thread_tile", "element_tile")
_DIRECT_LOADS = (8, 16, 32, 96, 128)
_WAVE = 64
_ROLES = {"opA": "AOp", "opB": "BOp", "opC": "COp", "src": "COp"}
# The memref that must lie in one address space, and the name and the number of that.
_SPACES = {
    "amdgpu.fat_raw_buffer_cast": ("result", "fat_raw_buffer", 7),
    "amdgpu.gather_to_lds": ("dst", "workgroup", 3),
    "amdgpu.transpose_load": ("src", "workgroup", 3),
}


@verifies("gpu.subgroup_reduce", "iree_gpu.subgroup_scan")
def clusters(op: Op, _types: Types) -> Iterator[Diagnostic]:
    for name in ("cluster_size", "cluster_stride"):
        if (number := op.integer(name)) is not None and (number < 1 or number.bit_count() != 1):
            yield SHAPE.at(op.attribute_location(name), f"this must be a power of two, not {number}")
    if op.groups.get("identity") == [] and "inclusive" not in op.attributes:
        yield OPERAND.at(op.location, "a scan that is not `inclusive` needs an `identity` for its first lane")


@verifies("iree_vector_ext.to_layout")
def nested_layout(op: Op, types: Types) -> Iterator[Diagnostic]:
    layout, value = op.attributes.get("layout"), types["input"]
    if isinstance(layout, DialectAttr) and layout.name == "iree_vector_ext.nested_layout":
        tiles = [as_integers(layout.get(name)) or [] for name in _TILES]
        # The layout of a tensor may be larger: it is padded.
        sizes = [math.prod(each) if isinstance(value, VectorType) else None for each in zip(*tiles, strict=False)]
        if all(tiles) and len(set(map(len, tiles))) == 1:
            yield from wrong_shape(op, value, sizes, "value in the layout")


@verifies("amdgpu.gather_to_lds")
def direct_load(op: Op, types: Types) -> Iterator[Diagnostic]:
    yield from wrong_element(op, types["src"], types["dst"])
    if isinstance(written := op.attributes.get("transferType"), TypeAttr):
        lanes = written.type.element_count if isinstance(written.type, ShapedType) else 1
        if (bits := (lanes or 0) * (bit_width(element_of(written.type)) or 0)) and bits not in _DIRECT_LOADS:
            message = f"a lane copies {', '.join(map(str, _DIRECT_LOADS[:-1]))} or 128 bits, not {bits}"
            yield SHAPE.at(op.attribute_location("transferType"), message)


@verifies("iree_gpu.async_dma", "iree_gpu.coalesced_gather_dma")
def copy_ranks(op: Op, types: Types) -> Iterator[Diagnostic]:
    source, target = types["source"], types.get("dest") or types["init"]
    if not isinstance(source, ShapedType) or not isinstance(target, ShapedType):
        return
    flags, order, piece = map(op.attributes.get, ("in_bounds", "permutation_map", "transfer_type"))
    if isinstance(flags, ArrayAttr) and len(flags.items) != target.rank:
        message = f"{target} needs {count(target.rank, 'flag')} in `in_bounds`, not {len(flags.items)}"
        yield RANK.at(op.attribute_location("in_bounds"), message)
    if not isinstance(piece, TypeAttr):
        return
    yield from wrong_shape(op, piece.type, [None] * target.rank, "piece")
    yield from wrong_element(op, source, piece.type)
    if isinstance(order, AffineMap) and (order.dims, len(order.results)) != (source.rank, target.rank):
        message = f"this must map the {count(source.rank, 'dimension')} of {source} to the {target.rank} of {target}"
        yield RANK.at(op.attribute_location("permutation_map"), message)
    if order is None and source.rank != target.rank:
        yield RANK.at(op.location, f"{source} and {target} differ in rank, so this needs a permutation_map")


@verifies("gpu.shuffle", "gpu.rotate", "gpu.subgroup_reduce")
def lane_value(op: Op, types: Types) -> Iterator[Diagnostic]:
    value = types["value"]
    if element_of(value) == INDEX or (isinstance(value, ShapedType) and value.rank != 1):
        yield OPERAND.at(op.location, f"{op.name} takes an integer, a float or one row of them, not {value}")


@verifies("gpu.subgroup_broadcast")
def broadcast_lane(op: Op, _types: Types) -> Iterator[Diagnostic]:
    if (op.string("broadcast_type") == "specific_lane") != bool(op.groups["lane"]) and not op.is_generic:
        yield OPERAND.at(op.location, "`specific_lane` takes a lane, and `first_active_lane` none")


@verifies("gpu.subgroup_mma_compute", "gpu.subgroup_mma_store_matrix")
def matrix_roles(op: Op, types: Types) -> Iterator[Diagnostic]:
    for group, role in _ROLES.items():
        if (written := re.search(r'"(\w+)"', getattr(types.get(group), "body", ""))) and written[1] != role:
            use = op.groups[group][0]
            yield OPERAND.at(use.location, f'{op.name} needs "{role}" here, but {use.name} is "{written[1]}"')


@verifies("gpu.subgroup_mma_constant_matrix")
def matrix_element(op: Op, types: Types) -> Iterator[Diagnostic]:
    if (matrix := cooperative_matrix(types["res"])) and isinstance(matrix.element, FloatType):
        yield from wrong_element(op, types["value"], matrix)


@verifies("amdgpu.mfma")
def mfma_registers(op: Op, types: Types) -> Iterator[Diagnostic]:
    m, n, k, blocks = (op.integer(name) for name in ("m", "n", "k", "blocks"))
    if not (m and n and k):
        return
    for group, elements in (("sourceA", m * k), ("sourceB", n * k), ("destC", m * n)):
        wanted, type_, use = elements * (blocks or 1) // _WAVE, types[group], op.groups[group][0]
        is_packed = isinstance(element_of(type_), IntegerType) and group != "destC"
        if isinstance(type_, VectorType) and type_.element_count != wanted and not is_packed:
            yield SHAPE.at(use.location, f"a lane holds {wanted} elements of this operand, but {use.name} is {type_}")


@verifies("amdgpu.wmma")
def wmma_registers(op: Op, types: Types) -> Iterator[Diagnostic]:
    if isinstance(first := types["sourceA"], VectorType):
        yield from wrong_shape(op, types["sourceB"], first.shape, "second factor")


@verifies("iree_codegen.inner_tiled")
def inner_tiles(op: Op, _types: Types) -> Iterator[Diagnostic]:
    kind, semantics = op.attributes.get("kind"), op.attributes.get("semantics")
    instruction, maps = instruction_of(kind), as_items(op.attributes.get("indexing_maps"))
    if not instruction or not isinstance(semantics, DialectAttr) or getattr(kind, "name", "") != "iree_gpu.mma_layout":
        return
    for use, map_, element, layout in zip(op.uses, maps, instruction.types, instruction.layouts, strict=False):
        if isinstance(use.type, ShapedType) and isinstance(map_, AffineMap):
            tile = VectorType(use.type.shape[len(map_.results) :], use.type.element)
            wanted = layout.registers if as_integer(semantics.get("distributed")) else math.prod(layout.shape)
            if tile.element_count not in (wanted, None) or surely_differ(tile.element, element):
                needs = f"{instruction.name} needs tiles of {wanted} {element} here"
                yield SHAPE.at(use.location, f"{needs}, but those of {use.name} are {spell(tile.shape)}x{tile.element}")


@verifies("amdgpu.fat_raw_buffer_cast", "amdgpu.transpose_load", "amdgpu.gather_to_lds")
def memory_space(op: Op, types: Types) -> Iterator[Diagnostic]:
    group, space, number = _SPACES[op.name]
    buffer = types[group]
    if not isinstance(buffer, MemRefType) or isinstance(buffer.space, OpaqueAttr):
        return
    if as_string(buffer.space) != space and as_integer(buffer.space) != number:
        yield OPERAND.at(op.location, f"{op.name} needs a memref in the address space `{space}`, not {buffer}")
