"""The native entry of a kernel of which the file has only machine code."""

from __future__ import annotations

from halflow_compiler.backend import optimize
from halflow_compiler.backend.native import FaultKind
from halflow_compiler.lower.core.guards import fault_if
from halflow_compiler.lower.core.unit import Unit
from halflow_compiler.lower.dialects.llvm.symbols import IMPORT_KEY
from halflow_compiler.lower.entries.kernel import kernel_entry
from halflow_compiler.lower.entries.lowered_kernel import cpu_arguments
from halflow_compiler.lower.host.binaries import library_in, stand_in
from halflow_compiler.lower.llvm.values import BYTE, INT32
from halflow_parser.ir.attributes import StringAttr


def lower_binary_kernel(unit: Unit) -> None:
    binary = unit.source.parent
    assert binary is not None and unit.kernel is not None
    library = library_in(binary)
    export, offset = library.exports[unit.kernel.name]
    unit.routines[library.symbol] = optimize.Source(library.module, optimize.Effort.NONE)
    imports = [stand_in(binary, **{IMPORT_KEY: StringAttr(name)}) for name in library.imports]
    with kernel_entry(unit) as cx:
        function = cx.b.advance(unit.external_data(library.symbol), BYTE, offset)
        status = cx.b.call_pointer(function, INT32, cpu_arguments(cx, export, imports))
        describe = "the kernel failed: it returned {}".format
        fault_if(cx, binary, cx.b.icmp_signed("!=", status, INT32(0)), FaultKind.ASSERT, describe, status)
