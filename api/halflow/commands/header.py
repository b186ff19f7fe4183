"""Write the C prototypes that a file's external functions lower to."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

from halflow_compiler.abi.printing import external_signatures, header_text, stub_text
from halflow_compiler.abi.signature import CSignature
from halflow_parser.incremental.source import SourceFile
from halflow_parser.text.reading import UnreadableError, read_source


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, help="an MLIR file")
    parser.add_argument("--stubs", action="store_true", help="write definitions with empty bodies, not a header")


def main(options: argparse.Namespace) -> int:
    try:
        source = SourceFile(read_source(options.file).text)
    except UnreadableError as error:
        print(f"halflow: {error}", file=sys.stderr)
        return 2
    signatures = [signature for document in source.documents for signature in external_signatures(document)]
    complete = [signature for signature in signatures if signature.is_complete]
    print(stub_text(complete) if options.stubs else header_text(complete, options.file.name), end="")
    for signature in signatures:
        if not signature.is_complete:
            line, column = source.lines.position(signature.op.location.span.start)
            print(f"{options.file}:{line + 1}:{column + 1}: error: {_why_left_out(signature)}", file=sys.stderr)
    if not signatures:
        print(f"halflow: no dispatch in {options.file} declares an external function", file=sys.stderr)
    return 0 if len(complete) == len(signatures) else 1


def _why_left_out(signature: CSignature) -> str:
    return f"{signature.name} is left out: `{signature.bad_types[0]}` has no C form under {signature.convention}"
