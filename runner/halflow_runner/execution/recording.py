"""Records what the host passes to its kernels, so that they can be run alone on the same."""

from __future__ import annotations

from halflow_compiler.backend import native
from halflow_compiler.model.dispatches import dispatch_of
from halflow_runner.machine.runtime import bytes_at, words_at
from halflow_runner.protocol.outcomes import Launch

_GRID_WORDS = 3


class LaunchRecorder:
    def __init__(self, most_bytes: int) -> None:
        self.launches: dict[str, Launch] = {}
        self._bytes_left = most_bytes

    def note(self, site: native.DispatchSite, launch: int) -> None:
        if site.name in self.launches or (dispatch := dispatch_of(site.op)) is None:
            return
        buffer_words = 2 * len(site.bindings)
        words = words_at(launch + 8 * _GRID_WORDS, buffer_words + len(dispatch.constants))
        addresses, sizes = words[:buffer_words:2], words[1:buffer_words:2]
        contents: tuple[bytes, ...] = ()
        if sum(sizes) <= self._bytes_left:
            self._bytes_left -= sum(sizes)
            contents = tuple(bytes_at(*buffer).tobytes() for buffer in zip(addresses, sizes, strict=True))
        self.launches[site.name] = Launch(tuple(words[buffer_words:]), contents)
