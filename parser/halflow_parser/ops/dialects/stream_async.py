"""stream.async: resources as values, which are not yet placed in memory."""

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
from halflow_parser.ops.definitions import declare
from halflow_parser.ops.dialects.stream_resources import AWAIT, SIGNALS, SOURCE_TO_RESULT, TIMEPOINT, WAITS

_AWAIT = "(`await` `(` $waits `)`)?"
_TIED = f"`->` (tied-to `as`)? {sized('target')} {ATTRIBUTES}"
_CAPTURES = "resource_operands*: resource, resource_operand_sizes*: index, result_sizes*: index"
_REGION = "`with` captures (captured-results)? $body"
_COPIED = f"{resource('source', 'device-resource')}, result_size: index -> result: device-resource"
_AT_END = f"{SIGNALS} {ATTRIBUTES}"


def _bounds(group: str, length: str = "") -> str:
    return f"{resource(group, 'device-resource')}, {indexes(f'{group}_offset {group}_end {length}')}"


def _range(group: str, length: str = "") -> str:
    return f"${group} `[` ${group}_offset `to` ${group}_end {f'`for` ${length}' if length else ''} `]`"


def _many_bounds(group: str) -> str:
    return f"{resource(group, 'device-resource')}, {indexes(f'{group}_offset* {group}_end* length*')}"


def _row(group: str) -> str:
    return (
        f"repeated(${group}) `[` one(${group}_offset) `to` one(${group}_end) `for` one($length) `]` "
        f"`:` type(${group}) `{{` repeated(${group}_size) `}}`"
    )


declare(
    Op(
        "stream.async.alloca",
        "A resource whose contents are not defined.",
        "result_size: index -> result: device-resource",
        f"{AFFINITY} attr-dict `:` {sized('result')}",
    ),
    Op(
        "stream.async.constant",
        "A resource that holds a constant.",
        f"{WAITS}, result_size: index -> result: device-resource",
        f"{AFFINITY} {_AWAIT} `:` {sized('result')} `=` $value {ATTRIBUTES}",
    ),
    Op(
        "stream.async.splat",
        "A resource with one value everywhere.",
        f"{WAITS}, value: fill-pattern, result_size: index -> result: device-resource",
        f"{AFFINITY} {_AWAIT} $value `:` type($value) `->` {sized('result')} {ATTRIBUTES}",
    ),
    Op("stream.async.clone", "A copy of a resource.", _COPIED, f"{AFFINITY} $source {SOURCE_TO_RESULT} {ATTRIBUTES}"),
    Op(
        "stream.async.cast",
        "A resource with another lifetime.",
        _COPIED,
        f"{AFFINITY} $source {SOURCE_TO_RESULT} attr-dict",
    ),
    Op(
        "stream.async.transfer",
        "A resource with another lifetime, or on another device.",
        f"{resource('source')}, result_size: index -> result: resource",
        f"({clause('on', '$execution_affinity')})? $source `:` {sized('source')} "
        f"({clause('from', '$source_affinity')})? `->` ({clause('to', '$target_affinity')})? {sized('result')} "
        f"{ATTRIBUTES}",
        attributes="storage",
    ),
    Op(
        "stream.async.barrier",
        "Passes a resource on once it is ready on a device.",
        f"{resource('source')} -> result: same(source)",
        f"{AFFINITY} $source `:` {sized('source')} {ATTRIBUTES}",
    ),
    Op(
        "stream.async.slice",
        "A copy of a range of a resource.",
        f"{_bounds('source', 'result_size')} -> result: same(source)",
        f"{AFFINITY} {_range('source')} {SOURCE_TO_RESULT} {ATTRIBUTES}",
        reads="source",
    ),
    Op(
        "stream.async.fill",
        "The target with one value in a range.",
        f"{_bounds('target', 'length')}, value: fill-pattern -> result: same(target)",
        f"{AFFINITY} $value `,` {_range('target', 'length')} `:` type($value) {_TIED}",
        writes="target",
    ),
    Op(
        "stream.async.update",
        "The target with a range replaced by another resource.",
        f"{_bounds('target')}, {resource('source')} -> result: same(target)",
        f"{AFFINITY} $source `,` {_range('target')} `:` {sized('source')} {_TIED}",
        reads="source",
        writes="target",
    ),
    Op(
        "stream.async.copy",
        "The target with a range replaced by a range of another resource.",
        f"{_bounds('target')}, {_bounds('source', 'length')} -> result: same(target)",
        f"{AFFINITY} {_range('source')} `,` {_range('target')} `,` $length `:` {sized('source')} {_TIED}",
        reads="source",
        writes="target",
    ),
    Op(
        "stream.async.collective",
        "Exchanges or reduces ranges among the participants of a channel.",
        f"{_bounds('target', 'target_length')}, {_bounds('source', 'source_length')}, element_count: index, "
        "channel: !stream.channel, param?: i32 -> result: same(target)",
        f"stripped($op, stream.collective) `[` $element_count `]` {AFFINITY} {clause('channel')} "
        "((`source` | `target` | `source_target_pair`) `(` $param `)`)? "
        f"{_range('source', 'source_length')} `,` {_range('target', 'target_length')} `:` {sized('source')} {_TIED}",
        reads="source",
        writes="target",
    ),
    Op(
        "stream.async.load",
        "Reads a value of a staging resource, at a byte offset.",
        f"{resource('source', 'staging')}, source_offset: index -> result",
        f"$source `[` $source_offset `]` `:` {sized('source')} `->` type($result) {ATTRIBUTES}",
        reads="source",
    ),
    Op(
        "stream.async.store",
        "A staging resource with a value replaced, at a byte offset.",
        f"{resource('target', 'staging')}, target_offset: index, value -> result: same(target)",
        f"$value `,` $target `[` $target_offset `]` `:` type($value) {_TIED}",
        writes="target",
    ),
    Op(
        "stream.async.func",
        "Declares a function of the runtime that works on resources in their stream.",
        "",
        f"(visibility)? symbol-name function-signature {ATTRIBUTES} ($body)?",
        regions="body",
        is_isolated=True,
    ),
    Op(
        "stream.async.call",
        "Calls a `stream.async.func` on ranges of resources.",
        "resource_operands*, resource_operand_sizes*: index, resource_operand_offsets*: index, "
        "resource_operand_ends*: index, resource_operand_lengths*: index, result_sizes*: index -> results*",
        f"{AFFINITY} symbol($callee) resource-ranges attr-dict "
        "`:` tied-function-type($resource_operands, $results, $resource_operand_sizes, $result_sizes)",
        refers_to="callee=stream.async.func",
    ),
    Op(
        "stream.async.execute",
        "Runs its region on a device, after a timepoint. Its results are ready at the timepoint that it gives.",
        f"{_CAPTURES}, {WAITS} -> results*: resource, {TIMEPOINT}",
        f"{AFFINITY} {AWAIT} {_REGION} {_AT_END}",
        regions="body",
        ends_with="stream.yield?",
    ),
    Op(
        "stream.async.concurrent",
        "Ops that may run at the same time.",
        f"{_CAPTURES} -> results*: resource",
        f"{AFFINITY} {_REGION} {ATTRIBUTES}",
        regions="body",
        parents="stream.async.execute stream.async.concurrent",
        ends_with="stream.yield?",
    ),
    Op(
        "stream.yield",
        "Hands resources to the enclosing op.",
        "resource_operands*: resource, resource_operand_sizes*: index",
        "attr-dict ($resource_operands `:` sized-types($resource_operands, $resource_operand_sizes))?",
        is_terminator=True,
        parents="stream.async.execute stream.async.concurrent stream.cmd.execute stream.cmd.serial "
        "stream.cmd.concurrent",
    ),
    Op(
        "stream.async.parameter.load",
        "A resource from a parameter archive.",
        f"{WAITS}, {PARAMETERS}, result_size: index -> result: device-resource, {TIMEPOINT}",
        f"{AFFINITY} {_AWAIT} {PARAMETER} `:` {sized('result')} {_AT_END}",
    ),
    Op(
        "stream.async.parameter.read",
        "The target with a range replaced by bytes of a parameter.",
        f"{_bounds('target', 'length')}, {PARAMETERS}, {WAITS} -> result: same(target), {TIMEPOINT}",
        f"{AFFINITY} {_AWAIT} {PARAMETER} `->` {_range('target', 'length')} `:` {sized('target')} {_AT_END}",
        writes="target",
    ),
    Op(
        "stream.async.parameter.write",
        "Writes a range to a parameter archive, and passes the resource on.",
        f"{_bounds('source', 'length')}, {PARAMETERS}, {WAITS} -> result: same(source), {TIMEPOINT}",
        f"{AFFINITY} {_AWAIT} {_range('source', 'length')} `->` {PARAMETER} `:` {sized('source')} {_AT_END}",
        reads="source",
    ),
    Op(
        "stream.async.parameter.gather",
        "The target with ranges replaced by bytes of parameters.",
        f"{PARAMETERS}, {_many_bounds('target')}, {WAITS} -> result: resource, {TIMEPOINT}",
        f"{AFFINITY} {_AWAIT} `{{` {rows(PARAMETER + ' `->` ' + _row('target'))} `}}` `:` type($result) {_AT_END}",
        writes="target",
    ),
    Op(
        "stream.async.parameter.scatter",
        "Writes ranges to a parameter archive, and passes the resource on.",
        f"{_many_bounds('source')}, {PARAMETERS}, {WAITS} -> result: resource, {TIMEPOINT}",
        f"{AFFINITY} {_AWAIT} `{{` {rows(_row('source') + ' `->` ' + PARAMETER)} `}}` `:` type($result) {_AT_END}",
        reads="source",
    ),
)
