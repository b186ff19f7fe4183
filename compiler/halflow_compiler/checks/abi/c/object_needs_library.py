from __future__ import annotations

import re
from collections.abc import Iterator

from halflow_compiler.abi.library import Link
from halflow_compiler.abi.linker import embedded_files, surviving_references
from halflow_compiler.checks.abi.c.boundary import check_objects
from halflow_compiler.checks.abi.c.externals import file_label
from halflow_compiler.checks.wording import listed
from halflow_compiler.diagnostics import Diagnostic, Severity, rule
from halflow_parser.ir.tree import Op

RULE = rule(
    "abi/object-needs-library",
    Severity.ERROR,
    "An embedded ELF is linked without libc, libm or the compiler's support library. An object that calls `malloc`, "
    "`memcpy` or `expf` fails to link, even from an exported function that nobody calls. Define the function in a "
    "linked object, or compute the value in MLIR. Compile with `-ffreestanding -fno-stack-protector`, so that the "
    "compiler adds no calls of its own.",
)
# The linker defines the first ones itself; the last is reported as thread-local storage.
_NOT_FROM_A_LIBRARY = re.compile(
    r"_GLOBAL_OFFSET_TABLE_|_DYNAMIC|__dso_handle|__ehdr_start|__(start|stop)_\w+|__\w+_array_(start|end)|"
    r"__global_pointer\$|__tls_get_addr"
)
_ADVICE = (
    (r"__stack_chk_\w+", "compile with -fno-stack-protector"),
    (r"mem(cpy|move|set|cmp)", "define it in the C file, or copy in a loop and compile with -ffreestanding"),
    (r"(m|c|re|aligned_)alloc|free", "use the stack, or pass scratch memory from MLIR"),
    (r"(sqrt|fabs|copysign)f?", "call it with `__builtin_` before its name, which gives one instruction"),
    (r"__(extend|trunc)[hsd]f[hsd]f2", 'give the target `cpu_features = "+f16c"`, and compile with -mf16c'),
    (
        r"__cxa_\w+|__gxx_\w+|_Unwind_\w+|_Z(n[wa]|d[la]|TV|St).*",
        "compile with -fno-exceptions -fno-rtti -fno-threadsafe-statics, and use no C++ library",
    ),
    (r".*", "define what it needs in a linked object, or do that part in MLIR"),
)


@check_objects
def object_needs_library(unit: Op, link: Link) -> Iterator[Diagnostic]:
    files = embedded_files(unit, link) if link.is_fully_known else []
    for linked, file in files:
        missing = [
            name for name in file.undefined if not link.definer(name) and not _NOT_FROM_A_LIBRARY.fullmatch(name)
        ]
        surviving = surviving_references(unit, [each for _, each in files]) if missing else set()
        if missing := [name for name in missing if (file, name) in surviving]:
            names = listed(f"`{name}`" for name in missing)
            yield RULE.at(
                linked.reference.location,
                f"{file_label(linked, file)} needs {names}, but an embedded ELF is linked without any library",
                help=next(advice for pattern, advice in _ADVICE if re.fullmatch(pattern, missing[0], re.DOTALL)),
            )
