"""A stream export that goes by another name than its function."""

from __future__ import annotations

from collections.abc import Iterator

from halflow_compiler.checks.sites import export_check, name_location
from halflow_compiler.diagnostics import Diagnostic, Related, Severity, rule
from halflow_compiler.model.executables import Export, Kind

RENAMED_STREAM_EXPORT = rule(
    "dispatch/renamed-stream-export",
    Severity.WARNING,
    "A `stream.executable.export` that is renamed with `as` is valid, but IREE 3.14 crashes when it compiles one. The "
    "same on a flow export works. Give the function the name of the export.",
)


@export_check
def renamed_stream_export(export: Export) -> Iterator[Diagnostic]:
    if export.kind is Kind.STREAM and export.function and export.function_name != export.name:
        yield RENAMED_STREAM_EXPORT.at(
            name_location(export.op),
            f"@{export.function_name} is exported as {export.label}, which crashes IREE 3.14 in a stream.executable",
            related=[Related(name_location(export.function), "the function")],
            help=f"name the function {export.label}, and drop the `as`",
        )
