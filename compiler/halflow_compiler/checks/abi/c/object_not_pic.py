from __future__ import annotations

from collections.abc import Iterator

from halflow_compiler.abi.library import Link
from halflow_compiler.abi.linker import embedded_files
from halflow_compiler.checks.abi.c.boundary import check_objects
from halflow_compiler.checks.abi.c.externals import file_label
from halflow_compiler.diagnostics import Diagnostic, Severity, rule
from halflow_parser.ir.tree import Op

RULE = rule(
    "abi/object-not-pic",
    Severity.ERROR,
    "An executable is a shared library, so its objects must be position independent. Without `-fPIC` the link "
    "fails as soon as the code addresses a table or a global; `-fPIE`, the default of many compilers, is not enough.",
)


@check_objects
def object_not_pic(unit: Op, link: Link) -> Iterator[Diagnostic]:
    for linked, file in embedded_files(unit, link):
        if file.absolute_references:
            yield RULE.at(
                linked.reference.location,
                f"{file_label(linked, file)} addresses `{file.absolute_references[0]}` in a way that needs a fixed "
                "load address, but IREE links it into a shared library",
                help="compile it with -fPIC",
            )
