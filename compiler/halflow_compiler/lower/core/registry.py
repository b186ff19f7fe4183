"""One lowering for each op, by name."""

from __future__ import annotations

import importlib
import pkgutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from llvmlite import ir

from halflow_compiler.backend.native import LoweringError
from halflow_compiler.lower.llvm.values import Lowered, MissingSizesError, UnsupportedTypeError
from halflow_parser.ir.tree import Op

OpLowering = Callable[[Any, Op], "Lowered | list[Lowered] | None"]  # takes a `Lowering`, which is built on this module
ElementwiseLowering = Callable[..., "ir.Value | list[ir.Value]"]
L = TypeVar("L", bound=OpLowering)
E = TypeVar("E", bound=ElementwiseLowering)

LOWERINGS: dict[str, OpLowering] = {}
ELEMENTWISE: dict[str, ElementwiseLowering] = {}
AFTER_BINDING: list[Callable[..., None]] = []  # `(cx, values)`, for the arguments of a block and the results of an op
AFTER_OP: list[Callable[..., None]] = []  # `(cx, op)`, once its results are bound
AFTER_ELEMENTWISE: list[Callable[..., None]] = []  # `(cx, op, operands, result)`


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


def import_modules(package: str, path: Iterable[str]) -> None:
    for module in pkgutil.iter_modules(path):
        importlib.import_module(f"{package}.{module.name}")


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
