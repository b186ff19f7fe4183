"""Reports the errors that the parser left on an op."""

from collections.abc import Iterator

from halflow_compiler.checks.registry import ANY_OP, Context, check
from halflow_compiler.diagnostics import Diagnostic, Severity, rule
from halflow_parser.ir import notes
from halflow_parser.ir.tree import Location, Op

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
            yield broken.at(Location(op, note.start, note.end), note.detail)
