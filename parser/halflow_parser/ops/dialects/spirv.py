"""spirv: the dot products that IREE mixes into a kernel before it converts the whole to SPIR-V."""

from halflow_parser.ops.definitions import declare_alike, template

_TYPES = "attr-dict `:` type($vector1) `->` type($result)"

declare_alike(
    "spirv",
    template(
        "vector1, vector2: same(vector1) -> result",
        f"$vector1 `,` $vector2 (`,` stripped($format, spirv.packed_vector_format))? {_TYPES}",
    ),
    SDot="The dot product of two vectors of signed integers.",
    UDot="The dot product of two vectors of unsigned integers.",
    SUDot="The dot product of a vector of signed integers and one of unsigned integers.",
)
declare_alike(
    "spirv",
    template(
        "vector1, vector2: same(vector1), accumulator: same(result) -> result",
        f"$vector1 `,` $vector2 `,` $accumulator (`,` stripped($format, spirv.packed_vector_format))? {_TYPES}",
    ),
    SDotAccSat="Adds the dot product of two vectors of signed integers, and saturates.",
    UDotAccSat="Adds the dot product of two vectors of unsigned integers, and saturates.",
    SUDotAccSat="Adds the dot product of a vector of signed integers and one of unsigned integers, and saturates.",
)
