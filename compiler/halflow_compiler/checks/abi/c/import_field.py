from __future__ import annotations

import re
from collections.abc import Iterator

from halflow_compiler.abi.signature import FIELDS, Convention, CSignature, Linkage, field_names
from halflow_compiler.checks.abi.c.boundary import check_signature
from halflow_compiler.checks.abi.c.externals import attribute_location, label
from halflow_compiler.checks.wording import nearest_name
from halflow_compiler.diagnostics import Diagnostic, Edit, Fix, Severity, rule
from halflow_compiler.model.spelling import find_spelled

RULE = rule(
    "abi/import-field",
    Severity.ERROR,
    "`hal.import.fields` may name `processor_id` (a `uint32_t`) and `processor_data` (a pointer to eight "
    "`uint64_t`). Any other name crashes IREE's compiler. Pass other values, such as a workgroup id, as arguments. "
    "Under `hal.import.bitcode`, IREE can append fields only to a function that has a result and no "
    "`llvm.emit_c_interface`; any other fails to compile, with a message about an `llvm` op.",
)


@check_signature
def import_field(signature: CSignature) -> Iterator[Diagnostic]:
    if signature.linkage is Linkage.STATIC:
        return
    if signature.linkage is Linkage.BITCODE and any(parameter.part in FIELDS for parameter in signature.parameters):
        location = attribute_location(signature.op, "hal.import.fields")
        if signature.convention is Convention.C_INTERFACE:
            message = f"IREE cannot append fields to {label(signature)}, which has llvm.emit_c_interface"
            yield RULE.at(location, message, help="pass the memrefs as expanded descriptors or bare pointers")
        elif not signature.result_types:
            message = f"IREE cannot append fields to {label(signature)}, which returns nothing"
            yield RULE.at(location, message, help="give it an `i32` result, and return 0 from C")
    for name in field_names(signature.op):
        if name not in FIELDS:
            written = find_spelled(signature.op.extent, rf'hal\.import\.fields[^\]]*?"({re.escape(name)})"')
            nearest = nearest_name(name, [field.value for field in FIELDS])
            yield RULE.at(
                written or attribute_location(signature.op, "hal.import.fields"),
                f'{label(signature)} asks for the field "{name}", but IREE has only processor_id and processor_data',
                help=f'did you mean "{nearest}"?' if nearest else "pass the value as an ordinary argument",
                fixes=[Fix(f'Change to "{nearest}"', (Edit(written, nearest),))] if written and nearest else [],
            )
