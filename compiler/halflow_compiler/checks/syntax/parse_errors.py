"""Reports the errors that the parser left on an op."""

from collections.abc import Iterator

from halflow_compiler.checks.registry import ANY_OP, Context, check
from halflow_compiler.checks.syntax.unknown_names import wrong_word
from halflow_compiler.diagnostics import Diagnostic, Severity, rule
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


@check(ANY_OP)
def parse_errors(op: Op, _context: Context) -> Iterator[Diagnostic]:
    for note in op.notes:
        if broken := _RULES.get(note.kind):
            place = Location(op, note.start, note.end)
            is_word = note.kind == notes.SYNTAX and place.text.isidentifier()
            words = [*(clause_words(op.definition) if op.definition else ()), *_BUILTIN_WORDS] if is_word else []
            yield wrong_word(
                broken,
                place,
                note.detail,
                (word for word in words if is_one_slip(place.text, word)),
                lists_choices=False,
            )
