from __future__ import annotations

from collections.abc import Iterator

from halflow_compiler.abi.binary import ElfFile
from halflow_compiler.abi.library import Link
from halflow_compiler.abi.linker import embedded_files, surviving_references
from halflow_compiler.checks.abi.c.boundary import check_objects
from halflow_compiler.checks.abi.c.externals import file_label
from halflow_compiler.diagnostics import Diagnostic, Severity, rule
from halflow_parser.ir.tree import Op

RULE = rule(
    "abi/object-not-loadable",
    Severity.ERROR,
    "The object links, but IREE's own ELF loader cannot load the result. It crashes on a constructor, which any C++ "
    "global that is not a constant also has. It refuses a weak symbol that nothing defines, and code that is "
    "writable. It does not resolve an `ifunc`, as `target_clones` makes them, and calls the resolver in its place.",
)


@check_objects
def object_not_loadable(unit: Op, link: Link) -> Iterator[Diagnostic]:
    files = embedded_files(unit, link)
    for linked, file in files:
        weak = [name for name in file.weak_references if link.is_fully_known and not link.definer(name)]
        surviving = surviving_references(unit, [each for _, each in files]) if weak else set()
        for problem, advice in _problems(file, [name for name in weak if (file, name) in surviving]):
            yield RULE.at(linked.reference.location, f"{file_label(linked, file)} {problem}", help=advice)


def _problems(file: ElfFile, undefined: list[str]) -> Iterator[tuple[str, str]]:
    if file.has_constructors:
        yield (
            "has a constructor, on which IREE's loader crashes",
            "make its globals constants, or set them in the kernel",
        )
    if undefined:
        yield (
            f"refers to the weak symbol `{undefined[0]}`, but IREE's loader refuses one that nothing defines",
            'define it, or declare it with `visibility("hidden")`',
        )
    if indirect := next((symbol for symbol in file.symbols.values() if symbol.is_indirect), None):
        yield (
            f"makes `{indirect.name}` an ifunc, which IREE's loader does not resolve",
            "choose the implementation in C, from the `processor_data` of hal.import.fields",
        )
    if file.has_writable_code:
        yield (
            "has a section that is both writable and executable, which IREE's loader refuses",
            "keep code and data apart",
        )
