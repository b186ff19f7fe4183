"""stream.cmd: commands on ranges of allocated resources."""

from halflow_parser.ops.clauses import (
    AFFINITY,
    ATTRIBUTES,
    PARAMETER,
    PARAMETERS,
    clause,
    indexes,
    resource,
    rows,
    sized,
)
from halflow_parser.ops.definitions import OpDefinition as Op
from halflow_parser.ops.definitions import declare, declare_alike, template
from halflow_parser.ops.dialects.stream_resources import AWAIT, SIGNALS, TIMEPOINT, WAITS

_TARGET = f"{resource('target')}, {indexes('target_offset length')}"
_TARGET_RANGE = "$target `[` $target_offset `for` $length `]`"
_REGIONS = "stream.cmd.execute stream.cmd.serial stream.cmd.concurrent"
_AT_END = f"{SIGNALS} {ATTRIBUTES}"
_LOADED = f"{PARAMETER} `:` one-type($results) `{{` one($result_size) `}}`"


def _row(group: str) -> str:
    return (
        f"repeated(${group}) `[` one(${group}_offset) `for` one($length) `]` "
        f"`:` type(${group}) `{{` repeated(${group}_size) `}}`"
    )


declare_alike(
    "stream.cmd",
    template("", f"$body {ATTRIBUTES}", regions="body", ends_with="stream.yield?", parents=_REGIONS),
    serial="Commands that run one after the other.",
    concurrent="Commands that may run at the same time, so none may write what another reads or writes.",
)
declare(
    *(
        Op(
            f"stream.cmd.{name}",
            summary,
            _TARGET,
            f"{affinity} {_TARGET_RANGE} `:` {sized('target')} {ATTRIBUTES}",
            measures="target",
        )
        for name, summary, affinity in (
            ("flush", "Makes what was written to a range visible elsewhere.", f"({clause('to', '$source_affinity')})?"),
            ("invalidate", "Drops what is cached of a range.", f"({clause('from', '$source_affinity')})?"),
            ("discard", "Says that the contents of a range are no longer needed.", ""),
        )
    ),
    Op(
        "stream.cmd.fill",
        "Repeats a value over a range.",
        f"{resource('target', 'device-resource')}, {indexes('target_offset length')}, value: native-pattern",
        f"$value `,` {_TARGET_RANGE} `:` type($value) `->` {sized('target')} {ATTRIBUTES}",
        writes="target",
    ),
    Op(
        "stream.cmd.copy",
        "Copies bytes from one resource to another.",
        f"{resource('source')}, source_offset: index, {_TARGET}",
        "$source `[` $source_offset `]` `,` $target `[` $target_offset `]` `,` $length "
        f"`:` {sized('source')} `->` {sized('target')} {ATTRIBUTES}",
        reads="source",
        writes="target",
    ),
    Op(
        "stream.cmd.collective",
        "Exchanges or reduces ranges among the participants of a channel.",
        "channel: !stream.channel, element_count: index, param?: i32, resources*: resource, resource_sizes*: index, "
        "resource_offsets*: index, resource_lengths*: index",
        f"stripped($op, stream.collective) `[` $element_count `]` {clause('channel')} "
        f"({clause('param', 'typed($param)')})? resource-accesses {ATTRIBUTES}",
    ),
    Op(
        "stream.cmd.func",
        "Declares a function of the runtime that records commands.",
        "",
        f"(visibility)? symbol-name command-signature {ATTRIBUTES}",
    ),
    Op(
        "stream.cmd.call",
        "Calls a `stream.cmd.func` on ranges of resources.",
        "resource_operands*, resource_operand_sizes*: index, resource_operand_offsets*: index, "
        "resource_operand_lengths*: index, result_sizes*: index -> results*",
        "symbol($callee) accessed-operands attr-dict "
        "`:` tied-function-type($resource_operands, $results, $resource_operand_sizes, $result_sizes)",
    ),
    Op(
        "stream.cmd.execute",
        "Runs its commands on a device, after a timepoint. They have ended at the timepoint that it gives.",
        f"resource_operands*: resource, resource_operand_sizes*: index, {WAITS} -> {TIMEPOINT}",
        f"(flag($once))? {AFFINITY} {AWAIT} `with` captures $body {_AT_END}",
        regions="body",
        ends_with="stream.yield?",
    ),
    Op(
        "stream.cmd.parameter.load",
        "Resources from a parameter archive.",
        f"{PARAMETERS}, result_size*: index, {WAITS} -> results*: resource, {TIMEPOINT}",
        f"{AFFINITY} {AWAIT} `{{` {rows(_LOADED)} `}}` {_AT_END}",
    ),
    Op(
        "stream.cmd.parameter.read",
        "Copies bytes of a parameter to a range.",
        f"{PARAMETERS}, {_TARGET}, {WAITS} -> {TIMEPOINT}",
        f"{AFFINITY} {AWAIT} {PARAMETER} `->` {_row('target')} {_AT_END}",
        writes="target",
    ),
    Op(
        "stream.cmd.parameter.write",
        "Writes a range to a parameter archive.",
        f"{resource('source')}, {indexes('source_offset length')}, {PARAMETERS}, {WAITS} -> {TIMEPOINT}",
        f"{AFFINITY} {AWAIT} {_row('source')} `->` {PARAMETER} {_AT_END}",
        reads="source",
    ),
    Op(
        "stream.cmd.parameter.gather",
        "Copies bytes of parameters to ranges of one resource.",
        f"{PARAMETERS}, {resource('target')}, {indexes('target_offset* length*')}, {WAITS} -> {TIMEPOINT}",
        f"{AFFINITY} {AWAIT} `{{` {rows(PARAMETER + ' `->` ' + _row('target'))} `}}` {_AT_END}",
        writes="target",
    ),
    Op(
        "stream.cmd.parameter.scatter",
        "Writes ranges of one resource to a parameter archive.",
        f"{resource('source')}, {indexes('source_offset* length*')}, {PARAMETERS}, {WAITS} -> {TIMEPOINT}",
        f"{AFFINITY} {AWAIT} `{{` {rows(_row('source') + ' `->` ' + PARAMETER)} `}}` {_AT_END}",
        reads="source",
    ),
)
