"""stream: resources, files, timepoints and channels, which all its levels use."""

from halflow_parser.ops.clauses import AFFINITY, ATTRIBUTES, clause, indexes, resource, rows, sized
from halflow_parser.ops.definitions import OpDefinition as Op
from halflow_parser.ops.definitions import declare, declare_alike, template

WAITS = "waits?: !stream.timepoint"
TIMEPOINT = "timepoint: !stream.timepoint"
AWAIT = "(`await` `(` $waits `)` `=>`)?"
SIGNALS = "`=>` type($timepoint)"
SOURCE_TO_RESULT = f"`:` {sized('source')} `->` {sized('result')}"

_AWAIT_OR_COLON = "(`await` `(` $waits `)` `=>` | `:`)"
_FILE_RANGES = "$source `[` $source_offset `]` `,` $target `[` $target_offset `]` `,` $length `:`"
_COUNTED = f"$source attr-dict `:` {sized('source')}"
_CONSTANT = "one-type($results) `{` one($result_sizes) `}` `=` one-attribute($values)"

declare(
    Op(
        "stream.context.resolve",
        "The device, allocator or queues behind an affinity.",
        "-> results*",
        f"{AFFINITY} attr-dict `:` type($results)",
    ),
    Op(
        "stream.resource.alloc",
        "A new resource, at once.",
        "result_size: index -> result: resource",
        f"(flag($uninitialized))? {AFFINITY} attr-dict `:` {sized('result')}",
    ),
    Op(
        "stream.resource.alloca",
        "A new resource, which may be used once the timepoint is reached.",
        f"result_size: index, {WAITS} -> result: resource, {TIMEPOINT}",
        f"`uninitialized` (flag($indeterminate_lifetime, indeterminate))? {AFFINITY} {_AWAIT_OR_COLON} attr-dict "
        f"{sized('result')} {SIGNALS}",
    ),
    Op(
        "stream.resource.dealloca",
        "Frees a resource once a timepoint is reached.",
        f"{resource('target')}, {WAITS} -> {TIMEPOINT}",
        f"(flag($prefer_origin, origin))? {AFFINITY} {AWAIT} $target `:` {sized('target')} {SIGNALS} attr-dict",
    ),
    Op("stream.resource.retain", "Adds an owner to a resource.", resource("source"), _COUNTED),
    Op(
        "stream.resource.size",
        "The size of a resource in bytes.",
        "source: resource -> result: index",
        "$source attr-dict `:` type($source)",
    ),
    Op(
        "stream.resource.try_map",
        "Tries to use host memory as a resource, without a copy.",
        f"source: !util.buffer, {indexes('source_offset result_size')} -> did_map: i1, result: device-resource",
        f"{AFFINITY} $source `[` $source_offset `]` `:` type($source) `->` type($did_map) `,` {sized('result')} "
        f"{ATTRIBUTES}",
        views="source",
    ),
    Op(
        "stream.resource.load",
        "Reads a value of a staging resource, at a byte offset.",
        f"{resource('source', 'staging')}, source_offset: index -> result",
        f"$source `[` $source_offset `]` `:` {sized('source')} `->` type($result) {ATTRIBUTES}",
        reads="source",
    ),
    Op(
        "stream.resource.store",
        "Writes a value to a staging resource, at a byte offset.",
        f"{resource('target', 'staging')}, target_offset: index, value",
        f"$value `,` $target `[` $target_offset `]` `:` type($value) `->` {sized('target')} {ATTRIBUTES}",
        writes="target",
    ),
    Op(
        "stream.resource.pack",
        "Lays out slices in one resource. Slices whose lifetimes do not meet may share bytes.",
        "offset?: index, dynamic_slice_sizes*: index -> total_length: index, packed_offsets*",
        f"{AFFINITY} ({clause('offset')})? `slices` `(` `{{` (packed-slice (`,`)?)* `}}` `)` "
        f"`:` type($total_length) {ATTRIBUTES}",
    ),
    Op(
        "stream.resource.constants",
        "Uploads constants into resources.",
        f"result_sizes*: index -> results*: resource, {TIMEPOINT}",
        f"{AFFINITY} attr-dict `:` {rows(_CONSTANT)} {SIGNALS}",
    ),
    Op(
        "stream.resource.subview",
        "A range of a resource, without a copy.",
        f"{resource('source')}, {indexes('source_offset result_size')} -> result: same(source)",
        f"$source `[` $source_offset `]` {SOURCE_TO_RESULT} {ATTRIBUTES}",
        views="source",
    ),
    Op(
        "stream.resource.transients",
        "Offers storage for the temporaries that computing a resource needs.",
        f"{resource('source')}, {resource('storage')}, {WAITS} -> result: same(source), {TIMEPOINT}",
        f"{AFFINITY} {AWAIT} $source `:` {sized('source')} `from` $storage `:` {sized('storage')} {SIGNALS} "
        f"{ATTRIBUTES}",
    ),
    Op(
        "stream.file.constant",
        "A range of host memory as a file.",
        f"{resource('source', '!util.buffer')}, {indexes('source_offset length')} -> result: !stream.file",
        f"{AFFINITY} $source `[` $source_offset `for` $length `]` `:` {sized('source')} `->` type($result) "
        f"{ATTRIBUTES}",
        views="source",
    ),
    Op(
        "stream.file.read",
        "Copies a range of a file to a resource.",
        f"source: !stream.file, source_offset: i64, {resource('target', 'device-resource')}, "
        f"{indexes('target_offset length')}, {WAITS} -> {TIMEPOINT}",
        f"{AFFINITY} {_AWAIT_OR_COLON} {_FILE_RANGES} type($source) `->` {sized('target')} {SIGNALS} {ATTRIBUTES}",
        reads="source",
        writes="target",
    ),
    Op(
        "stream.file.write",
        "Copies a range of a resource to a file.",
        f"{resource('source', 'device-resource')}, source_offset: index, target: !stream.file, target_offset: i64, "
        f"length: index, {WAITS} -> {TIMEPOINT}",
        f"{AFFINITY} {_AWAIT_OR_COLON} {_FILE_RANGES} {sized('source')} `->` type($target) {SIGNALS} {ATTRIBUTES}",
        reads="source",
        writes="target",
    ),
    Op("stream.timepoint.immediate", "A timepoint that is already reached.", f"-> {TIMEPOINT}", f"attr-dict {SIGNALS}"),
    Op(
        "stream.timepoint.import",
        "A fence as a timepoint.",
        f"waits* -> {TIMEPOINT}",
        f"{AFFINITY} $waits `:` `(` type($waits) `)` {SIGNALS} {ATTRIBUTES}",
    ),
    Op(
        "stream.timepoint.export",
        "A timepoint as a fence.",
        "waits: !stream.timepoint -> results*",
        f"{AFFINITY} $waits `=>` `(` type($results) `)` {ATTRIBUTES}",
    ),
    Op(
        "stream.timepoint.chain_external",
        "Signals a fence once a timepoint is reached.",
        "waits: !stream.timepoint, signal*",
        f"{AFFINITY} $waits `=>` `(` typed($signal) `)` {ATTRIBUTES}",
    ),
    Op(
        "stream.timepoint.join",
        "A timepoint that is reached when all of several are.",
        f"waits*: !stream.timepoint -> {TIMEPOINT}",
        f"{clause('max', '$waits')} {SIGNALS} {ATTRIBUTES}",
    ),
    Op(
        "stream.timepoint.barrier",
        "Passes a resource on, with the timepoint at which it is ready.",
        f"{resource('source')} -> result: same(source), {TIMEPOINT}",
        f"{AFFINITY} $source `:` {sized('source')} {SIGNALS} {ATTRIBUTES}",
    ),
    Op(
        "stream.timepoint.await",
        "Makes the host wait for a timepoint, and passes on the resources that are then ready.",
        "source*: resource, source_size*: index, waits: !stream.timepoint -> results*: same(source)",
        f"(flag($sync))? $waits `=>` $source `:` sized-types($source, $source_size) {ATTRIBUTES}",
    ),
    Op(
        "stream.channel.create",
        "A channel for collective operations.",
        "id?: !util.buffer, rank?: index, count?: index -> result: !stream.channel",
        f"{AFFINITY} ({clause('id')})? ({clause('group')})? ({clause('rank')})? ({clause('count')})? "
        f"`:` type($result) {ATTRIBUTES}",
    ),
    Op(
        "stream.channel.split",
        "A channel of the participants that give the same color.",
        "channel: !stream.channel, color: index, key: index -> result: !stream.channel",
        f"$channel `,` $color `,` $key `:` type($channel) `->` type($result) {ATTRIBUTES}",
    ),
)
declare_alike(
    "stream.resource",
    template(f"{resource('source')} -> result: i1", _COUNTED),
    release="Takes an owner from a resource, and says whether it was the last.",
    is_terminal="Whether a resource has only one owner.",
)
declare_alike(
    "stream.channel",
    template("channel: !stream.channel -> result: index", f"$channel `:` type($result) {ATTRIBUTES}"),
    rank="This participant's position in a channel.",
    count="The number of participants of a channel.",
)
