"""Replays a log. Most dumps show one function, which runs only inside what the earlier dumps showed around it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from msgspec import Struct, structs

from halflow_compiler.model.executables import EXECUTABLES, EXPORTS, MODULE, VARIANT, Kind
from halflow_compiler.model.functions import FUNCTIONS
from halflow_parser.files import digest
from halflow_runner.bisect.outline import BINARY, Part, chunks_of, names_in, read_outline, replaced, with_aliases
from halflow_runner.discovery.dumps import Dump

_AROUND_VARIANT = "hal.executable private @executable {\n  ", "\n}"


class Subject(Struct, frozen=True):
    """What is followed through the log: a kernel alone, or a host function with all that it dispatches."""

    name: str
    is_kernel: bool


class Stage(Struct, frozen=True, eq=False):
    """A subject as one dump leaves it."""

    dump: Dump
    subject: Subject
    call_name: str
    key: str  # equal for stages that are the same program
    interface: object  # see `Part.interface`
    file: Part
    holder: Part  # the part of the file that is run
    nesting: tuple[str, ...]  # the ops from the holder down to the one that the pass ran on
    export: Part | None = None  # of a kernel, as some dump up to this one showed it

    def with_next_export(self, stages: Sequence[Stage]) -> Stage | None:
        """A pass on a function may change the export too, such as its grid. Only a later dump shows that."""
        later = (it.export for it in stages if it.dump.line > self.dump.line and it.shows_export)
        if self.export is None or self.shows_export or (export := next(later, None)) is None:
            return None
        return self.with_export(export)

    def with_export(self, export: Part) -> Stage:
        path = next(path for path in self.holder.paths() if path[-1] is self.export)
        return structs.replace(self, holder=replaced(path, export)[0], export=export)

    @property
    def shows_export(self) -> bool:
        return self.export is not None and self.export.start >= self.dump.body.start

    def chunks(self, log: str) -> list[tuple[int, str]]:
        return _chunks(log, self.file, self.holder)

    def text(self, log: str) -> str:
        return "".join(text for _, text in self.chunks(log)) + "\n"


class Replay:
    def __init__(self, log: str) -> None:
        self._log = log
        self._files: list[Part] = []  # one, unless the log never shows the whole module
        self._keys: dict[Part, str] = {}  # of executables
        self._counting: dict[str, Part] = {}  # the last export of each kernel that had a count region
        self._host_key = ""
        self._program_keys: set[str] = set()

    def stages_after(self, dump: Dump) -> list[Stage]:
        """Takes in the next dump."""
        if dump.has_failed or self._log.find("vm.module", *dump.body) >= 0:
            return []
        path = self._put_in(read_outline(self._log, dump))
        return [*self._programs(dump, path), *self._kernels(dump, path)] if path else []

    def _put_in(self, file: Part) -> tuple[Part, ...]:
        """Gives the way down to what the dump shows."""
        if len(file.parts) == 1 and not file.aliases:
            (new,) = file.parts
            homes = [path for each in self._files for path in each.paths() if _is_earlier_form(path, new)]
            if len(homes) == 1:
                path = replaced(homes[0], new)
                self._files[self._files.index(homes[0][0])] = path[0]
                return path
            if homes:  # several variants have a function of this name, and the header does not say which
                return (file,)
        if not file.functions:
            return ()
        self._files = [*(each for each in self._files if each.functions.isdisjoint(file.functions)), file]
        return (file,)

    def _programs(self, dump: Dump, path: tuple[Part, ...]) -> Iterator[Stage]:
        """Not while kernels are being compiled: one may pack its data while the next does not yet."""
        file, paths = path[0], list(path[0].paths())
        if any(part.kind in (*EXECUTABLES, VARIANT) for part in path) or any(each[-1].kind == BINARY for each in paths):
            return
        inside = [each for each in paths if not any(part.kind in (*EXECUTABLES, VARIANT) for part in each[:-1])]
        entries = [part for *_, part in inside if part.is_entry and not part.is_kernel and part.kind != "llvm.func"]
        if not entries:
            return
        host_key = self._key(file, file, without=EXECUTABLES)
        executables = (self._executable_key(file, part) for *_, part in inside if part.kind in EXECUTABLES)
        key = digest("".join([host_key, *executables]).encode())
        is_compiling = any(each[-1].kind == VARIANT for each in paths) and host_key == self._host_key
        if not is_compiling or key in self._program_keys:
            self._host_key = host_key
            self._program_keys.add(key)
            for entry in entries:
                name = entry.symbol or ""
                yield Stage(dump, Subject(name, False), name, key, entry.interface, file, file, _nesting(path[1:]))

    def _kernels(self, dump: Dump, path: tuple[Part, ...]) -> Iterator[Stage]:
        file = path[0]
        for each in path[-1].paths(path[:-1]):
            function = each[-1]
            if function.kind not in FUNCTIONS or not function.functions:
                continue
            name = function.symbol or ""
            holders = [part for part in each if part.kind in (*EXECUTABLES, VARIANT)]
            exports = {part.symbol: part for part in holders[-1].parts if part.kind in EXPORTS} if holders else {}
            if name in exports or (function.is_kernel and not holders):
                holder = holders[0] if holders else file
                call_name = "::".join([*(part.symbol or "" for part in holders if part.kind == VARIANT), name])
                key = self._executable_key(file, holder) + call_name
                nesting = _nesting(path[each.index(holder) :] if holders else path[1:])
                subject, export = Subject(name, True), exports.get(name)
                stage = Stage(dump, subject, call_name, key, function.interface, file, holder, nesting, export)
                yield self._with_grid(stage)

    def _with_grid(self, stage: Stage) -> Stage:
        """Once host code computes the grid, an export loses its count region. The kernel then runs on its last one."""
        if stage.export is None:
            return stage
        text = "".join(text for _, text in chunks_of(self._log, stage.export))
        if "hal.return" not in text:
            last = self._counting.get(stage.subject.name)
            return stage.with_export(last) if last else stage
        if not names_in(text) & stage.file.aliases.keys():  # which a later dump may number in another way
            self._counting[stage.subject.name] = stage.export
        return stage

    def _executable_key(self, file: Part, holder: Part) -> str:
        if holder not in self._keys:
            self._keys[holder] = self._key(file, holder)
        return self._keys[holder]

    def _key(self, file: Part, holder: Part, without: tuple[str, ...] = ()) -> str:
        return digest("".join(text for _, text in _chunks(self._log, file, holder, without)).encode(errors="replace"))


def _is_earlier_form(path: tuple[Part, ...], new: Part) -> bool:
    old = path[-1]
    if (old.kind, old.symbol) != (new.kind, new.symbol):
        return False
    if new.kind == MODULE:
        holds_executables = any(part.kind in EXECUTABLES for part in new.parts)
        return len(path) > 2 and not holds_executables and not old.functions.isdisjoint(new.functions)
    return new.kind != VARIANT or not old.functions.isdisjoint(new.functions)


def _chunks(log: str, file: Part, holder: Part, without: tuple[str, ...] = ()) -> list[tuple[int, str]]:
    chunks = list(chunks_of(log, holder, 2 if holder.kind == VARIANT else 0, without))
    if holder.kind == VARIANT:
        chunks = [(chunks[0][0], _AROUND_VARIANT[0]), *chunks, (chunks[-1][0], _AROUND_VARIANT[1])]
    return with_aliases(log, file, chunks)


def _nesting(path: tuple[Part, ...]) -> tuple[str, ...]:
    kinds = tuple(part.kind for part in path)
    kinds = (Kind.HAL.value, *kinds) if kinds[:1] == (VARIANT,) else kinds
    return kinds if kinds[:1] == (MODULE,) else (MODULE, *kinds)
