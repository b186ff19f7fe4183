from __future__ import annotations

from collections.abc import Iterator

from halflow_compiler.abi.signature import CSignature
from halflow_compiler.checks.abi.c.boundary import check_signature
from halflow_compiler.checks.abi.c.externals import label
from halflow_compiler.checks.sites import name_location
from halflow_compiler.diagnostics import Diagnostic, Severity, rule
from halflow_parser.ir.types import DispatchTensorType, TensorType, Type, UnrankedType

RULE = rule(
    "abi/tensor-in-signature",
    Severity.ERROR,
    "A tensor has no address, so no calling convention can pass one to an external function; IREE fails with "
    "\"failed to legalize operation 'func.func'\". Take the binding as a memref, or call the function through "
    "`iree_codegen.ukernel.generic`, which accepts tensors.",
)


@check_signature
def tensor_in_signature(signature: CSignature) -> Iterator[Diagnostic]:
    for type_ in signature.bad_types:
        if _is_tensor(type_):
            yield RULE.at(
                name_location(signature.op),
                f"{label(signature)} is external, but `{type_}` has no C calling convention",
                help="use a memref, or call it with iree_codegen.ukernel.generic, which passes tensors as pointers",
            )
            return


def _is_tensor(type_: Type) -> bool:
    is_unranked = isinstance(type_, UnrankedType) and type_.container == "tensor"
    return is_unranked or isinstance(type_, TensorType | DispatchTensorType)
