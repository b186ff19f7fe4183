"""stream.tensor: resources whose shapes and element types are still known."""

from halflow_parser.ops.clauses import AFFINITY, ATTRIBUTES, PARAMETER, PARAMETERS, rows, sized
from halflow_parser.ops.definitions import OpDefinition as Op
from halflow_parser.ops.definitions import declare, declare_alike, template


def _tensor(group: str, kind: str = "device-resource") -> str:
    return f"{group}: {kind}, {group}_encoding_dims*: index, {group}_size: index"


def _encoding(group: str) -> str:
    return f"type-attribute(${group}_encoding) (`{{` ${group}_encoding_dims `}}`)?"


def _held(group: str) -> str:
    """`tensor<?xf32>{%n} in !stream.resource<*>{%size}`."""
    return f"{_encoding(group)} `in` {sized(group)}"


_RESULT = "result_encoding_dims*: index, result_size: index"
_TIED = f"`->` {_encoding('target')} `in` (tied-to `as`)? {sized('target')} {ATTRIBUTES}"
_TRACED = (
    "one($resources) `:` one-encoding($resource_encodings, $resource_encoding_dims) "
    "`in` one-type($resources) `{` one($resource_sizes) `}`"
)

declare_alike(
    "stream.tensor",
    template(
        f"{_tensor('source')}, {_RESULT} -> result: device-resource",
        f"{AFFINITY} $source `:` {_held('source')} `->` {_held('result')} {ATTRIBUTES}",
    ),
    clone="A copy of a tensor.",
    encode="A copy of a tensor in another encoding.",
)
declare(
    Op(
        "stream.tensor.import",
        "A buffer or buffer view as a resource.",
        f"source, {_RESULT} -> result: resource",
        f"{AFFINITY} (flag($consume))? $source `:` type($source) `->` {_held('result')} {ATTRIBUTES}",
    ),
    Op(
        "stream.tensor.export",
        "A resource as a buffer or buffer view.",
        f"{_tensor('source', 'resource')} -> result",
        f"{AFFINITY} $source `:` {_held('source')} `->` type($result) {ATTRIBUTES}",
    ),
    Op(
        "stream.tensor.sizeof",
        "The bytes that a tensor takes.",
        "encoding_dims*: index -> result: index",
        f"{AFFINITY} type-attribute($encoding) (`{{` $encoding_dims `}}`)? attr-dict `:` type($result)",
    ),
    Op(
        "stream.tensor.empty",
        "A tensor whose contents are not defined.",
        f"{_RESULT} -> result: device-resource",
        f"{AFFINITY} `:` {_held('result')} {ATTRIBUTES}",
    ),
    Op(
        "stream.tensor.constant",
        "A constant tensor.",
        "result_encoding_dims*: index -> result: device-resource",
        f"{AFFINITY} `:` {_encoding('result')} `in` type($result) `=` $value {ATTRIBUTES}",
    ),
    Op(
        "stream.tensor.splat",
        "A tensor with one value everywhere.",
        f"value: scalar, {_RESULT} -> result: device-resource",
        f"{AFFINITY} $value `:` type($value) `->` {_held('result')} {ATTRIBUTES}",
    ),
    Op(
        "stream.tensor.slice",
        "A copy of a contiguous part of a tensor.",
        f"{_tensor('source')}, start_indices*: index, lengths*: index, {_RESULT} -> result: device-resource",
        f"{AFFINITY} $source `[` $start_indices `for` $lengths `]` `:` {_held('source')} `->` {_held('result')} "
        f"{ATTRIBUTES}",
    ),
    Op(
        "stream.tensor.fill",
        "The target with one value in a contiguous part.",
        f"{_tensor('target')}, start_indices*: index, lengths*: index, value: scalar -> result: same(target)",
        f"{AFFINITY} $value `,` $target (`[` $start_indices `for` $lengths `]`)? `:` type($value) {_TIED}",
    ),
    Op(
        "stream.tensor.update",
        "The target with a contiguous part replaced.",
        f"{_tensor('target')}, start_indices*: index, {_tensor('update')} -> result: same(target)",
        f"{AFFINITY} $update `,` $target `[` $start_indices `]` `:` {_held('update')} {_TIED}",
    ),
    Op(
        "stream.tensor.load",
        "One element, read on the host.",
        f"{_tensor('source', 'staging')}, start_indices*: index -> result",
        f"$source (`[` $start_indices `]`)? `:` {_held('source')} `->` type($result) {ATTRIBUTES}",
    ),
    Op(
        "stream.tensor.store",
        "The target with one element replaced.",
        f"{_tensor('target', 'staging')}, start_indices*: index, value -> result: same(target)",
        f"$value `,` $target (`[` $start_indices `]`)? `:` type($value) {_TIED}",
    ),
    Op(
        "stream.tensor.trace",
        "Prints tensors under a key.",
        "resources*: staging, resource_sizes*: index, resource_encoding_dims*: index",
        f"bare($key) `=` `[` ({rows(_TRACED)})? `]` {ATTRIBUTES}",
    ),
    Op(
        "stream.tensor.parameter.load",
        "A tensor from a parameter archive.",
        f"{PARAMETERS}, {_RESULT} -> result: device-resource",
        f"{AFFINITY} {PARAMETER} `:` {_held('result')} {ATTRIBUTES}",
    ),
    Op(
        "stream.tensor.parameter.write",
        "Writes a tensor to a parameter archive, and passes it on.",
        f"{_tensor('source')}, {PARAMETERS} -> result: same(source)",
        f"{AFFINITY} $source `->` {PARAMETER} `:` {_held('source')} {ATTRIBUTES}",
    ),
)
