"""Finds the op that a symbol reference names."""

from __future__ import annotations

from collections.abc import Sequence

from halflow_parser.ir.tree import ALIAS, Op


def is_symbol_table(op: Op) -> bool:
    return op.parent is None or (op.definition is not None and op.definition.is_symbol_table)


def symbols_of(table: Op) -> dict[str, Op]:
    """The symbols defined directly in an op. Of two with one name, the first that is understood wins."""
    if table.symbols is None:
        symbols: dict[str, Op] = {}
        for op in table.children:
            if op.symbol is not None and op.name != ALIAS:
                earlier = symbols.setdefault(op.symbol, op)
                if op.understood and not earlier.understood:
                    symbols[op.symbol] = op
        table.symbols = symbols
    return table.symbols


def nearest_table(op: Op) -> Op:
    """The op in whose symbols a reference written on `op` starts."""
    return next((ancestor for ancestor in op.ancestors() if is_symbol_table(ancestor)), op)


def resolve_prefix(user: Op, path: Sequence[str]) -> list[Op]:
    """The op for each step of `@a::@b::@c`, as far as the steps exist."""
    found: list[Op] = []
    table = nearest_table(user)
    for name in path:
        step = symbols_of(table).get(name)
        if step is None:
            break
        found.append(table := step)
    return found


def resolve(user: Op, path: Sequence[str]) -> Op | None:
    found = resolve_prefix(user, path)
    return found[-1] if found and len(found) == len(path) else None
