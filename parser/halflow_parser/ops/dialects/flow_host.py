"""The ops of flow that reach outside the program: external functions, parameters and collectives."""

from halflow_parser.ops.definitions import OpDefinition as Op
from halflow_parser.ops.definitions import declare, declare_alike, template
from halflow_parser.ops.dialects.flow import DISPATCH_DIMS, DISPATCH_SIGNATURE

_KEYWORD = "attr-dict-with-keyword"
_TARGET = "target: tensor, target_dims*: index, source: tensor, channel: !flow.channel"
_COLLECTIVE = "bare($element_type) `,` $target `,` $source `,` $channel"
_TYPES = "`:` `(` type($target) `,` type($source) `,` type($channel)"
_TIED = f"`)` `->` (tied-to `as`)? type($result, $target_dims) {_KEYWORD}"

declare(
    Op(
        "flow.call",
        "Calls an external function on tensors.",
        "arguments*, argument_dims*: index, result_dims*: index -> results*",
        f"symbol($callee) `(` $arguments `)` attr-dict `:` {DISPATCH_SIGNATURE}",
        constraints=DISPATCH_DIMS,
        refers_to="callee=flow.func",
    ),
    Op(
        "flow.func",
        "Declares an external function on tensors.",
        "",
        f"(visibility)? symbol-name function-signature {_KEYWORD}",
        regions="body",
    ),
    Op(
        "flow.parameter.load",
        "A tensor from a parameter archive.",
        "source_scope?: !util.buffer, source_key: !util.buffer, source_offset: i64, result_dims*: index "
        "-> result: tensor",
        f"scoped-key($source_scope, $source_key) `[` $source_offset `]` `:` type($result, $result_dims) {_KEYWORD}",
        constraints="dynamic-dims(result, result_dims)",
    ),
    Op(
        "flow.parameter.write",
        "Writes a tensor to a parameter archive, and passes it on.",
        "source: tensor, source_dims*: index, target_scope?: !util.buffer, target_key: !util.buffer, "
        "target_offset: i64 -> result: same(source)",
        "$source `->` scoped-key($target_scope, $target_key) `[` $target_offset `]` "
        f"`:` type($source, $source_dims) {_KEYWORD}",
        constraints="dynamic-dims(source, source_dims)",
    ),
    Op(
        "flow.channel.default",
        "The channel of all participants.",
        "-> result: !flow.channel",
        f"(string($group))? `:` type($result) {_KEYWORD}",
    ),
    Op(
        "flow.channel.split",
        "A channel of the participants that give the same colour.",
        "channel: !flow.channel, color: index, key: index -> result: !flow.channel",
        f"$channel `,` $color `,` $key `:` type($channel) `->` type($result) {_KEYWORD}",
    ),
    Op(
        "flow.collective.send_recv",
        "Sends a tensor to one participant and receives from another.",
        f"{_TARGET}, send: index, recv: index -> result: same(target)",
        f"{_COLLECTIVE} `,` $send `,` $recv {_TYPES} `,` type($send) `,` type($recv) {_TIED}",
    ),
)
declare_alike(
    "flow.channel",
    template("channel: !flow.channel -> result: index", f"$channel `:` type($result) {_KEYWORD}"),
    rank="This participant's position in a channel.",
    count="The number of participants of a channel.",
)
declare_alike(
    "flow.collective",
    template(f"{_TARGET} -> result: same(target)", f"{_COLLECTIVE} {_TYPES} {_TIED}"),
    all_gather="Every participant's tensor, joined.",
    all_to_all="Gives each participant one part of every participant's tensor.",
)
declare_alike(
    "flow.collective",
    template(f"{_TARGET} -> result: same(target)", f"bare($reduction_op) `,` {_COLLECTIVE} {_TYPES} {_TIED}"),
    all_reduce="Combines the participants' tensors.",
    reduce_scatter="Combines the participants' tensors, and gives each one part.",
)
