"""Serve an editor over standard input and output."""

from __future__ import annotations

import argparse

from halflow_lsp.main import serve


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--stdio", action="store_true", help="accepted for editors that pass it; always on")


def main(options: argparse.Namespace) -> int:
    serve()
