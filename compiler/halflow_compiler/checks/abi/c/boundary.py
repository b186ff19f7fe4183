"""Registers checks of calls to C, and gives them the signatures and objects to look at."""

from __future__ import annotations

import functools
import weakref
from collections.abc import Callable, Iterable

from halflow_compiler.abi.calls import UKERNEL, calls_to, is_external
from halflow_compiler.abi.library import Link, links_of
from halflow_compiler.abi.objects import LINK_UNITS, declared_objects, link_unit_of
from halflow_compiler.abi.signature import CSignature, signature_of
from halflow_compiler.checks.registry import Check, Context, check
from halflow_compiler.diagnostics import Diagnostic
from halflow_parser.ir.tree import Op

EXTERNALS = ("func.func", UKERNEL)

# A context lasts for one round of checks, which then look at the disk once between them.
_LINKS: weakref.WeakKeyDictionary[Context, dict[Op | None, list[Link]]] = weakref.WeakKeyDictionary()


def checked_links(op: Op, context: Context) -> list[Link]:
    known, unit = _LINKS.setdefault(context, {}), link_unit_of(op)
    if unit not in known:
        known[unit] = links_of(op, context.path, context.settings)
        context.depend_on(*(path for link in known[unit] for linked in link.objects for path in linked.consulted))
    return known[unit]


def check_signature(function: Callable[[CSignature], Iterable[Diagnostic]]) -> Check:
    """Registers a check of each declaration that a kernel calls. IREE drops the others unread."""

    @check(*EXTERNALS)
    @functools.wraps(function)
    def run(op: Op, _context: Context) -> Iterable[Diagnostic]:
        signature = signature_of(op)
        return function(signature) if signature and _is_called_by_kernel(signature) else ()

    return run


def check_linked(function: Callable[[CSignature, Link], Iterable[Diagnostic]]) -> Check:
    """Registers a check of each declaration against its objects, up to the first CPU target on which it fails."""

    @check(*EXTERNALS)
    @functools.wraps(function)
    def run(op: Op, context: Context) -> Iterable[Diagnostic]:
        for link in checked_links(op, context) if op.name == UKERNEL or is_external(op) else ():
            signature = signature_of(op, link.processor)
            if signature and link.is_cpu and (found := list(function(signature, link))):
                return found
        return ()

    return run


def check_objects(function: Callable[[Op, Link], Iterable[Diagnostic]]) -> Check:
    """Registers a check of the objects of a link unit, for each of its targets."""

    @check(*LINK_UNITS)
    @functools.wraps(function)
    def run(unit: Op, context: Context) -> Iterable[Diagnostic]:
        each = checked_links(unit, context) if declared_objects(unit) else ()
        return dict.fromkeys(found for link in each for found in function(unit, link))

    return run


def _is_called_by_kernel(signature: CSignature) -> bool:
    if link_unit_of(signature.op) is not None:
        return bool(calls_to(signature.op))
    # Outside an executable, only these attributes tell a kernel's import from one of the host program.
    return signature.op.name == UKERNEL or any(
        name.startswith("hal.import.") or name == "llvm.bareptr" for name in signature.op.attributes
    )
