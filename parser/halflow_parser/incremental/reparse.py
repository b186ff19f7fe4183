"""Updates a document's tree after an edit by parsing only the ops around it.

The result always equals a fresh parse. Wherever that is in doubt, this module gives up, and the caller parses anew.
"""

from __future__ import annotations

import bisect
import re
from typing import NamedTuple

from halflow_parser.incremental.rebinding import rebind
from halflow_parser.incremental.splicing import Change, body_end, reusable_ops, splice
from halflow_parser.ir.tree import ALIAS, INVALID, Block, Document, Op
from halflow_parser.syntax import scanner
from halflow_parser.syntax.attributes.aliases import AliasScope
from halflow_parser.syntax.documents import index_aliases
from halflow_parser.syntax.names import has_loose_values, is_scope, resolve_names
from halflow_parser.syntax.structure import Parser

_CHARACTERS_PER_REPARSE = 1500  # reparsing one op costs as much as a fresh parse of this much text
_FEW_REPARSES = 12


class _Window(NamedTuple):
    """The ops of one block that were read again."""

    block: Block
    start: int
    first: int
    stop: int
    ops: list[Op]
    parser: Parser


class _Widen(Exception):
    """The op around the block must be read again too."""


def reparse(document: Document, change: Change) -> int | None:
    """Gives the number of ops read, or None if the tree is now unusable. `document.text` is already the new text."""
    alias_uses: set[int] = set()
    ops_read, reparses = 0, 0
    while (window := _read_window(document, change)) is not None:
        ops_read += window.parser.ops_read
        old_aliases = document.aliases
        for name in _commit(document, window, change):
            alias_uses.update(rebind(document, old_aliases.get(name), _mentions_after(document, name, window.start)))
        if reparses + len(alias_uses) > _FEW_REPARSES + document.length // _CHARACTERS_PER_REPARSE:
            break
        # An op with regions keeps those of its ops that the edit does not touch, so only its own text is up to date.
        alias_uses = {position for position in alias_uses if not any(_in_own_text(op, position) for op in window.ops)}
        if not alias_uses:
            return ops_read
        reparses += 1
        alias_uses.remove(position := min(alias_uses))
        change = Change(position + 1, position + 1, position + 1)
    return None


def _in_own_text(op: Op, position: int) -> bool:
    return 0 <= position - op.start < (op.regions[0].start if op.regions else op.length)


def _mentions_after(document: Document, name: str, start: int) -> list[int]:
    pattern = re.compile(re.escape(name) + r"(?![\w$.-])", re.ASCII)
    return [match.start() for match in pattern.finditer(document.text, start, document.offset + document.length)]


def _read_window(document: Document, change: Change) -> _Window | None:
    has_stray_brace = any(
        op.name == INVALID and document.text.startswith("}", change.moved(op.start)) for op in document.children
    )
    # Where indentation and braces agree, it makes no difference which we trust, and a missing `}` stays local.
    is_consistent = not document.is_misindented and not has_stray_brace
    for block in reversed(_blocks_around(document, change)):
        try:
            window = _read_ops(document, block, change, trusts_indentation=True) if is_consistent else None
            return window or _read_strictly(document, block, change)
        except _Widen:
            continue
    return None


def _read_strictly(document: Document, block: Block, change: Change) -> _Window | None:
    window = None if document.unclosed else _read_ops(document, block, change, trusts_indentation=False)
    return None if window is None or window.parser.unclosed else window


def _blocks_around(document: Document, change: Change) -> list[Block]:
    """The blocks that hold the whole change among their ops, the outermost first."""
    blocks, origin = [document.regions[0].entry], document.offset
    while True:
        ops = blocks[-1].ops
        index = bisect.bisect_right(ops, change.start - origin, key=lambda op: op.offset) - 1
        if index < 0 or ops[index] in document.unclosed:
            return blocks
        origin += ops[index].offset
        inner = (block for region in ops[index].regions for block in region.blocks)
        start, end = change.start - origin, change.old_end - origin
        found = next((block for block in inner if _body_start(block) <= start and end <= body_end(block)), None)
        if found is None or len(found.ops) == 0:
            return blocks
        blocks.append(found)


def _body_start(block: Block) -> int:
    if block.region.op.parent is None:
        return 0
    if block.label:
        return block.ops[0].offset + 1 if block.ops else block.region.end
    return block.region.start + 1


def _read_ops(document: Document, block: Block, change: Change, *, trusts_indentation: bool) -> _Window | None:
    """Reads from the first op that the change can affect, until it meets the start of an old op."""
    owner, ops = block.region.op, block.ops
    origin = owner.start
    first = _first_affected(document, block, change)
    if first > 0:
        start = origin + ops[first - 1].offset + ops[first - 1].length
    elif block.label:
        start = origin + ops[0].offset
    else:
        start = origin + _body_start(block)
    ancestors = [owner, *owner.ancestors()]
    top_level_start = ancestors[-2].offset + 1 if len(ancestors) > 1 else start - origin
    aliases = AliasScope(document.aliases, top_level_start)
    end = document.offset + document.length + change.growth
    parser = Parser(document.text, start, end, aliases, trusts_indentation=trusts_indentation)
    parser.op, parser.origin, parser.depth = owner, origin, len(ancestors) - 1
    if first == 0 and owner is not document and not _opens_alike(parser, block):
        raise _Widen
    parser.reusable = reusable_ops(document, block, first, change)

    fresh: list[Op] = []
    while not _at_block_end(parser, block):
        stop = bisect.bisect_left(ops, parser.position - change.growth - origin, first, key=lambda op: op.offset)
        is_old_start = stop < len(ops) and origin + ops[stop].offset + change.growth == parser.position
        if is_old_start and change.leaves_line_start(document.text, parser.position):
            return _Window(block, start, first, stop, fresh, parser)
        if parser.character == "}" and trusts_indentation:
            return None
        fresh.append(parser.read_op(block))
    if parser.position == origin + body_end(block) + change.growth and not parser.is_outdented(block.region):
        return _Window(block, start, first, len(ops), fresh, parser)
    if parser.character == "^" or block is not block.region.blocks[-1]:
        raise _Widen
    return None


def _at_block_end(parser: Parser, block: Block) -> bool:
    if parser.depth == 0:
        return not parser.character
    return parser.at_region_end(block.region) or parser.character == "^"


def _first_affected(document: Document, block: Block, change: Change) -> int:
    """An op looks at what follows it to see whether it ends, and a broken one may look further."""
    ops, origin, text = block.ops, block.region.op.start, document.text
    first = bisect.bisect_left(ops, change.start - origin, key=lambda op: op.offset + op.length)
    if first == 0:
        return 0
    previous = ops[first - 1]
    after = scanner.GAP.match(text, origin + previous.offset + previous.length)
    is_sound = previous.understood and not previous.notes and previous not in document.unclosed
    if first > 1 and not ops[first - 2].is_opaque and not ops[first - 2].understood:
        return first - 2
    return first if is_sound and after is not None and scanner.ITEM_START.match(text, after.end()) else first - 1


def _opens_alike(parser: Parser, block: Block) -> bool:
    """Whether the op around still takes the `{` for a region, with the same indentation."""
    region = block.region
    op = region.op
    if block.label:
        return not op.notes
    is_region = scanner.is_region_start(parser.text, parser.origin + region.start, parser.end)
    needs_no_lookahead = op.definition is not None and op.definition.is_symbol_table
    is_sound = not op.notes and (is_region or (needs_no_lookahead and op.understood and not op.is_generic))
    return is_sound and parser.character != "^" and parser.closing_indent() == region.closing_indent


def _commit(document: Document, window: _Window, change: Change) -> set[str]:
    """Puts the new ops into the tree, and gives the names of the aliases that changed."""
    block, parser = window.block, window.parser
    removed = block.ops[window.first : window.stop]
    if document.unclosed:
        gone = set(removed)
        document.unclosed = {op for op in document.unclosed if gone.isdisjoint([op, *op.ancestors()])}
    document.unclosed |= parser.unclosed
    document.is_misindented |= parser.is_misindented and not parser.trusts_indentation
    parser.adopt_reused_ops()
    splice(block, window.first, window.stop, window.ops, change.growth)

    owner, exchanged = block.region.op, [*removed, *window.ops]
    if any(op.symbol is not None for op in exchanged):
        owner.symbols = None
    if any(has_loose_values(op) or op.successors for op in exchanged):
        resolve_names(next(op for op in (owner, *owner.ancestors()) if is_scope(op)))
    aliases = {op.symbol for op in exchanged if op.name == ALIAS and op.symbol}
    if aliases:
        index_aliases(document)
    return aliases
