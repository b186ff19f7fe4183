"""What IREE's builds without a full HAL use: vmvx and hal_inline."""

from halflow_parser.ops.definitions import OpDefinition as Op
from halflow_parser.ops.definitions import declare, declare_alike, template

_ON_BUFFER = "`<` typed($buffer) `>`"
_ON_VIEW = "`<` typed($buffer_view) `>`"
_RESULT = "`:` type($result) attr-dict-with-keyword"
_DESCRIPTION = "`shape` `(` `[` $shape `]` `)` `type` `(` $element_type `)` `encoding` `(` $encoding_type `)`"
_SOURCE = "`source` `(` typed($source) `)` `[` $offset `,` $length `]`"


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
        "hal_inline.buffer.allocate",
        "A new buffer, and its bytes.",
        "minimum_alignment: index, allocation_size: index -> result: !hal.buffer, storage: !util.buffer",
        "`alignment` `(` $minimum_alignment `)` `:` type($result, $allocation_size) `in` type($storage) "
        "attr-dict-with-keyword",
    ),
    Op(
        "hal_inline.buffer.wrap",
        "A range of host bytes as a buffer.",
        "source: !util.buffer, offset: index, length: index -> result: !hal.buffer",
        f"{_SOURCE} {_RESULT}",
    ),
    Op(
        "hal_inline.buffer.subspan",
        "A range of a buffer.",
        "buffer: !hal.buffer, source_offset: index, length: index -> result: !hal.buffer",
        f"{_ON_BUFFER} `[` $source_offset `,` $length `]` {_RESULT}",
    ),
    Op(
        "hal_inline.buffer.length",
        "The size of a buffer in bytes.",
        "buffer: !hal.buffer -> result: index",
        f"{_ON_BUFFER} {_RESULT}",
    ),
    Op(
        "hal_inline.buffer.storage",
        "The host bytes of a buffer.",
        "buffer: !hal.buffer -> result: !util.buffer",
        f"{_ON_BUFFER} {_RESULT}",
    ),
    Op(
        "hal_inline.buffer_view.create",
        "A range of a buffer, with a shape and an element type.",
        "source_buffer: !hal.buffer, source_offset: index, source_length: index, element_type: i32, "
        "encoding_type: i32, shape*: index -> result: !hal.buffer_view",
        f"`buffer` `(` typed($source_buffer) `)` `[` $source_offset `,` $source_length `]` {_DESCRIPTION} {_RESULT}",
    ),
    Op(
        "hal_inline.buffer_view.assert",
        "Stops the program unless a buffer view has the given shape, element type and encoding.",
        "buffer_view: !hal.buffer_view, element_type: i32, encoding_type: i32, shape*: index",
        f"{_ON_VIEW} `message` `(` string($message) `)` {_DESCRIPTION} attr-dict-with-keyword",
    ),
    Op(
        "hal_inline.buffer_view.dim",
        "The size of one dimension of a buffer view.",
        "buffer_view: !hal.buffer_view -> result: index",
        f"{_ON_VIEW} `[` index($index) `]` {_RESULT}",
    ),
)
declare_alike(
    "hal_inline.buffer_view",
    template("buffer_view: !hal.buffer_view -> result", f"{_ON_VIEW} {_RESULT}"),
    buffer="The buffer of a buffer view.",
    element_type="The number of a buffer view's element type.",
    encoding_type="The number of a buffer view's encoding.",
    rank="The number of dimensions of a buffer view.",
)
