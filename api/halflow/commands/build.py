"""`halflow build`."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

from msgspec.structs import replace

from halflow.checking import open_file
from halflow.paths import add_search_path_flag
from halflow.reports import print_reports, to_report
from halflow_compiler.abi.shipping import Result, search_path, shadows, ship_objects, short_path
from halflow_compiler.analysis.file import Analysis
from halflow_compiler.diagnostics import Severity
from halflow_parser.incremental.source import SourceFile
from halflow_runner.discovery.iree_commands import iree_commands


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, help="an MLIR file")
    parser.add_argument("--output-dir", type=Path, metavar="DIR", help="build the objects here, not beside the file")
    add_search_path_flag(parser)


def main(options: argparse.Namespace) -> int:
    """Only the commands go to standard output, so that it can be piped to a shell."""
    source, settings = open_file(options.file)
    path, file = options.file.absolute(), SourceFile(source.text)
    given = (folder.absolute() for folder in options.search_paths)
    settings = replace(settings, object_search_paths=(*given, *settings.object_search_paths))
    shipped = ship_objects(file.documents, path, settings, options.output_dir)
    for each in shipped:
        print(each.describe(Path.cwd()), file=sys.stderr)
    if any(each.result is Result.FAILED for each in shipped):
        return 1
    settings = replace(settings, object_search_paths=(*search_path(shipped), *settings.object_search_paths))
    analysis = Analysis(source.text, path, settings)
    found = [each for each in analysis.diagnostics() if each.severity in (Severity.ERROR, Severity.WARNING)]
    print_reports([to_report(each, str(options.file), file.lines) for each in found], file.lines, sys.stderr)
    if any(each.severity is Severity.ERROR for each in found):
        return 1
    if hidden := next(shadows(shipped, Path.cwd()), None):
        other = short_path(hidden, Path.cwd())
        print(f"halflow: IREE would link {other}, which it finds first; remove or rename that", file=sys.stderr)
        return 1
    module = (options.output_dir or path.parent).absolute() / f"{path.stem}.vmfb"
    print(*iree_commands(file, path, settings, shipped, module, Path.cwd()), sep="\n")
    return 0
