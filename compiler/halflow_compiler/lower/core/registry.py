"""One lowering for each op, by name."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, TypeVar

from llvmlite import ir

from halflow_compiler.backend.native import LoweringError
from halflow_compiler.lower.llvm.values import Lowered, MissingSizesError, UnsupportedTypeError
from halflow_parser.ir.tree import Op

if TYPE_CHECKING:
    from halflow_compiler.lower.core.context import Lowering

OpLowering = Callable[["Lowering", Op], "Lowered | list[Lowered] | None"]
ElementwiseLowering = Callable[..., "ir.Value | list[ir.Value]"]
L = TypeVar("L", bound=OpLowering)
E = TypeVar("E", bound=ElementwiseLowering)

LOWERINGS: dict[str, OpLowering] = {}
ELEMENTWISE: dict[str, ElementwiseLowering] = {}


def lowers(*names: str) -> Callable[[L], L]:
    """Registers `lower(cx, op)`. It returns the op's result or results, or None once it has bound them itself."""

    def register(lowering: L) -> L:
        LOWERINGS.update(dict.fromkeys(names, lowering))
        return lowering

    return register


def elementwise(*names: str) -> Callable[[E], E]:
    """Registers `lower(cx, op, *operands)`, whose operands are all scalars or all LLVM vectors of one width."""

    def register(lowering: E) -> E:
        ELEMENTWISE.update(dict.fromkeys(names, lowering))
        return lowering

    return register


def unsupported(op: Op, reason: str = "") -> LoweringError:
    """`reason` continues the sentence: "with a scalable vector"."""
    return LoweringError(op.location, f"halflow cannot run `{op.name}` {reason}".rstrip())


@contextmanager
def naming_types(op: Op) -> Iterator[None]:
    """Blames an op for a type that cannot be lowered."""
    try:
        yield
    except UnsupportedTypeError as error:
        raise unsupported(op, f"on values of type {error}") from None
    except MissingSizesError as error:
        raise LoweringError(op.location, f"`{op.name}` does not give a size for each `?` of {error}") from None
