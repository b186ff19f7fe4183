"""`halflow bench`."""

from __future__ import annotations

import argparse
import json

from msgspec.structs import asdict, replace

from halflow.run_flags import add_call_flags, read_request
from halflow.running import conclude, run_with_progress
from halflow_runner.process.client import run_once


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_call_flags(parser)
    parser.add_argument("--format", choices=("text", "json"), default="text")


def main(options: argparse.Namespace) -> int:
    request, file = read_request(options)
    request = replace(request, guards=False, bench=True, max_elements=0)
    outcome = run_with_progress(run_once, request)
    if (timing := outcome.timing) is not None and options.format == "json":
        print(json.dumps({**asdict(timing), "compile_ms": outcome.compile_ms}))
    elif timing is not None:
        print(
            f"@{outcome.name}: median {timing.median_ms:.4g} ms, least {timing.min_ms:.4g} ms, "
            f"over {timing.runs} runs; compiled in {outcome.compile_ms:.0f} ms"
        )
    return conclude(outcome, file, request.text)
