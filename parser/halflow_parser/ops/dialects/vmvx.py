"""vmvx: kernels as bytecode."""

from halflow_parser.ops.definitions import OpDefinition as Op
from halflow_parser.ops.definitions import declare


def _strided(name: str, summary: str, buffers: str, head: str = "", tail: str = "") -> Op:
    groups = (f"{it}_buffer: !util.buffer, {it}_offset: index, {it}_strides*: index" for it in buffers.split())
    clauses = (
        f"`{it}` `(` ${it}_buffer `offset` ${it}_offset `strides` `[` ${it}_strides `]` `:` type(${it}_buffer) `)`"
        for it in buffers.split()
    )
    return Op(
        f"vmvx.{name}",
        summary,
        f"{', '.join(groups)}, sizes*: index",
        f"{head} {' '.join(clauses)} `sizes` `(` $sizes `)` {tail} attr-dict",
        constraints=" ".join(f"as-many({it}_strides, sizes)" for it in buffers.split()),
    )


_OPCODE = "`op` `(` string($opcode) `:` type-attribute($element_type) `)`"
declare(
    _strided("unary", "Applies a named function to each element.", "in out", _OPCODE),
    _strided("binary", "Applies a named function to each pair of elements.", "lhs rhs out", _OPCODE),
    _strided("copy", "Copies strided elements.", "in out", tail="`:` type-attribute($element_type)"),
    Op(
        "vmvx.fill2d",
        "Sets every element of a matrix to a scalar.",
        "scalar, out_buffer: !util.buffer, out_offset: index, out_row_stride: index, m: index, n: index",
        "`scalar` `(` typed($scalar) `)` `out` `(` $out_buffer `offset` $out_offset `row_stride` $out_row_stride "
        "`:` type($out_buffer) `)` `sizes` `(` $m `,` $n `)` attr-dict",
    ),
    Op(
        "vmvx.get_buffer_descriptor",
        "The buffer, offset, sizes and strides of a memref.",
        "source: memref -> base_buffer: !util.buffer, offset: index, sizes*: index, strides*: index",
        "$source `:` type($source) `->` result-types attr-dict",
        views="source",
    ),
    Op(
        "vmvx.get_raw_interface_binding_buffer",
        "The bytes of a binding.",
        "-> buffer: !util.buffer",
        "`layout` `(` stripped($layout, hal.pipeline.layout) `)` `binding` `(` index($binding) `)` attr-dict",
    ),
)
