"""`halflow check`."""

from __future__ import annotations

import argparse
import sys
from collections import Counter
from pathlib import Path

from msgspec.structs import replace

from halflow.checking import InputError, all_diagnostics, settings_for, text_to_check
from halflow.cores import map_on_all_cores
from halflow.paths import add_search_path_flag, mlir_files
from halflow.reports import Report, as_json, print_reports, to_report
from halflow_compiler.analysis.file import Analysis
from halflow_compiler.analysis.fixes import fix_all
from halflow_compiler.analysis.second_opinion import SecondOpinion
from halflow_compiler.checks.wording import count
from halflow_parser.text.reading import UnreadableError, read_source, write_source


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", metavar="PATH", help="a file, or a folder to search for .mlir files")
    parser.add_argument("--format", choices=("text", "json", "sarif"), default="text")
    parser.add_argument("--fix", action="store_true", help="first apply the fixes that keep the meaning")
    add_search_path_flag(parser)


def main(options: argparse.Namespace) -> int:
    files = mlir_files(options.paths)
    reports: list[Report] = []
    unreadable = 0
    statuses: Counter[str] = Counter()
    for path in files:
        try:
            reports += _check_file(path, options, opinion := SecondOpinion())
            statuses[opinion.status] += 1
        except (InputError, UnreadableError) as error:
            print(f"halflow: {error}", file=sys.stderr)
            unreadable += 1
    if options.format == "json":
        print(as_json(reports))
    elif options.format == "sarif":
        from halflow.sarif import as_sarif

        print(as_sarif(reports))
    elif len(files) > unreadable or not files:
        sys.stdout.flush()
        print(_summary(reports, statuses), file=sys.stderr)
    return 2 if unreadable else int(any(report.severity == "error" for report in reports))


def _check_file(path: Path, options: argparse.Namespace, opinion: SecondOpinion) -> list[Report]:
    settings = settings_for(path)
    search_paths = (*(folder.absolute() for folder in options.search_paths), *settings.object_search_paths)
    settings = replace(settings, object_search_paths=search_paths)
    if options.fix:
        source = read_source(path, to_rewrite=True)
        fixed, applied = fix_all(Analysis(source.text, path.absolute(), settings))
        if applied:
            write_source(path, replace(source, text=fixed.file.text))
            print(f"{path}: fixed {count(applied, 'report')}", file=sys.stderr)
    analysis = Analysis(text_to_check(path, settings), path.absolute(), settings)
    found = all_diagnostics(analysis, opinion, map_on_all_cores)
    reports = [to_report(each, str(path), analysis.file.lines) for each in found]
    if options.format == "text":
        print_reports(reports, analysis.file.lines, sys.stdout)
    return reports


def _summary(reports: list[Report], statuses: Counter[str]) -> str:
    """`statuses` counts the files by which IREE was asked about them."""
    files, severities = statuses.total(), Counter(report.severity for report in reports)
    found = ", ".join(count(severities[name], name) for name in ("error", "warning") if severities[name])
    asked = "; ".join(said if n == files else f"{count(n, 'file')}: {said}" for said, n in statuses.most_common())
    return f"{found or 'no problems'} in {count(files, 'file')} ({asked})" if files else "no .mlir files found"
