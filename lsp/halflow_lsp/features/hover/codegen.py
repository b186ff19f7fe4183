"""Hover on the attributes that steer code generation: `translation_info` and `lowering_config`."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator

from halflow_compiler.checks.wording import count
from halflow_compiler.model.structured import structured_form
from halflow_lsp.features.hover.place import Explanation, Place
from halflow_lsp.presentation.descriptions import spell_sizes
from halflow_lsp.presentation.markdown import code, escape, paragraphs, table
from halflow_parser.ir.attributes import Attribute, DialectAttr, DictAttr, as_integer, as_integers, as_items, as_string
from halflow_parser.ir.tree import Op
from halflow_parser.ir.types import ShapedType

_BACKEND_PREFIX = re.compile(r"^(?:LLVMGPU|SPIRV|CPU|VMVX)")  # which older releases put before a pipeline's name
_PIPELINES = {
    "None": "no pipeline runs, so the function must be lowered already",
    "Default": "shares the work among workgroups and lowers it to scalar loops",
    "BaseLowering": "lowers to scalar loops, with no distribution to threads",
    "Distribute": "shares the work among threads as scalar loops",
    "BaseDistribute": "shares the work among threads as scalar loops",
    "Vectorize": "tiles for threads, then vectorizes each tile",
    "BaseVectorize": "tiles for threads, then vectorizes each tile",
    "DoubleTilingExpert": "tiles for workgroups, caches and vector registers, then vectorizes",
    "ConvTileAndDecomposeExpert": "tiles a convolution down to one dimension, then vectorizes",
    "Mmt4dTilingExpert": "tiles a matmul on packed operands, for a microkernel or vectors",
    "DataTiling": "tiles and vectorizes packing and unpacking",
    "BufferOpsTileAndVectorize": "tiles and vectorizes ops that already work on buffers",
    "LinalgExtTileAndVectorize": "tiles, decomposes and vectorizes ops such as attention",
    "TileAndFuse": "tiles level by level as each lowering config says, and fuses producers into the tiles",
    "VectorDistribute": "vectorizes a workgroup's whole tile, then shares the vectors among subgroups and lanes",
    "WinogradVectorize": "tiles and vectorizes Winograd transforms",
    "SubgroupReduce": "reduces across the lanes of a subgroup",
    "MatmulPromoteVectorize": "copies a matmul's tiles to workgroup memory, then vectorizes",
    "CooperativeMatrixVectorize": "turns a matmul's tiles into cooperative matrix ops",
}
_LEVELS = {
    "distribution": "one workgroup",
    "cache_parallel": "a block that stays in the cache",
    "cache_reduction": "a block of the reduction",
    "vector_common_parallel": "vectors, with fused ops",
    "vector_reduction": "one step of the reduction",
    "vector_inner_parallel": "vectors, of this op alone",
    "workgroup": "one workgroup",
    "reduction": "one step of the reduction",
    "partial_reduction": "one step, summed at the end",
    "serial": "one step of a plain loop",
    "subgroup": "one subgroup",
    "thread": "one thread",
    "lane": "one lane",
}
_OPTIONS = {
    "mma_kind": "the matrix instruction",
    "promote_operands": "these operands are first copied to workgroup memory",
    "padding": "each loop is padded to a multiple of its number here",
    "subgroup_basis": "how many subgroups there are along each axis, then the loop of each axis",
    "lane_basis": "how many lanes there are along each axis, then the loop of each axis",
    "enable_loop_peeling": "a partial last tile gets a loop of its own, in place of masks",
}


def explain_codegen(place: Place) -> Explanation:
    for attribute, span in place.dialect_attributes():
        if attribute.name == "iree_codegen.translation_info":
            return span, _describe_translation(attribute)
        if attribute.name.endswith(".lowering_config"):
            return span, _describe_config(attribute, place.user)
    return None


def _fields(attribute: DialectAttr) -> dict[str, Attribute]:
    """Its named parameters, and the entries of the dictionaries among the others."""
    fields = {name: value for name, value in attribute.parameters if name}
    for value in attribute.positional:
        fields |= {str(key): entry for key, entry in value.entries} if isinstance(value, DictAttr) else {}
    return fields


def _describe_translation(attribute: DialectAttr) -> str:
    fields, facts = _fields(attribute), []
    if pipeline := fields.pop("pipeline", None) or next(iter(attribute.positional), None):
        name = as_string(pipeline) or str(pipeline)
        meaning = _PIPELINES.get(_BACKEND_PREFIX.sub("", name))
        facts.append(f"Pipeline {code(name)}" + (f": {meaning}" if meaning else ""))
    sizes, lanes = as_integers(fields.pop("workgroup_size", None)), as_integer(fields.pop("subgroup_size", None))
    if sizes:
        threads = math.prod(sizes)
        split = f", which is {count(-(-threads // lanes), 'subgroup')} of {lanes} lanes" if lanes and lanes > 0 else ""
        facts.append(f"A workgroup has {spell_sizes(sizes)} threads{split}")
    elif lanes:
        facts.append(f"A subgroup has {lanes} lanes")
    heading = "**Translation info**: how IREE generates this function's code, in place of a choice of its own."
    return paragraphs(heading, "\n".join(f"- {fact}" for fact in (*facts, *_options(fields))))


def _describe_config(attribute: DialectAttr, user: Op) -> str:
    fields = _fields(attribute)
    levels = [(name, meaning, _tile(fields.pop(name))) for name, meaning in _LEVELS.items() if name in fields]
    for number, level in enumerate(as_items(fields.pop("tile_sizes", None))):
        levels.append(
            (f"level {number}", "a tile of the level above" if number else _LEVELS["workgroup"], _tile(level))
        )
    loops = _loops(user)
    rank = max([len(loops), *(len(tile) for _, _, tile in levels)])
    rows = [[escape(name), *(tile + [""] * rank)[:rank], meaning] for name, meaning, tile in levels]
    if len(loops) == rank:
        rows.insert(0, ["*whole loop*", *loops, f"of {code(user.name)}"])
    is_packed = "mma_kind" in fields and "subgroup" in (name for name, _, _ in levels)
    return paragraphs(
        "**Lowering config**: the tile of each loop at each level. A loop with 0 is not tiled there.",
        table(["Level", *(f"d{loop}" for loop in range(rank)), "Is the work of"], rows) if levels else None,
        "`subgroup` and `reduction` count matrix instructions, not elements." if is_packed else None,
        "\n".join(f"- {option}" for option in _options(fields)),
    )


def _tile(level: Attribute) -> list[str]:
    """A scalable size stands in brackets of its own."""
    sizes = (level.get("sizes") if isinstance(level, DictAttr | DialectAttr) else None) or level
    return [escape(size) for size in as_items(sizes)]


def _loops(op: Op) -> list[str]:
    """The trip count of each loop of a linalg op."""
    form = structured_form(op)
    if form is None or not form.is_consistent:
        return []
    shapes = [operand.type.shape if isinstance(operand.type, ShapedType) else () for operand in form.operands]
    return [
        str(next((size for at, dimension in form.loop_sources(loop) if (size := shapes[at][dimension])), "?"))
        + (" (reduced)" if iterator == "reduction" else "")
        for loop, iterator in enumerate(form.iterators)
    ]


def _options(fields: dict[str, Attribute]) -> Iterator[str]:
    for name, value in fields.items():
        written = code(name if str(value) == "unit" else f"{name} = {value}")
        yield f"{written}: {_OPTIONS[name]}" if name in _OPTIONS else written
