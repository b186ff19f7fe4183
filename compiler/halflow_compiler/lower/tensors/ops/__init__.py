"""The lowerings of ops on tensors. Importing this package registers them."""

from halflow_compiler.lower.tensors.ops import (
    attention,
    creation,
    extensions,
    forall,
    packing,
    reshapes,
    slices,
    softmax,
    sorting,
    structured,
)

__all__ = [
    "attention",
    "creation",
    "extensions",
    "forall",
    "packing",
    "reshapes",
    "slices",
    "softmax",
    "sorting",
    "structured",
]
