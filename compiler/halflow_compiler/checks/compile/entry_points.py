"""Host functions that IREE does not offer as they are written."""

from __future__ import annotations

from collections.abc import Iterator

from halflow_compiler.checks.edits import make_public
from halflow_compiler.checks.registry import Context, check
from halflow_compiler.checks.sites import name_location
from halflow_compiler.diagnostics import Diagnostic, Severity, rule
from halflow_compiler.model.executables import EXECUTABLES, MODULE, export_of
from halflow_compiler.model.footprints import bytes_of
from halflow_compiler.model.functions import FUNCTIONS, body_of, is_private, signature_of
from halflow_compiler.model.kernels import is_host_code
from halflow_parser.ir.attributes import DictAttr, TypeAttr, as_items
from halflow_parser.ir.symbols import symbols_of
from halflow_parser.ir.tree import DOCUMENT, Op
from halflow_parser.ir.types import F64, FloatType, IndexType, IntegerType, element_of

NOTHING_PUBLIC = rule(
    "compile/nothing-public",
    Severity.WARNING,
    "IREE removes private functions that nothing calls, and refuses a module of which nothing is left. Make the "
    "function that you want to run public.",
)
F64_ENTRY = rule(
    "compile/f64-entry",
    Severity.INFORMATION,
    "By default `iree-compile` turns every `f64` into `f32`, so a public function on `f64` refuses `f64` inputs and "
    "gives `f32` results. Compile with `--iree-input-demote-f64-to-f32=false`. halflow itself runs `f64` as `f64`.",
)
IGNORED_TIE = rule(
    "compile/ignored-tie",
    Severity.WARNING,
    "`iree.abi.tied` counts only on the results of an imported function. On an argument of an entry point it does "
    "nothing. `iree.abi.output = N` is what places result N in an argument's storage.",
)
ENTRY_ARGUMENT = rule(
    "compile/entry-argument",
    Severity.ERROR,
    "A public function cannot take or give an unranked tensor. An argument that is marked `iree.abi.output` or "
    "`iree.abi.transients` is storage: a `!hal.buffer` or a `!hal.buffer_view`, or for an output a tensor.",
)
VIEW_TOO_LARGE = rule(
    "compile/view-too-large",
    Severity.ERROR,
    "`hal.tensor.export` may present a tensor as another type, but not as a larger one. IREE compiles that, and stops "
    "at run time with OUT_OF_RANGE.",
)
_STORAGE_MARKS = ("iree.abi.output", "iree.abi.transients")


@check(DOCUMENT, MODULE)
def nothing_public(module: Op, _: Context) -> Iterator[Diagnostic]:
    members = list(symbols_of(module).values())
    defined = [op for op in members if op.name in FUNCTIONS and body_of(op)]
    is_whole_file = module.document.length == len(module.document.text) and module.parent in (None, module.document)
    if not (defined and is_whole_file and all(op.understood and is_private(op) for op in members)):
        return
    if not any(map(export_of, defined)) and not any(op.name == "util.initializer" for op in module.children):
        message = "every function of this module is private, so IREE has nothing to compile"
        yield NOTHING_PUBLIC.at(name_location(defined[-1]), message, fixes=make_public(defined[-1]))


@check("func.func", "util.func")
def entry_point(function: Op, _: Context) -> Iterator[Diagnostic]:
    signature, body = signature_of(function), body_of(function)
    if not signature or not body or is_private(function) or function.enclosing(*EXECUTABLES):
        return
    if F64 in map(element_of, (*signature.inputs, *signature.results)) and not function.document.is_dump:
        message = f"by default iree-compile makes @{function.symbol} take and give f32 in place of f64"
        yield F64_ENTRY.at(name_location(function), message, help="pass --iree-input-demote-f64-to-f32=false")
    unranked = [it for it in (*signature.inputs, *signature.results) if getattr(it, "container", None) == "tensor"]
    if unranked and body.ops and is_host_code(body.ops[0]):
        yield ENTRY_ARGUMENT.at(name_location(function), f"IREE cannot offer a function on {unranked[0]}")
    for argument, written in zip(body.entry.arguments, as_items(function.attributes.get("arg_attrs")), strict=False):
        if isinstance(written, DictAttr) and written.get("iree.abi.tied"):
            message = f"IREE ignores iree.abi.tied on {argument.name}"
            yield IGNORED_TIE.at(argument.location, message, help="use iree.abi.output to place a result in it")
        marks = [key for key in _STORAGE_MARKS if isinstance(written, DictAttr) and written.get(key)]
        if marks and isinstance(argument.type, FloatType | IndexType | IntegerType):
            message = f"{argument.name} is {argument.type}, but {marks[0]} marks storage"
            yield ENTRY_ARGUMENT.at(argument.location, message, help="pass a !hal.buffer")


@check("hal.tensor.export")
def view_too_large(op: Op, _: Context) -> Iterator[Diagnostic]:
    source, shown, dims = op.operand("source"), op.attributes.get("source_encoding"), op.operands("source_dims")
    if isinstance(shown, TypeAttr) and shown.type != source.type and not dims:
        wanted, held = bytes_of(shown.type, dims), bytes_of(source.type, dims)
        if wanted and held and wanted > held:
            message = f"{shown.type} takes {wanted:,} bytes, but {source.name} has {held:,}"
            yield VIEW_TOO_LARGE.at(op.attribute_location("source_encoding"), message)
