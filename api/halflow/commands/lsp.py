"""Serve an editor over standard input and output."""

from __future__ import annotations

import argparse
import gc


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--stdio", action="store_true", help="accepted for editors that pass it; always on")


def main(options: argparse.Namespace) -> int:
    gc.disable()  # importing pygls makes many objects and no garbage; the server sets its own policy
    from halflow_lsp.main import serve

    serve()
