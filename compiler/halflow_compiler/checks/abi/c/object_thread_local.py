from __future__ import annotations

from collections.abc import Iterator

from halflow_compiler.abi.library import Link
from halflow_compiler.abi.linker import embedded_files
from halflow_compiler.checks.abi.c.boundary import check_objects
from halflow_compiler.checks.abi.c.externals import file_label
from halflow_compiler.diagnostics import Diagnostic, Severity, rule
from halflow_parser.ir.tree import Op

RULE = rule(
    "abi/object-thread-local",
    Severity.ERROR,
    "IREE's ELF loader has no thread-local storage. Depending on the compiler's flags, the link fails on "
    "`__tls_get_addr` or loading fails on a relocation. Use a local variable, or pass scratch memory from MLIR. "
    "Ordinary globals work, but every thread shares them.",
)


@check_objects
def object_thread_local(unit: Op, link: Link) -> Iterator[Diagnostic]:
    for linked, file in embedded_files(unit, link):
        if file.thread_locals:
            yield RULE.at(
                linked.reference.location,
                f"{file_label(linked, file)} has the thread-local variable `{file.thread_locals[0]}`, "
                "but an embedded ELF has no thread-local storage",
                help="use a local variable, or pass scratch memory from MLIR",
            )
