"""Writes the host function that IREE needs in order to run one export."""

from __future__ import annotations

import struct

from halflow_compiler.backend.native import ExportCall
from halflow_compiler.model.executables import EXECUTABLES, Export
from halflow_compiler.model.interface import interface_of
from halflow_compiler.model.lone_exports import Number, complete_constants, complete_workload, require_export
from halflow_parser.ir.tree import Op
from halflow_parser.ir.types import FloatType, Type
from halflow_runner.protocol.failures import RunRefusal

WRAPPER = "halflow_dispatch"

_SOURCE = """hal.executable.source private @halflow_kernel {{
  hal.executable.export public @{name} ordinal(0) layout({layout})
      count(%device: !hal.device) -> (index, index, index) {{
    {grid}
    hal.return %x, %y, %z : index, index, index
  }}
  builtin.module {{ {function}
  }}
}}"""


def with_wrapper(call: ExportCall) -> str:
    """The export's document, and in it `@WRAPPER`, which takes the bindings and returns those that can be written."""
    export = require_export(call.target)
    holder = export.op.enclosing(*EXECUTABLES) or export.op
    if export.path and call.workgroup_count:
        raise RunRefusal("IREE takes the grid from the count region: compare with --workload, not --workgroup_count")
    kernel = holder.extent.text if export.path else _as_executable(export, call)
    document, (start, end) = holder.document, holder.extent.span
    before, after = document.text[document.start : start], document.text[end : document.extent.span.end]
    return f"{before}{kernel}\n{_wrapper(export, call)}{after}"


def _as_executable(export: Export, call: ExportCall) -> str:
    holder: Op | None = next((op for op in interface_of(export).ops if "layout" in op.attribute_spans), None)
    if holder is None:
        raise RunRefusal(f"IREE needs a pipeline layout, and {export.label} has none")
    counts = zip("xyz", call.workgroup_count or (), strict=False)
    grid = "\n".join(f"%{axis} = arith.constant {count} : index" for axis, count in counts)
    layout = holder.attribute_location("layout").text
    grid = grid or "%x, %y, %z = iree_tensor_ext.dispatch.workgroup_count_from_slice()"
    return _SOURCE.format(name=export.name, layout=layout, grid=grid, function=export.op.extent.text)


def _wrapper(export: Export, call: ExportCall) -> str:
    interface, numbers = interface_of(export), complete_constants(export, call.constants)
    workload = {f"%w{n}": size for n, size in enumerate(complete_workload(export, call.workload, numbers))}
    constants = {f"%c{slot}": interface.constant_type(slot) for slot in range(len(numbers))}
    bindings = {f"%b{slot}": type_ for slot, type_ in enumerate(call.bindings)}
    written = [slot for slot in range(len(bindings)) if not interface.is_read_only(slot)]
    if not written:
        raise RunRefusal(f"{export.label} writes no binding, so there is nothing to compare")
    results = ", ".join(f"%r{slot}" for slot in written)
    types = ", ".join(str(call.bindings[slot]) for slot in written)
    operands: dict[str, Type] = {**constants, **bindings}
    lines = [
        f"func.func @{WRAPPER}({', '.join(f'{name}: {type_}' for name, type_ in bindings.items())}) -> ({types}) {{",
        *(f"{name} = arith.constant {size} : index" for name, size in workload.items()),
        *(
            f"{name} = arith.constant {_literal(n, t)} : {t}"
            for (name, t), n in zip(constants.items(), numbers, strict=True)
        ),
        f"{results} = flow.dispatch @{'::@'.join(export.path or ('halflow_kernel', export.name))}",
        f"[{', '.join(workload)}]" if workload else "",
        f"({', '.join(operands)}) : ({', '.join(map(str, operands.values()))})",
        f"-> ({', '.join(f'%b{slot}' for slot in written)})",
        f"return {results} : {types}\n}}",
    ]
    return "\n".join(lines)


def _literal(number: Number, type_: Type) -> str:
    if isinstance(type_, FloatType):
        return f"{number:.17e}"
    return str(struct.unpack("<i", struct.pack("<f", number))[0] if isinstance(number, float) else number)
