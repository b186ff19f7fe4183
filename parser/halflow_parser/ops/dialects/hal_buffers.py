"""hal: devices, allocators, buffers and their views, and executables at run time."""

from halflow_parser.ops.clauses import AFFINITY, ATTRIBUTES, FLAGS, clause, indexes, rows, sized, subject
from halflow_parser.ops.definitions import OpDefinition as Op
from halflow_parser.ops.definitions import declare, declare_alike, template

DEVICE = "device: !hal.device, affinity: i64"
_ON_DEVICE = f"{clause('device', 'typed($device)')} {clause('affinity')}"
MEMORY_KIND = "memory_types: i32, buffer_usage: i32"
MEMORY_CLAUSES = f"{clause('type', '$memory_types')} {clause('usage', '$buffer_usage')}"

_RESULT = f"`:` type($result) {ATTRIBUTES}"
_SOURCE_RANGE = "`[` $source_offset `,` $length `]`"
_RANGE = indexes("source_offset length")
_CANDIDATE = "`(` one($devices) `,` one($affinities) `:` one-type($devices) `,` one-type($affinities) `)`"
_ASKS_DEVICE = clause("device", "typed($device)")

declare(
    Op(
        "hal.device.resolve",
        "The device, allocator or queues behind an affinity.",
        "-> results*",
        f"{AFFINITY} attr-dict `:` type($results)",
    ),
    Op(
        "hal.device.allocator",
        "The allocator of a device.",
        "device: !hal.device -> result: !hal.allocator",
        f"{subject('device')} {_RESULT}",
    ),
    Op(
        "hal.device.memoize",
        "Values that are computed once for each device.",
        f"{DEVICE} -> results*",
        f"{subject('device')} {clause('affinity')} `->` type($results) {ATTRIBUTES} $body",
        regions="body",
        ends_with="hal.return",
        yields="same(results)",
    ),
    Op(
        "hal.allocator.select",
        "The one of several devices that best allocates a kind of memory.",
        f"devices*: !hal.device, affinities*: i64, {MEMORY_KIND} -> device: !hal.device, affinity: i64",
        f"`from` `(` `[` {rows(_CANDIDATE)} `]` `)` {MEMORY_CLAUSES} `:` type($device) `,` type($affinity) "
        f"{ATTRIBUTES}",
    ),
    Op(
        "hal.allocator.allocate",
        "A new buffer, at once.",
        f"allocator: !hal.allocator, affinity: i64, {MEMORY_KIND}, result_size: index -> result: !hal.buffer",
        f"{subject('allocator')} {clause('affinity')} {MEMORY_CLAUSES} `:` {sized('result')} {ATTRIBUTES}",
    ),
    Op(
        "hal.allocator.import",
        "Tries to use host memory as a buffer, without a copy.",
        f"allocator: !hal.allocator, affinity: i64, {MEMORY_KIND}, source: !util.buffer, {_RANGE} "
        "-> did_import: i1, result: !hal.buffer",
        f"{subject('allocator')} {clause('source', 'typed($source)')} {_SOURCE_RANGE} {clause('affinity')} "
        f"{MEMORY_CLAUSES} `:` type($did_import) `,` type($result) {ATTRIBUTES}",
        views="source",
    ),
    Op(
        "hal.allocator.resolve_memory_properties",
        "The memory type and usage that suit a lifetime.",
        f"-> {MEMORY_KIND}",
        f"({clause('for', '$affinity')})? {clause('lifetime', 'bare($lifetime)')} "
        f"`:` type($memory_types) `,` type($buffer_usage) {ATTRIBUTES}",
    ),
    *(
        Op(
            f"hal.{name}",
            f"The number that the runtime uses for {what}.",
            "-> result: i32",
            f"`<` bare(${attribute}) `>` attr-dict `:` type($result)",
            is_constant=True,
        )
        for name, what, attribute in (
            ("memory_type", "a kind of memory", "type"),
            ("buffer_usage", "the ways in which a buffer may be used", "usage"),
        )
    ),
    Op(
        "hal.buffer.assert",
        "Stops the program unless a buffer is long enough, and of the given kind.",
        "source: !hal.buffer, allocator: !hal.allocator, minimum_length: index",
        f"{subject('source')} {clause('message', 'bare($message)')} {clause('allocator', 'typed($allocator)')} "
        f"{clause('minimum_length')} {clause('type', 'bare($memory_types)')} {clause('usage', 'bare($buffer_usage)')} "
        f"{ATTRIBUTES}",
    ),
    Op(
        "hal.buffer.allocation.preserve",
        "Adds an owner to a buffer.",
        "source: !hal.buffer",
        f"{subject('source')} {ATTRIBUTES}",
    ),
    Op(
        "hal.buffer.subspan",
        "A range of a buffer, without a copy.",
        f"source: !hal.buffer, {_RANGE} -> result: !hal.buffer",
        f"{subject('source')} {_SOURCE_RANGE} {_RESULT}",
        views="source",
    ),
    Op(
        "hal.buffer.length",
        "The size of a buffer in bytes.",
        "source: !hal.buffer -> result: index",
        f"{subject('source')} {_RESULT}",
    ),
    Op(
        "hal.buffer.load",
        "Reads a value, at a byte offset.",
        "source: !hal.buffer, source_offset: index -> result",
        f"{subject('source')} `[` $source_offset `]` {_RESULT}",
        reads="source",
    ),
    Op(
        "hal.buffer.store",
        "Writes a value, at a byte offset.",
        "value, target: !hal.buffer, target_offset: index",
        f"{subject('target')} `[` $target_offset `]` {clause('value', 'typed($value)')} {ATTRIBUTES}",
        writes="target",
    ),
    Op(
        "hal.buffer_view.create",
        "A range of a buffer, with a shape and an element type.",
        f"source: !hal.buffer, {_RANGE}, element_type: i32, encoding_type: i32, shape*: index "
        "-> result: !hal.buffer_view",
        f"{clause('buffer', 'typed($source)')} {_SOURCE_RANGE} {clause('shape', '`[` $shape `]`')} "
        f"{clause('type', '$element_type')} {clause('encoding', '$encoding_type')} {_RESULT}",
        views="source",
    ),
    *(
        Op(
            f"hal.buffer_view.{name}",
            f"The {name.replace('_', ' ')} of a buffer view.",
            f"buffer_view: !hal.buffer_view -> result: {type_}",
            f"{subject('buffer_view')} {_RESULT}",
        )
        for name, type_ in (("buffer", "!hal.buffer"), ("element_type", "i32"), ("encoding_type", "i32"))
    ),
    Op(
        "hal.buffer_view.trace",
        "Prints buffer views under a key.",
        "operands*: !hal.buffer_view",
        f"bare($key) `=` typed($operands) {ATTRIBUTES}",
    ),
    Op(
        "hal.tensor.transients",
        "Offers a buffer for the temporaries that computing a tensor needs.",
        "source: tensor, source_dims*: index, storage: buffer-or-view -> result: same(source)",
        f"{AFFINITY} $source `:` type($source, $source_dims) `from` typed($storage) attr-dict",
        constraints="dynamic-dims(source, source_dims)",
    ),
    Op(
        "hal.ex.file.from_memory",
        "A range of host memory as a file.",
        f"{DEVICE}, source: !util.buffer, {_RANGE}, flags: i32 -> result: !hal.file",
        f"{_ON_DEVICE} {clause('access', 'bare($access)')} {clause('buffer', 'typed($source)')} "
        f"`[` $source_offset `for` $length `]` {clause('flags')} {_RESULT}",
        views="source",
    ),
    Op(
        "hal.executable.create",
        "Loads a variant of an executable.",
        f"{DEVICE}, constants*: i32 -> result: !hal.executable",
        f"{_ON_DEVICE} {clause('target', 'symbol($executable_target)')} ({clause('constants', '`[` $constants `]`')})? "
        f"{_RESULT}",
    ),
    Op(
        "hal.executable.lookup",
        "An executable, as it is loaded for a device.",
        "device: !hal.device -> result: !hal.executable",
        f"{_ASKS_DEVICE} {clause('executable', 'symbol($executable)')} {_RESULT}",
    ),
    Op(
        "hal.executable.lookup.function",
        "The number by which a loaded executable knows an export.",
        "executable: !hal.executable -> result: i64",
        f"{clause('target', 'typed($executable)')} {clause('function', 'symbol($entry_point)')} {_RESULT}",
    ),
    Op(
        "hal.executable.export.ordinal",
        "The position of an export in its variant.",
        "-> result: index",
        f"{clause('target', 'symbol($entry_point)')} {_RESULT}",
    ),
    Op(
        "hal.executable.calculate_workgroups",
        "The grid that an export's count region gives for a workload.",
        "device: !hal.device, workload*: index -> x: index, y: index, z: index",
        f"{_ASKS_DEVICE} {clause('target', 'symbol($entry_point)')} ({clause('workload', '`[` $workload `]`')})? "
        f"`:` type($x) `,` type($y) `,` type($z) {ATTRIBUTES}",
    ),
    Op(
        "hal.channel.create",
        "A channel for collective operations.",
        f"{DEVICE}, id: !util.buffer, group: !util.buffer, rank: i32, count: i32 -> result: !hal.channel",
        f"{_ON_DEVICE} {FLAGS} {clause('id')} {clause('group')} {clause('rank')} {clause('count')} {_RESULT}",
    ),
    Op(
        "hal.channel.split",
        "A channel of the participants that give the same color.",
        "channel: !hal.channel, color: i32, key: i32 -> result: !hal.channel",
        f"{subject('channel')} {clause('color')} {clause('key')} {FLAGS} {_RESULT}",
    ),
    Op(
        "hal.channel.rank_and_count",
        "This participant's position in a channel, and the number of participants.",
        "channel: !hal.channel -> rank: i32, count: i32",
        f"{subject('channel')} `:` type($rank) `,` type($count) {ATTRIBUTES}",
    ),
)
declare_alike(
    "hal.buffer.allocation",
    template("source: !hal.buffer -> result: i1", f"{subject('source')} {_RESULT}"),
    discard="Takes an owner from a buffer, and says whether it was the last.",
    is_terminal="Whether a buffer has only one owner.",
)
