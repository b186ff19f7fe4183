"""What follows the names of the attributes and types that are neither an enum nor a plain list of fields."""

from __future__ import annotations

import functools

from msgspec.structs import replace

from halflow_parser.ops.vocabulary import Body, known_body

_NESTED = "subgroup_tile batch_tile outer_tile thread_tile element_tile subgroup_strides thread_strides"
_COLLECTIVE = "enum({0}.CollectiveKind) (`with` enum({0}.CollectiveReductionOp))? `:` enum({0}.CollectiveElementType)"
_PARAMETER = "string (`::` string)? (`,` dictionary)?"
_QUEUES = "symbol (`,` (`*` | list(integer)))?"

# These stand between `<` and `>`.
_PATTERNS = {
    "!gpu.mma_matrix": "anything `,` string",
    "!stream.resource": "(`*` | enum(stream.Lifetime))",
    "!util.list": "(`?` | type)",
    "!util.ptr": "type",
    "!vm.list": "(`?` | type)",
    "!vm.ref": "(`?` | type)",
    "#flow.parameter.named": _PARAMETER,
    "#hal.collective": _COLLECTIVE.format("hal"),
    "#hal.device.affinity": _QUEUES,
    "#hal.device.alias": "string (`[` integer `]`)? (`,` dictionary)?",
    "#hal.device.fallback": "symbol",
    "#hal.device.optimal": "list(value)",
    "#hal.device.ordinal": "integer",
    "#hal.device.promise": _QUEUES,
    "#hal.device.select": "value",
    "#hal.device.target": "string (`,` (`[` items(value) `]` | dictionary))*",
    "#hal.device.topology": "`links` `=` list(stripped, hal.device.link)",
    "#hal.executable.object": "dictionary",
    "#hal.executable.objects": "`{` (value `=` value (`,` value `=` value)*)? `}`",
    "#hal.executable.target": "string `,` string (`,` dictionary)?",
    "#hal.pipeline.binding": "enum(hal.DescriptorType) (`,` flags(hal.DescriptorFlags))?",
    "#hal.pipeline.layout": "(old(`push_constants`) | `bindings` `=` list(stripped, hal.pipeline.binding) | "
    "`constants` `=` integer `,` `bindings` `=` list(stripped, hal.pipeline.binding)) "
    "(`,` `flags` `=` flags(hal.PipelineLayoutFlags))?",
    "#iree_codegen.compilation_info": "`lowering_config` `=` stripped(iree_codegen.lowering_config) `,` "
    "`translation_info` `=` stripped(iree_codegen.translation_info)",
    "#iree_codegen.export_config": "`workgroup_size` `=` list(integer)",
    "#iree_codegen.local_mapping": "integer",
    "#iree_codegen.lowering_config": "`tile_sizes` `=` list(stripped, iree_codegen.lowering_config_level)",
    "#iree_codegen.pass_pipeline": "string",
    "#iree_codegen.root_op": "`set` `=` integer",
    "#iree_codegen.rotate_rows": "integer `,` integer",
    "#iree_codegen.simple_target": "(`max_workgroup_count` `=` list(integer))?",
    "#iree_codegen.smt.int_knob": "string",
    "#iree_codegen.smt.one_of_knob": "string `,` value",
    "#iree_codegen.translation_info": "(`pipeline` `=` (value | old-word) | old-word) (`codegen_spec` `=` symbol)? "
    "(`workgroup_size` `=` `[` items(integer) `]`)? (`subgroup_size` `=` integer)? (`,` dictionary)?",
    "#iree_codegen.ukernel_descriptor": "string `,` enum(iree_codegen.UKernelArgumentKind)",
    "#iree_codegen.workgroup_mapping": "enum(iree_codegen.WorkgroupId) (`:` integer)?",
    "#iree_codegen.xor_shuffle": "integer `,` integer (`,` integer)*",
    "#iree_cpu.inner_tile_alignments": "word `=` list(word) (`,` word `=` list(word))*",
    "#iree_cpu.lowering_config": "(word `=` value (`,` word `=` value)*)?",
    "#iree_encoding.layout": "value",
    "#iree_encoding.padding": "list(size)",
    "#iree_encoding.specialization_resolver": "integer",
    "#iree_encoding.specialized": "integer (`,` type)?",
    "#iree_gpu.conditional_transpose": "integer `,` integer",
    "#iree_gpu.lane_constant": "integer",
    "#iree_gpu.lane_id": "integer",
    "#iree_gpu.lane_increment": "integer (`,` (`step` `=` integer | `aligned`))*",
    "#iree_gpu.lowering_config": "dictionary",
    "#iree_gpu.mma_layout": "enum(iree_gpu.MMAIntrinsic) (`,` `col_major` `=` boolean)?",
    "#iree_gpu.promote_with_cache_swizzle": "value",
    "#iree_gpu.virtual_mma_layout": "enum(iree_gpu.VirtualMMAIntrinsic) (`,` `col_major` `=` boolean)?",
    "#iree_linalg_ext.split_reduction_mapping": "integer",
    "#iree_tensor_ext.ragged_shape": "integer",
    "#iree_tensor_ext.sparse_iteration_dims": "list(integer)",
    "#iree_vector_ext.nested_layout": " `,` ".join(f"`{key}` `=` one-per-dimension" for key in _NESTED.split()),
    "#stream.collective": _COLLECTIVE.format("stream"),
    "#stream.parameter.named": _PARAMETER,
    "#util.byte_pattern": "integer",
    "#util.preprocessing_pipeline": "string",
}
_WITHOUT_BRACKETS = {
    "#hal.device.link": "`(` symbol `->` symbol `=` `{` (word `=` boolean (`,` word `=` boolean)*)? `}` "
    "(`,` dictionary)? `)`",
    "#iree_codegen.lowering_config_level": "(list(tile) | `{` `sizes` `=` list(tile) `,` "
    "`interchange` `=` list(integer) `}`)",
}
# The values of fields, where IREE's messages do not tell.
_FIELDS = {
    "#iree_gpu.target_wgp": {
        "mma": "list(stripped, iree_gpu.mma_layout)",
        "scaled_mma": "list(stripped, iree_gpu.scaled_mma_layout)",
    },
    "#iree_encoding.encoding": {"iteration_sizes": "list(size)"},
}


@functools.lru_cache(maxsize=1024)
def body_of(name: str) -> Body | None:
    """None if IREE has no such attribute or type."""
    body = known_body(name)
    if body is None:
        return None
    if name.startswith("#llvm.di_"):
        return Body()  # only programs write debug information, and its fields have parsers of their own
    pattern = f"`<` {_PATTERNS[name]} `>`" if name in _PATTERNS else _WITHOUT_BRACKETS.get(name, body.pattern)
    return replace(body, pattern=pattern, fields=body.fields | _FIELDS.get(name, {}))
