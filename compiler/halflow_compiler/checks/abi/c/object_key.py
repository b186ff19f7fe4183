from __future__ import annotations

from collections.abc import Iterator

from halflow_compiler.abi.library import Link
from halflow_compiler.abi.linker import direct_calls, is_unresolved, unmatched_object
from halflow_compiler.checks.abi.c.boundary import check_objects
from halflow_compiler.checks.abi.c.externals import label
from halflow_compiler.checks.sites import name_location
from halflow_compiler.diagnostics import Diagnostic, Related, Severity, rule
from halflow_compiler.model.targets import Target
from halflow_parser.ir.tree import Op

RULE = rule(
    "abi/object-key",
    Severity.ERROR,
    "A key of `#hal.executable.objects` applies when its backend and format equal the target's and each entry of its "
    "configuration is also in the target's. Under a key that does not apply the objects are dropped, and IREE "
    "reports only an undefined symbol. Use the target's own alias as the key.",
)


@check_objects
def object_key(unit: Op, link: Link) -> Iterator[Diagnostic]:
    reference = unmatched_object(unit, link)
    if reference is None or reference.key is None or link.target is None:
        return
    needed = [signature for signature in direct_calls(unit) if is_unresolved(signature, link)]
    if needed:
        yield RULE.at(
            reference.location,
            f"`{reference.path}` is not linked for the target {link.target.format}, "
            f"as its key {_difference(reference.key, link.target)}",
            related=[Related(name_location(each.op), f"{label(each)} is left undefined") for each in needed],
            help="list an object under that target itself",
        )


def _difference(key: Target, target: Target) -> str:
    if key.backend != target.backend:
        return f'has the backend "{key.backend}"'
    if key.format != target.format:
        return f'has the format "{key.format}"'
    name, value = next(entry for entry in key.configuration.entries if entry not in target.configuration.entries)
    actual = target.configuration.get(str(name))
    return f"has `{name} = {value}` where the target has {'none' if actual is None else f'`{actual}`'}"
