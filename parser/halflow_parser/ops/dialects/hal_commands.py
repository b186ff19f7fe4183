"""hal: command buffers, queues and fences."""

from msgspec.structs import replace

from halflow_parser.ops.clauses import ATTRIBUTES, FLAGS, clause, indexes, rows, sized, subject
from halflow_parser.ops.definitions import OpDefinition as Op
from halflow_parser.ops.definitions import declare
from halflow_parser.ops.dialects.hal_buffers import DEVICE, MEMORY_CLAUSES, MEMORY_KIND

_BINDING = "`(` one($resources) `:` one-type($resources) `)` `[` one($resource_offsets) `,` one($resource_lengths) `]`"
BINDINGS = clause("bindings", f"`[` ({rows(_BINDING)})? `]`")
_BINDING_TYPES = f"resources*: buffer-or-slot, {indexes('resource_offsets* resource_lengths*')}"
_TARGET = f"target: buffer-or-slot, {indexes('target_offset length')}"
_TARGET_RANGE = f"{clause('target', 'typed($target)')} `[` $target_offset `,` $length `]`"
_TO_TARGET = f"{clause('target', 'typed($target)')} `[` $target_offset `]` {clause('length')}"
_FROM_SOURCE = f"{clause('source', 'typed($source)')} `[` $source_offset `]`"
_PATTERN = clause("pattern", "typed($value)")
_EXPORT = f"{clause('target', 'typed($executable)')} `[` $entry_point `]`"
_ARGUMENTS = f"({clause('constants', '`[` $constants `]`')})? {BINDINGS} {FLAGS}"
_QUEUE = f"{subject('device')} {clause('affinity')} {clause('wait', '$waits')} {clause('signal')}"
_FENCE = subject("fence")


def _recorded(name: str, summary: str, types: str = "", format_: str = "", **traits: str) -> Op:
    op = Op(
        f"hal.command_buffer.{name}",
        summary,
        f"command_buffer: !hal.command_buffer, {types}",
        f"{subject('command_buffer')} {format_} {ATTRIBUTES}",
    )
    return replace(op, **traits)


def queued(name: str, summary: str, types: str, format_: str, dialect: str = "hal.device.queue", **traits: str) -> Op:
    op = Op(
        f"{dialect}.{name}",
        summary,
        f"{DEVICE}, waits: !hal.fence, signal: !hal.fence, {types}",
        f"{_QUEUE} {format_} {ATTRIBUTES}",
    )
    return replace(op, **traits)


def _queued_copy(name: str, summary: str, source: str, target: str) -> Op:
    offsets = ["i64" if type_ == "!hal.file" else "index" for type_ in (source, target)]
    types = (
        f"source: {source}, source_offset: {offsets[0]}, target: {target}, target_offset: {offsets[1]}, length: index"
    )
    return queued(name, summary, types, f"{_FROM_SOURCE} {_TO_TARGET} {FLAGS}", reads="source", writes="target")


def _optional_range(name: str) -> str:
    return f"({clause(name, f'typed(${name}_buffer)')} `[` ${name}_offset `,` ${name}_length `]`)?"


declare(
    Op(
        "hal.command_buffer.create",
        "An empty command buffer. In its commands an `index` stands for a slot of the table that it is executed with.",
        f"{DEVICE}, binding_capacity?: index -> result: !hal.command_buffer",
        f"{clause('device', 'typed($device)')} {clause('mode', 'bare($modes)')} "
        f"{clause('categories', 'bare($command_categories)')} {clause('affinity')} "
        f"({clause('bindings', '$binding_capacity')})? `:` type($result) {ATTRIBUTES}",
    ),
    _recorded("finalize", "Ends the recording of a command buffer."),
    _recorded("device", "The device of a command buffer.", "-> result: !hal.device", "`:` type($result)"),
    _recorded("begin_debug_group", "Starts a group of commands, for profilers.", "", clause("label", "bare($label)")),
    _recorded("end_debug_group", "Ends a group of commands."),
    _recorded(
        "execution_barrier",
        "Makes later commands wait for earlier ones. Between two barriers, commands may run at the same time.",
        "",
        f"{clause('source', 'bare($source_stage_mask)')} {clause('target', 'bare($target_stage_mask)')} {FLAGS}",
    ),
    _recorded("flush_buffer", "Makes writes to a range visible elsewhere.", _TARGET, _TARGET_RANGE, measures="target"),
    _recorded("invalidate_buffer", "Drops what is cached of a range.", _TARGET, _TARGET_RANGE, measures="target"),
    _recorded(
        "fill_buffer",
        "Records a command that repeats a value over a range.",
        f"{_TARGET}, value: native-pattern",
        f"{_TARGET_RANGE} {_PATTERN} {FLAGS}",
        writes="target",
    ),
    _recorded(
        "update_buffer",
        "Records a copy of host memory to a buffer.",
        f"source: !util.buffer, {indexes('source_size source_offset')}, {_TARGET}",
        f"`source` `(` $source `:` {sized('source')} `)` `[` $source_offset `]` {_TO_TARGET} {FLAGS}",
        reads="source",
        writes="target",
    ),
    _recorded(
        "copy_buffer",
        "Records a copy from one buffer to another.",
        f"source: buffer-or-slot, source_offset: index, {_TARGET}",
        f"{_FROM_SOURCE} {_TO_TARGET} {FLAGS}",
        reads="source",
        writes="target",
    ),
    _recorded(
        "collective",
        "Records an exchange or reduction among the participants of a channel.",
        f"channel: !hal.channel, count: index, param?: i32, send_buffer?, {indexes('send_offset? send_length?')}, "
        f"recv_buffer?, {indexes('recv_offset? recv_length?')}",
        f"{clause('channel', 'typed($channel)')} {clause('op', 'stripped($op, hal.collective)')} "
        f"({clause('param', 'typed($param)')})? {_optional_range('send')} {_optional_range('recv')} {clause('count')}",
    ),
    _recorded(
        "dispatch",
        "Records a dispatch of an export, with its grid, its push constants and the range for each binding.",
        f"executable: !hal.executable, entry_point, {indexes('x y z')}, constants*: i32, {_BINDING_TYPES}",
        f"{_EXPORT} {clause('workgroups', '`[` $x `,` $y `,` $z `]`')} {_ARGUMENTS}",
    ),
    _recorded(
        "dispatch.indirect",
        "Records a dispatch whose grid is read from a buffer when it runs.",
        f"executable: !hal.executable, entry_point, source, source_offset: index, constants*: i32, {_BINDING_TYPES}",
        f"{_EXPORT} {clause('workgroups', 'typed($source)')} `[` $source_offset `]` {_ARGUMENTS}",
    ),
    queued(
        "alloca",
        "A new buffer, which may be used once the signal fence is reached.",
        f"pool: i64, {MEMORY_KIND}, result_size: index -> result: !hal.buffer",
        f"{clause('pool')} {MEMORY_CLAUSES} {FLAGS} `:` {sized('result')}",
    ),
    queued(
        "dealloca",
        "Frees a buffer once the wait fence is reached.",
        "target: !hal.buffer",
        f"{clause('buffer', 'typed($target)')} {FLAGS}",
    ),
    queued(
        "fill",
        "Repeats a value over a range.",
        f"target: !hal.buffer, {indexes('target_offset length')}, value: native-pattern",
        f"{_TO_TARGET} {_PATTERN} {FLAGS}",
        writes="target",
    ),
    _queued_copy("update", "Copies host memory to a buffer.", "!util.buffer", "!hal.buffer"),
    _queued_copy("copy", "Copies bytes from one buffer to another.", "!hal.buffer", "!hal.buffer"),
    _queued_copy("read", "Copies a range of a file to a buffer.", "!hal.file", "!hal.buffer"),
    _queued_copy("write", "Copies a range of a buffer to a file.", "!hal.buffer", "!hal.file"),
    queued("barrier", "Signals one fence once another is reached.", "", FLAGS),
    queued(
        "execute",
        "Runs a command buffer.",
        "commands: !hal.command_buffer",
        f"{clause('commands')} {FLAGS}",
    ),
    queued(
        "execute.indirect",
        "Runs a command buffer, with a table of the buffers that its commands name by slot.",
        f"commands: !hal.command_buffer, {_BINDING_TYPES}",
        f"{clause('commands')} {BINDINGS} {FLAGS}",
    ),
    Op(
        "hal.device.queue.flush",
        "Submits what a queue has held back.",
        DEVICE,
        f"{subject('device')} {clause('affinity')} {ATTRIBUTES}",
    ),
    Op(
        "hal.fence.join",
        "A fence that is reached when all of several are.",
        "waits*: !hal.fence -> timepoint: !hal.fence",
        f"{clause('at', '`[` $waits `]`')} {FLAGS} `->` type($timepoint) {ATTRIBUTES}",
    ),
    Op(
        "hal.fence.query",
        "The status of a fence: zero once it is reached.",
        "fence: !hal.fence -> status: i32",
        f"{_FENCE} `:` type($status) {ATTRIBUTES}",
    ),
    Op(
        "hal.fence.fail",
        "Makes all that waits for a fence fail.",
        "fence: !hal.fence, status: i32",
        f"{_FENCE} {clause('status')} {ATTRIBUTES}",
    ),
)
