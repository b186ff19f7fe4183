"""hal: executables, their interface, and the ops around a function's arguments."""

from halflow_parser.ops.clauses import AFFINITY
from halflow_parser.ops.definitions import OpDefinition as Op
from halflow_parser.ops.definitions import declare
from halflow_parser.ops.dialects.flow import (
    COUNT_REGION,
    DISPATCH_DIMS,
    DISPATCH_SIGNATURE,
    DISPATCH_TYPES,
    WORKLOAD,
    declare_workgroup_queries,
)
from halflow_parser.ops.dialects.func import RETURN

_LAYOUT = "`layout` `(` stripped($layout, hal.pipeline.layout) `)`"
_TARGET = "stripped($target, hal.executable.target)"
_WAIT = "(`wait` `(` $wait_fence `)` `=>`)?"
_WORKGROUP_ATTRIBUTES = "workgroup_size subgroup_size workgroup_local_memory"

declare_workgroup_queries("hal.interface.workgroup")
declare(
    Op(
        "hal.executable",
        "Device code, with one variant for each target.",
        "",
        "(visibility)? (flag($lazy))? symbol-name attr-dict-with-keyword $body",
        regions="body",
        is_symbol_table=True,
        is_isolated=True,
    ),
    Op(
        "hal.executable.source",
        "Device code with a hand-written layout, which is compiled for every target of the program.",
        "",
        "(visibility)? symbol-name attr-dict-with-keyword $body",
        regions="body",
        attributes="objects",
        is_symbol_table=True,
        is_isolated=True,
        property_style="<>",
    ),
    Op(
        "hal.executable.variant",
        "An executable's code for one target. The first variant that the device supports is loaded.",
        "",
        f"(visibility)? symbol-name (`target` `(` {_TARGET} `)` | old(variant-clauses, `,`) `target` `=` {_TARGET} "
        "(`,` `objects` `=` $objects)?) attr-dict-with-keyword $body",
        regions="body",
        attributes="objects sources",
        is_symbol_table=True,
        is_isolated=True,
        parents="hal.executable",
    ),
    Op(
        "hal.executable.export",
        "An entry point, with its layout. Its `count` region turns the workload into a grid of workgroups.",
        "",
        f"(visibility)? symbol-name (`ordinal` `(` index($ordinal) `)`)? {_LAYOUT} "
        "(`condition` arguments signature-results($condition) $condition)? "
        f"(`fallback` `(` symbol($condition_fallback) `)`)? (`count` {COUNT_REGION})? "
        "attr-dict-with-keyword (old-count-region)?",
        regions="workgroup_count condition",
        ends_with="hal.return",
        attributes=f"{_WORKGROUP_ATTRIBUTES} source_locs",
        is_isolated=True,
        property_style="<>",
        refers_to="condition_fallback=hal.executable.export",
    ),
    Op(
        "hal.executable.condition",
        "Decides at load time whether its variant may be used.",
        "",
        "function-signature attr-dict-with-keyword $body",
        regions="body",
        ends_with="hal.return",
        yields="returns",
        is_isolated=True,
    ),
    Op(
        "hal.executable.constant.block",
        "Computes, at load time, constants that the variant's code reads by key.",
        "",
        "function-signature (`as` constant-keys)? attr-dict-with-keyword $body",
        regions="body",
        ends_with="hal.return",
        yields="returns",
        is_isolated=True,
        parents="hal.executable.source hal.executable.variant",
    ),
    Op(
        "hal.executable.constant.load",
        "A value of a `hal.executable.constant.block`.",
        "-> result: scalar",
        "bare($key) attr-dict `:` type($result)",
    ),
    Op(
        "hal.executable.binary",
        "A compiled variant.",
        "",
        "(visibility)? symbol-name attr-dict-with-keyword",
        attributes="format data mime_type",
        property_style="<>",
        parents="hal.executable",
    ),
    Op("hal.return", "Hands values to the enclosing op.", "operands*", RETURN, is_terminator=True),
    Op(
        "hal.interface.constant.load",
        "One 32-bit push constant. The dispatch's scalar operands feed them in order.",
        "-> result",
        f"({_LAYOUT} `ordinal` `(` index($ordinal) `)` | old(constant-load, `[`) index($ordinal) `]`) "
        "attr-dict `:` type($result)",
        attributes="alignment values",
    ),
    Op(
        "hal.interface.binding.subspan",
        "A typed view of one binding, from a byte offset. "
        "The dispatch's tensor operands, then its untied results, feed the bindings in order.",
        "byte_offset?: index, dynamic_dims*: index -> result",
        f"({_LAYOUT} (old(subspan, `set`) `(` index($set) `)`)? | old(subspan, `set`) `(` index($set) `)`) "
        "`binding` `(` index($binding) `)` (old(subspan, `type`) `(` bare($descriptor_type) `)`)? "
        "(`alignment` `(` index($alignment) `)`)? (`offset` `(` ($byte_offset)? `)`)? "
        "(`flags` `(` bare($descriptor_flags) `)`)? attr-dict `:` type($result, $dynamic_dims) attr-dict",
    ),
    Op(
        "hal.dispatch.extern",
        "Runs an export of ready-made objects, with its own layout and count region.",
        DISPATCH_TYPES,
        f"bare($export_name) {WORKLOAD} `(` $arguments `)` `:` {DISPATCH_SIGNATURE} `count` {COUNT_REGION} {_LAYOUT} "
        "(old(interface-bindings, `bindings`) `(` $bindings `)`)? `objects` `(` target-objects `)` "
        "attr-dict-with-keyword",
        regions="workgroup_count target_regions",
        ends_with="hal.return",
        attributes=_WORKGROUP_ATTRIBUTES,
        constraints=DISPATCH_DIMS,
        is_isolated=True,
        property_style="<>",
    ),
    Op(
        "hal.device.query",
        "Asks the device about a category and key. The first result says whether it knew the answer.",
        "device: !hal.device -> ok: i1, value",
        "`<` typed($device) `>` `key` `(` bare($category) `::` bare($key) `)` `:` type($ok) `,` type($value) "
        "(`=` $default_value)? attr-dict",
    ),
    Op("hal.devices.count", "The number of devices.", "-> result: index", "attr-dict `:` type($result)"),
    Op("hal.devices.get", "A device, by its index.", "index: index -> result", "$index attr-dict `:` type($result)"),
    Op(
        "hal.tensor.import",
        "A buffer or buffer view as a tensor.",
        "source: buffer-or-view, target_dims*: index, wait_fence?: !hal.fence, byte_offset?: index -> target: tensor",
        f"{AFFINITY} {_WAIT} (flag($consume))? $source (`offset` `(` $byte_offset `)`)? (string($name))? "
        "`:` type($source) `->` import-type attr-dict",
    ),
    Op(
        "hal.tensor.export",
        "A tensor as a buffer or buffer view.",
        "source: tensor, source_dims*: index -> target: buffer-or-view",
        f"{AFFINITY} $source (string($name))? `:` export-type `->` type($target) attr-dict",
    ),
    Op(
        "hal.tensor.alias",
        "Places a tensor in a given buffer.",
        "source: tensor, source_dims*: index, storage: buffer-or-view, wait_fence?: !hal.fence -> result: same(source)",
        f"{AFFINITY} {_WAIT} $source `:` type($source, $source_dims) `to` typed($storage) attr-dict",
        constraints="dynamic-dims(source, source_dims)",
    ),
    Op(
        "hal.tensor.barrier",
        "Signals a fence once the tensors are ready.",
        "sources*, signal_fence: !hal.fence -> results*: same(sources)",
        "`join` `(` typed($sources) `)` `=>` typed($signal_fence) attr-dict",
    ),
    Op(
        "hal.buffer_view.dim",
        "The size of one dimension of a buffer view.",
        "buffer_view: !hal.buffer_view -> result: index",
        "`<` typed($buffer_view) `>` `[` index($index) `]` `:` type($result) attr-dict",
    ),
    Op(
        "hal.buffer_view.rank",
        "The number of dimensions of a buffer view.",
        "buffer_view: !hal.buffer_view -> result: index",
        "`<` typed($buffer_view) `>` `:` type($result) attr-dict",
    ),
    Op(
        "hal.buffer_view.assert",
        "Stops the program unless a buffer view has the given shape, element type and encoding.",
        "buffer_view: !hal.buffer_view, element_type: i32, encoding_type: i32, shape*: index",
        "`<` typed($buffer_view) `>` `message` `(` bare($message) `)` `shape` `(` `[` $shape `]` `)` "
        "`type` `(` $element_type `)` `encoding` `(` $encoding_type `)` attr-dict",
    ),
    Op(
        "hal.element_type",
        "The number that the runtime uses for an element type.",
        "-> result: i32",
        "`<` type-attribute($type) `>` attr-dict `:` type($result)",
    ),
    Op(
        "hal.encoding_type",
        "The number that the runtime uses for an encoding.",
        "-> result: i32",
        "`<` $encoding `>` attr-dict `:` type($result)",
        enums={"encoding": "opaque dense_row_major"},
    ),
    Op(
        "hal.fence.create",
        "A fence that is not yet signalled.",
        "device: !hal.device -> result: !hal.fence",
        "`device` `(` typed($device) `)` attr-dict `:` type($result) attr-dict",
        attributes="flags",
    ),
    Op(
        "hal.fence.await",
        "Waits for fences, and gives a status.",
        "timeout_millis: i32, fences*: !hal.fence -> status: i32",
        "`until` `(` `[` $fences `]` `)` `timeout_millis` `(` $timeout_millis `)` "
        "attr-dict `:` type($status) attr-dict",
        attributes="flags",
    ),
    Op("hal.fence.signal", "Signals a fence.", "fence: !hal.fence", "`<` typed($fence) `>` attr-dict"),
)
