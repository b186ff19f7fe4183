"""The encodings of tensors, and the ops that set and remove them."""

from __future__ import annotations

from collections.abc import Iterator

from halflow_compiler.checks.registry import Context, check
from halflow_compiler.checks.type.constraints import DYNAMIC_DIMS, RANK, SHAPE, Types, verifies
from halflow_compiler.checks.type.iree_ops import one_size_each
from halflow_compiler.checks.type.shapes import wrong_shape
from halflow_compiler.checks.wording import count
from halflow_compiler.diagnostics import Diagnostic
from halflow_compiler.model.spelling import find_spelled
from halflow_parser.ir.affine import AffineMap
from halflow_parser.ir.attributes import ArrayAttr, DialectAttr, Keyword, as_integer, as_items
from halflow_parser.ir.tree import ALIAS, Op
from halflow_parser.ir.types import TensorType

_ENCODING = "iree_encoding.encoding"


@check(ALIAS)
def encoding_fields(alias: Op, _context: Context) -> Iterator[Diagnostic]:
    encoding = alias.attributes.get("value")
    if not isinstance(encoding, DialectAttr) or encoding.name != _ENCODING or alias.notes:
        return
    maps, sizes, index = (
        encoding.get("user_indexing_maps"),
        encoding.get("iteration_sizes"),
        encoding.get("operand_index"),
    )
    if not isinstance(maps, ArrayAttr) or (position := as_integer(index)) is None:
        return
    if not 0 <= position < len(maps.items):
        message = f"the encoding has {count(len(maps.items), 'indexing map')}, so there is no operand {position}"
        yield RANK.at(find_spelled(alias.extent, "operand_index") or alias.location, message)
    elif isinstance(own := maps.items[position], AffineMap) and 0 < len(as_items(sizes)) != own.dims:
        message = f"the operand's map has {count(own.dims, 'dimension')}, but this gives {len(as_items(sizes))}"
        yield RANK.at(find_spelled(alias.extent, "iteration_sizes") or alias.location, message)


@verifies("iree_encoding.set_encoding", "iree_encoding.unset_encoding")
def encodes(op: Op, types: Types) -> Iterator[Diagnostic]:
    plain, encoded = (types[name] for name in (("result", "source") if "unset" in op.name else ("source", "result")))
    if isinstance(plain, TensorType) and isinstance(encoded, TensorType):
        if plain.encoding is not None or encoded.encoding is None:
            yield SHAPE.at(op.location, f"{encoded} must have an encoding here, and {plain} none")
        yield from wrong_shape(op, types["result"], (encoded if plain is types["result"] else plain).shape)
        if isinstance(encoding := encoded.encoding, DialectAttr) and encoding.name == _ENCODING:
            wanted = as_items(encoding.get("iteration_sizes")).count(Keyword("?"))
            given = len(op.groups["encoding_dims"])
            if wanted != given:
                message = f"the encoding has {count(wanted, 'dynamic size')}, but `encoding_dims` gives {given}"
                yield DYNAMIC_DIMS.at(op.location, message)
        if plain is types["result"]:
            yield from one_size_each(op, plain, len(op.groups["result_dims"]))
