"""Shows what a dispatch or a call takes, while its operands are typed."""

from __future__ import annotations

from lsprotocol import types

from halflow_compiler.abi.printing import prototype_line
from halflow_compiler.abi.signature import signature_of
from halflow_lsp.documents.open_file import OpenFile
from halflow_lsp.features.call_site import CallSite, call_site_at
from halflow_lsp.presentation import markdown
from halflow_lsp.server.core import Server


def register(server: Server) -> None:
    options = types.SignatureHelpOptions(trigger_characters=["(", "[", ","], retrigger_characters=[")", "]"])
    server.answer(types.TEXT_DOCUMENT_SIGNATURE_HELP, signature_help, options)


def signature_help(file: OpenFile, params: types.SignatureHelpParams) -> types.SignatureHelp | None:
    site = call_site_at(file, file.offset(params.position))
    if site is None:
        return None
    label, parameters = site.title + site.brackets[0], []
    for position, parameter in enumerate(site.parameters):
        label += ", " if position else ""
        start = file.encoding.width(label)
        label += parameter.label
        parameters.append(types.ParameterInformation((start, file.encoding.width(label))))
    remark = _remark(site)
    signature = types.SignatureInformation(label + site.brackets[1], remark and markdown.content(remark), parameters)
    return types.SignatureHelp([signature], 0, site.active)


def _remark(site: CallSite) -> str | None:
    if site.brackets == "[]":
        return "The workload, from which the export computes its grid."
    if any(parameter.is_binding for parameter in site.parameters):
        return "Scalars fill the constants. Tensors, and then the results that are not tied, fill the bindings."
    signature = signature_of(site.callee)
    return markdown.code_block(prototype_line(signature), "c") if signature and signature.is_complete else None
