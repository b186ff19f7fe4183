"""arm_neon: the products of bytes that IREE uses on 64-bit Arm."""

from halflow_parser.ops.definitions import declare_alike, template

declare_alike(
    "arm_neon.intr",
    template(
        "acc: same(res), src1: vector, src2: same(src1) -> res: vector",
        "$acc `,` $src1 `,` $src2 attr-dict `:` type($src1) (`,` type($src2))? `to` type($res)",
    ),
    sdot="Adds the products of four neighbouring signed bytes to each lane.",
    smmla="Adds the product of two matrices of signed bytes.",
    ummla="Adds the product of two matrices of unsigned bytes.",
    usmmla="Adds the product of a matrix of unsigned bytes and one of signed bytes.",
)
