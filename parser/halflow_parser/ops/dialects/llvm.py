"""llvm."""

from halflow_parser.ops.definitions import OpDefinition as Op
from halflow_parser.ops.definitions import declare, declare_alike, template

declare_alike(
    "llvm",
    template("arg -> res", "$arg attr-dict `:` type($arg) `to` type($res)", is_drifting=True, passes_address=True),
    inttoptr="An integer as a pointer.",
    ptrtoint="A pointer as an integer.",
)
declare_alike(
    "llvm.mlir",
    template("-> res", "attr-dict `:` type($res)", is_drifting=True),
    zero="A null pointer or a zero.",
    poison="A value that must not be relied on.",
    undef="A value whose bits are not defined.",
)
declare(
    Op("llvm.addrspacecast", "The same pointer in another address space.", views="*"),
    Op("llvm.atomicrmw", "Updates a value atomically, and gives the old one.", writes="*"),
    Op(
        "llvm.mlir.constant",
        "A constant.",
        "-> res",
        "`(` $value `)` attr-dict `:` type($res)",
        is_drifting=True,
        is_constant=True,
    ),
    Op(
        "llvm.alloca",
        "A pointer to new elements on the stack.",
        "arraySize -> res",
        "$arraySize `x` type-attribute($elem_type) attr-dict `:` `(` type($arraySize) `)` `->` type($res)",
        is_drifting=True,
    ),
    Op(
        "llvm.load",
        "Reads through a pointer.",
        "addr -> res",
        "$addr attr-dict `:` type($addr) `->` type($res)",
        is_drifting=True,
        reads="addr",
    ),
    Op(
        "llvm.store",
        "Writes through a pointer.",
        "value, addr",
        "$value `,` $addr attr-dict `:` type($value) `,` type($addr)",
        is_drifting=True,
        writes="addr",
    ),
    Op(
        "llvm.getelementptr",
        "A pointer moved by a number of elements.",
        "base, dynamicIndices* -> res",
        "(`inbounds` | `nuw` | `nusw` | `|`)* $base mixed($dynamicIndices, static_dynamicIndices) attr-dict "
        "`:` `(` type($base) (`,` type($dynamicIndices))? `)` `->` type($res) `,` type-attribute($elem_type)",
        is_drifting=True,
        views="base",
    ),
)
