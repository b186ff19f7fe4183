"""Older spellings of `#hal.device.target`."""

import re
from collections.abc import Iterator

from halflow_compiler.checks.legacy.rewriting import closing_of, rewrite, upgrade
from halflow_compiler.checks.registry import Context, check
from halflow_compiler.diagnostics import Diagnostic, Edit, Severity, rule
from halflow_compiler.model.spelling import code_of, part_of
from halflow_parser.ir.tree import ALIAS, Location, Op

RULE = rule(
    "legacy/device-target",
    Severity.INFORMATION,
    'A CPU device is now `#hal.device.target<"local", [targets]> : !hal.device`. Until 2024 its name was that of the '
    "backend, its targets stood in `{executable_targets = [...]}`, and it had no type.",
)

_DEVICE = re.compile(r'#hal\.device\.target(<)\s*"([^"]*)"')
_TARGETS = re.compile(r"\{(?P<before>[^{}]*?),?\s*\bexecutable_targets\s*=\s*(?P<list>\[)")
_NAMES = {"llvm-cpu": "local", "vmvx": "local", "rocm": "hip"}


@check(ALIAS, "builtin.module", "util.global")
def old_device(op: Op, _context: Context) -> Iterator[Diagnostic]:
    for name in op.attribute_spans:
        location = op.attribute_location(name)
        if location.end - location.start < 100_000 and "#hal.device.target" in location.text:
            code = code_of(location)
            for match in _DEVICE.finditer(code):
                yield from _device(location, code, match)


def _device(location: Location, code: str, match: re.Match[str]) -> Iterator[Diagnostic]:
    end = closing_of(code, match.start(1))
    if end is None:
        return
    changes: dict[str, list[Edit]] = {}
    if name := _NAMES.get(match[2]):
        changes[f'the device "{match[2]}" is now "{name}"'] = [Edit(part_of(location, *match.span(2)), name)]
    if edits := _listed_targets(location, code, match.end(), end):
        changes["a device's targets are now a plain list"] = edits
    if changes:
        # IREE infers the type, so its absence alone is no reason to change a file.
        is_typed = code[end + 1 :].lstrip().startswith(":")
        typed = [] if is_typed else [Edit(part_of(location, end + 1, end + 1), " : !hal.device")]
        fixes = upgrade(*(edit for edits in changes.values() for edit in edits), *typed)
        yield RULE.at(part_of(location, *match.span()), ", and ".join(changes), fixes=fixes)


def _listed_targets(location: Location, code: str, start: int, end: int) -> list[Edit]:
    """Moves the list out of the dictionary, which stays if it has other keys."""
    brace = code.find("{", start, end)
    found = _TARGETS.match(code, brace, end) if brace >= 0 and not code[start:brace].strip(", \t\r\n") else None
    list_end, brace_end = (closing_of(code, found.start("list")), closing_of(code, brace)) if found else (None, None)
    if found is None or list_end is None or brace_end is None:
        return []
    others = ", ".join(
        filter(None, (keys.strip(", \t\r\n") for keys in (found["before"], code[list_end + 1 : brace_end])))
    )
    return [
        rewrite(part_of(location, brace, found.start("list")), f"{{{others}}}, " if others else ""),
        rewrite(part_of(location, list_end + 1, brace_end + 1), ""),
    ]
