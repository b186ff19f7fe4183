"""Reports the errors that the parser left on an op."""

from collections.abc import Iterator

from halflow_compiler.checks.registry import UNUSUAL_OP, Context, check
from halflow_compiler.checks.syntax.unknown_names import BODY, wrong_word
from halflow_compiler.diagnostics import Diagnostic, Rule, Severity, rule
from halflow_compiler.model.spelling import code_of
from halflow_parser.ir import notes
from halflow_parser.ir.tree import Location, Op
from halflow_parser.ops.vocabulary import is_one_slip
from halflow_parser.syntax.snippets import clause_words

_BUILTIN_WORDS = (
    "affine_map",
    "complex",
    "dense",
    "false",
    "index",
    "memref",
    "strided",
    "tensor",
    "true",
    "vector",
    "return",
    "module",
)
_RULES = {
    notes.SYNTAX: rule(
        "syntax/invalid",
        Severity.ERROR,
        "The text is not MLIR, or an op that halflow knows does not follow its format. The rest of the file is still "
        "checked. An op that halflow does not know is reported only if its brackets or strings do not close.",
    ),
    notes.LIMIT: rule(
        "syntax/limit",
        Severity.ERROR,
        "The text is nested more deeply, or expands further, than halflow reads. See [limits](limits.md).",
    ),
    notes.LITERAL: rule(
        "type/literal",
        Severity.ERROR,
        "A constant does not fit its type: `1 : f32` needs a decimal point, `300 : i8` is out of range, and a "
        "`dense<...>` list must have the shape of its tensor.",
    ),
    notes.PROPERTY: BODY,
    notes.RESULT_COUNT: rule(
        "ssa/result-count",
        Severity.ERROR,
        "The names before `=` must match the op's results one for one. `%r:2` names two, used as `%r#0` and `%r#1`.",
    ),
    notes.TIED_OPERAND: rule(
        "ssa/tied-operand",
        Severity.ERROR,
        "A result written as `-> %x` reuses the storage of the operand `%x`, so `%x` must be one of the op's operands.",
    ),
}


@check(UNUSUAL_OP)
def parse_errors(op: Op, _context: Context) -> Iterator[Diagnostic]:
    for note in op.notes:
        if broken := _RULES.get(note.kind):
            place = Location(op, note.start, note.end)
            is_word = note.kind == notes.SYNTAX and place.text.isidentifier()
            yield _unexpected_word(broken, place, note.detail) if is_word else broken.at(place, note.detail)


def _unexpected_word(broken: Rule, place: Location, message: str) -> Diagnostic:
    op, word = place.op, place.text
    clauses = clause_words(op.definition) if op.definition else []
    if (
        word in clauses
        and "attributes" in clauses[clauses.index(word) :]
        and "attributes" in code_of(Location(op, 0, place.start))
    ):
        return broken.at(place, message, help=f"`{word}` comes before the op's attributes")
    slips = (other for other in (*clauses, *_BUILTIN_WORDS) if is_one_slip(word, other))
    return wrong_word(broken, place, message, slips, lists_choices=False)
