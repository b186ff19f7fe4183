"""util: host memory, strings, lists and references."""

from halflow_parser.ops.clauses import ATTRIBUTES, indexes, resource, rows, sized
from halflow_parser.ops.definitions import OpDefinition as Op
from halflow_parser.ops.definitions import declare, declare_alike, template

_SOURCE = f"{resource('source', '!util.buffer')}, source_offset: index"
_TARGET = f"{resource('target', '!util.buffer')}, {indexes('target_offset length')}"
_READ = f"$source `[` $source_offset `for` $length `]` `:` {sized('source')} `->` type($result) {ATTRIBUTES}"
_WRITE = f"$value `,` $target `[` $target_offset `for` $length `]` `:` type($value) `->` {sized('target')} {ATTRIBUTES}"
_PAIR = f"$source `[` $source_offset `]` `,` $target `[` $target_offset `]` `,` $length `:` {sized('source')}"
_PART = f"{_SOURCE}, result_size: index -> result: !util.buffer"
_EXTENT = "`[` one($offsets) `for` one($lengths) `]`"

declare_alike(
    "util.cmp",
    template("lhs, rhs: same(lhs) -> result: i1", "$lhs `,` $rhs attr-dict `:` type($lhs)"),
    eq="Whether two references are the same.",
    ne="Whether two references differ.",
)
declare(
    Op(
        "util.cast",
        "A reference as another type.",
        "source -> result",
        "$source attr-dict `:` type($source) `to` type($result)",
    ),
    Op(
        "util.numeric.optional_narrow",
        "Passes a value on, and says that a narrower type would hold it.",
        "source -> result: same(source)",
        "$source `:` type($source) `as` type-attribute($semantic_type) attr-dict",
        property_style="<>",
    ),
    Op(
        "util.range.extents",
        "The first and last position that any of several ranges covers.",
        "offsets*: same(min), lengths*: same(min) -> min, max: same(min)",
        f"{rows(_EXTENT)} attr-dict `:` type($min)",
    ),
    Op(
        "util.hoistable_conversion",
        "A conversion that may be moved out of a loop together with its inverse.",
        "inputs* -> results*",
        "string($tag) `inverts` `(` string($inverseTag) `)` bindings($inputs) "
        f"`:` functional-type($inputs, $results) {ATTRIBUTES} bound-region($body, $inputs)",
        regions="body",
        ends_with="util.return",
        yields="same(results)",
    ),
    Op(
        "util.unreachable",
        "Stops the program: this block should never be reached.",
        "",
        "(string($message))? attr-dict",
        is_terminator=True,
    ),
    Op(
        "util.scf.unreachable",
        "Stops the program: this region should never be reached.",
        "",
        "(string($message))? attr-dict",
    ),
    Op(
        "util.buffer.constant",
        "Constant host memory.",
        "-> result: !util.buffer",
        "(string($name))? attr-dict `:` type($result) `=` $value",
        attributes="alignment mime_type",
        property_style="<>",
    ),
    Op(
        "util.buffer.alloc",
        "New host memory.",
        "result_size: index -> result: !util.buffer",
        f"`uninitialized` attr-dict `:` {sized('result')}",
        attributes="alignment",
        property_style="<>",
    ),
    Op(
        "util.buffer.dealloc",
        "Says that host memory is no longer needed.",
        resource("source", "!util.buffer"),
        f"$source `:` {sized('source')} {ATTRIBUTES}",
    ),
    Op(
        "util.buffer.slice",
        "A copy of a range of host memory.",
        _PART,
        f"$source `[` $source_offset `]` attr-dict `:` {sized('source')} `->` {sized('result')}",
        attributes="alignment",
        property_style="<>",
        reads="source",
    ),
    Op(
        "util.buffer.subspan",
        "A range of host memory, without a copy.",
        _PART,
        f"$source `[` $source_offset `]` `:` {sized('source')} `->` {sized('result')} {ATTRIBUTES}",
        views="source",
    ),
    Op(
        "util.buffer.size",
        "The size of host memory in bytes.",
        "source: !util.buffer -> result: index",
        f"$source `:` type($source) {ATTRIBUTES}",
    ),
    Op(
        "util.buffer.storage",
        "Host memory as a memref and an offset in it.",
        f"{resource('source', '!util.buffer')} -> result: memref, offset: index",
        f"$source `:` {sized('source')} `->` `(` type($result) `,` type($offset) `)` {ATTRIBUTES}",
    ),
    Op(
        "util.buffer.copy",
        "Copies bytes of host memory.",
        f"{_SOURCE}, {_TARGET}",
        f"{_PAIR} `->` {sized('target')} {ATTRIBUTES}",
        reads="source",
        writes="target",
    ),
    Op(
        "util.buffer.compare",
        "Whether two ranges hold the same bytes.",
        f"{_SOURCE}, {_TARGET} -> result: i1",
        f"{_PAIR} `,` {sized('target')} {ATTRIBUTES}",
        reads="source target",
    ),
    Op("util.buffer.fill", "Repeats a value over a range.", f"value: scalar, {_TARGET}", _WRITE, writes="target"),
    Op("util.buffer.store", "Writes a value, at a byte offset.", f"value: scalar, {_TARGET}", _WRITE, writes="target"),
    Op(
        "util.buffer.load",
        "Reads a value, at a byte offset.",
        f"{_SOURCE}, length: index -> result: scalar",
        _READ,
        reads="source",
    ),
    Op("util.buffer.hash", "A hash of a range.", f"{_SOURCE}, length: index -> result: i64", _READ, reads="source"),
    Op(
        "util.string.format",
        "A string, with an argument in place of each `{}`.",
        "args* -> result: !util.buffer",
        "string($format) `(` $args `)` attr-dict `:` functional-type($args, $result)",
    ),
    Op(
        "util.string.itoa",
        "An integer in decimal digits.",
        "value: int-like -> result: !util.buffer",
        "$value attr-dict `:` type($value) `->` type($result)",
    ),
    Op(
        "util.list.create",
        "An empty list.",
        "initial_capacity?: index -> result",
        "($initial_capacity)? attr-dict `:` type($result)",
    ),
    Op(
        "util.list.construct",
        "A list of the given values.",
        "values* -> result",
        f"`[` ({rows('one($values) `:` one-type($values)')})? `]` attr-dict `:` type($result)",
    ),
    Op("util.list.size", "The length of a list.", "list -> result: index", "$list attr-dict `:` type($list)"),
    Op(
        "util.list.resize",
        "Changes the length of a list.",
        "list, new_size: index",
        "$list `,` $new_size attr-dict `:` type($list)",
    ),
    Op(
        "util.list.get",
        "An element of a list.",
        "list, index: index -> result",
        "$list `[` $index `]` attr-dict `:` list-types($result)",
    ),
    Op(
        "util.list.set",
        "Replaces an element of a list.",
        "list, index: index, value",
        "$list `[` $index `]` `,` $value attr-dict `:` list-types($value)",
    ),
)
