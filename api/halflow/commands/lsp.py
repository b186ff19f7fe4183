"""Serve an editor over standard input and output."""

from __future__ import annotations

import argparse

from halflow import __version__
from halflow_lsp.start import start


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--stdio", action="store_true", help="accepted for editors that pass it; always on")


def main(options: argparse.Namespace) -> int:
    start(__version__)
