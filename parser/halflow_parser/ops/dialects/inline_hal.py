"""What IREE's builds without a full HAL use: hal_inline and hal_loader."""

from halflow_parser.ops.clauses import clause
from halflow_parser.ops.definitions import OpDefinition as Op
from halflow_parser.ops.definitions import declare, declare_alike, template
from halflow_parser.ops.dialects.hal_commands import BINDINGS

_ON_BUFFER = "`<` typed($buffer) `>`"
_ON_VIEW = "`<` typed($buffer_view) `>`"
_RESULT = "`:` type($result) attr-dict-with-keyword"
_DESCRIPTION = "`shape` `(` `[` $shape `]` `)` `type` `(` $element_type `)` `encoding` `(` $encoding_type `)`"
_SOURCE = "`source` `(` typed($source) `)` `[` $offset `,` $length `]`"
_CONSTANTS = f"({clause('constants', '`[` $constants `]`')})?"

declare(
    Op(
        "hal_loader.executable.query_support",
        "Whether the runtime can load executables of a format.",
        "-> result: i1",
        f"{clause('format', 'string($executable_format)')} {_RESULT}",
    ),
    Op(
        "hal_loader.executable.load",
        "Loads an executable from its bytes.",
        "data: !util.buffer, constants*: i32 -> result: !hal.executable",
        f"{clause('format', 'string($format)')} {clause('data')} {_CONSTANTS} {_RESULT}",
    ),
    Op(
        "hal_loader.executable.lookup",
        "An executable, as it is loaded.",
        "-> result: !hal.executable",
        f"{clause('executable', 'symbol($executable)')} {_RESULT}",
    ),
    Op(
        "hal_loader.executable.lookup.function",
        "The number by which a loaded executable knows an export.",
        "executable: !hal.executable -> result: i64",
        f"{clause('target', 'typed($executable)')} {clause('function', 'symbol($entry_point)')} {_RESULT}",
    ),
    Op(
        "hal_loader.executable.export.ordinal",
        "The position of an export in its variant.",
        "-> result: index",
        f"{clause('target', 'symbol($entry_point)')} {_RESULT}",
    ),
    Op(
        "hal_loader.executable.dispatch",
        "Runs an export at once, on the calling thread.",
        "executable: !hal.executable, entry_point, x: index, y: index, z: index, constants*: i32, "
        "resources*: !util.buffer, resource_offsets*: index, resource_lengths*: index",
        f"{clause('executable', 'typed($executable)')} `[` $entry_point `]` "
        f"{clause('workgroups', '`[` $x `,` $y `,` $z `]`')} {_CONSTANTS} {BINDINGS} attr-dict-with-keyword",
    ),
    Op(
        "hal_inline.device.query",
        "Asks the runtime about a category and key. The first result says whether it knew the answer.",
        "-> ok: i1, value",
        "`key` `(` bare($category) `::` bare($key) `)` `:` type($ok) `,` type($value) (`=` $default_value)? "
        "attr-dict-with-keyword",
    ),
    Op(
        "hal_inline.buffer_view.trace",
        "Prints buffer views under a key.",
        "operands*: !hal.buffer_view",
        "bare($key) `=` typed($operands) attr-dict-with-keyword",
    ),
    Op(
        "hal_inline.buffer.allocate.initialized",
        "A new buffer with a copy of a range of host bytes, and its own bytes.",
        "minimum_alignment: index, source: !util.buffer, offset: index, length: index "
        "-> result: !hal.buffer, storage: !util.buffer",
        f"{_SOURCE} `alignment` `(` $minimum_alignment `)` `:` type($result) `{{` repeated($length) `}}` "
        "`in` type($storage) attr-dict-with-keyword",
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
