"""Has lark build a grammar's LALR tables, and turns them into plain data."""

from __future__ import annotations

from typing import Any

from lark.common import ParserConf
from lark.grammar import Rule
from lark.load_grammar import load_grammar
from lark.parsers.lalr_analysis import LALR_Analyzer, Shift


def build_tables(text: str, starts: list[str]) -> Any:
    """For each state its actions (a state to shift to, or `~rule` to reduce by), the rules, and the entry points."""
    grammar, _ = load_grammar(text, "<grammar>", [], False)  # type: ignore[no-untyped-call]
    _, rules, _ = grammar.compile(starts, set())
    analyzer = LALR_Analyzer(ParserConf(rules, {}, starts))
    analyzer.compute_lalr()  # type: ignore[no-untyped-call]
    table, numbers = analyzer.parse_table, {rule: number for number, rule in enumerate(rules)}
    actions = [
        {str(symbol): target if action is Shift else ~numbers[target] for symbol, (action, target) in row.items()}
        for _, row in sorted(table.states.items())
    ]
    entries = {start: (table.start_states[start], table.end_states[start]) for start in starts}
    return actions, [_plain_rule(rule) for rule in rules], entries


def _plain_rule(rule: Rule) -> tuple[str, int, list[int | None], bool, str]:
    """Picks children as lark does: a `_TOKEN` is dropped, a `_rule` spliced in (`~index`), a missing `[x]` None."""
    picks: list[int | None] = []
    symbols = iter(enumerate(rule.expansion))
    for is_missing in rule.options.empty_indices or [False] * len(rule.expansion):
        if is_missing:
            picks.append(None)
            continue
        index, symbol = next(symbols)
        if not symbol.name.startswith("_"):
            picks.append(index)
        elif not symbol.is_term:
            picks.append(~index)
    origin = str(rule.origin.name)
    method = "" if origin.startswith("_") else str(rule.alias or origin)
    return origin, len(rule.expansion), picks, rule.options.expand1 and not rule.alias, method
