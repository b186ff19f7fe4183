"""Shows what a dispatch or a call takes, while its operands are typed."""

from __future__ import annotations

import functools

from lsprotocol import types

from halflow_compiler.abi.printing import prototype_line
from halflow_compiler.abi.signature import signature_of
from halflow_lsp.documents.open_file import OpenFile
from halflow_lsp.features.call_site import CallSite, call_site_at
from halflow_lsp.presentation import markdown
from halflow_lsp.server.core import Server


def register(server: Server) -> None:
    options = types.SignatureHelpOptions(trigger_characters=["(", "[", ","], retrigger_characters=[")", "]"])
    server.answer_in_turn(types.TEXT_DOCUMENT_SIGNATURE_HELP, functools.partial(signature_help, server), options)


def signature_help(server: Server, file: OpenFile, params: types.SignatureHelpParams) -> types.SignatureHelp | None:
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
    shown = remark and server.markup(remark, "signature_help.signature_information.documentation_format")
    # A signature's own `activeParameter` wins, and would be sent as null, which means that none is active.
    signature = types.SignatureInformation(label + site.brackets[1], shown, parameters, site.active)
    return types.SignatureHelp([signature], 0, site.active)


def _remark(site: CallSite) -> str | None:
    if site.brackets == "[]":
        return "The workload, from which the export computes its grid."
    if any(parameter.is_binding for parameter in site.parameters):
        return "Scalars fill the constants. Tensors, and then the results that are not tied, fill the bindings."
    signature = signature_of(site.callee)
    return markdown.code_block(prototype_line(signature), "c") if signature and signature.is_complete else None
