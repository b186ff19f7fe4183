"""The commands' arguments and answers, as docs/protocol.md describes them. Lines count from 0."""

from __future__ import annotations

from typing import Annotated, Literal, TypeVar

import msgspec
from lsprotocol import types
from msgspec import Meta, Struct

from halflow_lsp.server.core import RequestError

RUN = "halflow.runDispatch"
CANCEL = "halflow.cancelRun"
LIST = "halflow.listRuns"
READ = "halflow.readValue"
DID_RUN = "halflow/didRun"

T = TypeVar("T")

Index = Annotated[int, Meta(ge=0, lt=2**62)]
Triple = Annotated[tuple[Index, ...], Meta(min_length=1, max_length=3)]
Slice = tuple[Index, Index, Annotated[int, Meta(ge=1)]]
Status = Literal["done", "pass", "fail", "error", "cancelled"]


class _Message(Struct, frozen=True, rename="camel", omit_defaults=True, forbid_unknown_fields=True):
    pass


class FileArguments(_Message, frozen=True):
    uri: str


class RunArguments(_Message, frozen=True):
    uri: str
    function: str | None = None
    export: str | None = None
    line: Index | None = None  # the nearest is taken when several have the name
    case: Index = 0  # which of its run comments
    inputs: tuple[str, ...] | None = None
    workload: tuple[Index | str, ...] | None = None
    workgroup_count: Triple | None = None
    constants: tuple[int | float | str, ...] | None = None
    bindings: tuple[str, ...] | None = None
    workgroup: Triple | None = None
    values: tuple[str, ...] = ()  # to compute although fusion removes them
    compare_iree: bool = False
    emit: Literal["llvm", "asm"] | None = None

    def command(self, title: str, **changes: object) -> types.Command:
        return types.Command(title, RUN, arguments=[msgspec.to_builtins(msgspec.structs.replace(self, **changes))])


class ValueInfo(_Message, frozen=True):
    name: str
    type: str
    shape: tuple[int, ...]
    summary: str
    line: int


class Problem(_Message, frozen=True):
    message: str
    line: int


class RunAnswer(_Message, frozen=True):
    results: list[str]
    status: Status
    problems: list[Problem]
    values: list[ValueInfo]
    milliseconds: float
    request: RunArguments
    run: int
    version: int  # of the text that was run
    code: str | None = None


class Argument(_Message, frozen=True):
    field: Literal["inputs", "workload", "constants", "bindings"]
    name: str
    type: str
    value: str  # "" when it is left to be worked out from the kernel


class RunInfo(_Message, frozen=True):
    name: str
    request: RunArguments
    lines: list[tuple[int, int]]
    arguments: list[Argument]
    test: str | None = None


class ValueArguments(_Message, frozen=True):
    run: int
    value: Index
    slices: tuple[Slice, ...] | None = None
    save_to: str | None = None


class ValueAnswer(_Message, frozen=True):
    elements: list[str]
    expected: list[str] | None = None
    differs: list[bool] | None = None
    writers: list[tuple[int, int, int] | None] | None = None


def read_arguments(sent: object, kind: type[T]) -> T:
    try:
        return msgspec.convert(sent, kind)
    except msgspec.ValidationError as error:
        raise RequestError(f"The command's argument is wrong: {error}") from None
