"""Runs requests in other processes, so that native code never runs in the caller's process."""

from __future__ import annotations

import contextlib
import os
import platform
import select
import signal
import sys
import threading
import time
from collections.abc import Callable
from types import TracebackType

import msgspec

from halflow_runner.process import channel
from halflow_runner.process.forking import fork_for
from halflow_runner.process.processes import Child, Template, WorkerError
from halflow_runner.protocol.limits import COMPILE_SECONDS
from halflow_runner.protocol.outcomes import Outcome, Progress
from halflow_runner.protocol.requests import RunRequest

MAX_OUTPUT_BYTES = 1 << 20

# The child stops a slow kernel itself, to say where it was. This covers one that blocks or handles the signal.
_GRACE_SECONDS = 2.0
_POLL_MILLISECONDS = 20
_NOT_UNICODE = Outcome(status="refused", message="the text or an input is not valid Unicode")

ProgressListener = Callable[[Progress], None]


def why_unsupported() -> str | None:
    """What keeps this machine from running code, if anything."""
    if sys.platform == "linux" and platform.machine() == "x86_64" and sys.maxsize > 2**32:
        return None
    here = f"{platform.system()} on {platform.machine()}"
    return f"running needs Linux on x86-64, and this is {here}; checks and hovers work everywhere"


def run_once(request: RunRequest, on_progress: ProgressListener | None = None) -> Outcome:
    """For a process that has one thread. A fork of it needs neither a warm worker nor a copy of the text."""
    if refusal := refusal_to_run(request):
        return refusal
    try:
        _encode(request, with_text=False)  # a command line may hold any bytes
        child = fork_for(request)
    except UnicodeEncodeError:
        return _NOT_UNICODE
    except WorkerError as error:
        return Outcome(status="refused", message=str(error))
    try:
        return _Conversation(child, request, on_progress, None).finish(None)
    finally:
        child.end()


def _encode(request: RunRequest, *, with_text: bool) -> bytes:
    return channel.encode(channel.Order(request if with_text else msgspec.structs.replace(request, text=""), with_text))


def refusal_to_run(request: RunRequest) -> Outcome | None:
    reason = why_unsupported() if request.settings.is_trusted else "nothing is run in a workspace that is not trusted"
    return Outcome(status="refused", message=reason) if reason else None


class Runner:
    """Safe to share between threads; each run in progress has a child of its own."""

    def __init__(self, most_idle: int = 1) -> None:
        self._template = Template()
        self._most_idle = most_idle
        self._idle: list[Child] = []
        self._owner = os.getpid()
        self._lock = threading.Lock()

    def __enter__(self) -> Runner:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        self.close()

    def start(self) -> None:
        """Lets the worker warm up in the background. It returns at once, and runs nothing of the user's."""
        if why_unsupported() is None:
            with contextlib.suppress(WorkerError):
                self._template.start()

    def run(
        self,
        request: RunRequest,
        on_progress: ProgressListener | None = None,
        cancel: threading.Event | None = None,
    ) -> Outcome:
        """Blocks until the run ends. Setting `cancel` kills the child. Every failure comes back as an outcome."""
        if refusal := refusal_to_run(request):
            return refusal
        text = len(request.text), hash(request.text)
        while True:
            try:
                child = self._take_child(request.guards)
            except WorkerError as error:
                return Outcome(status="refused", message=str(error))
            try:
                encoded = _encode(request, with_text=child.last_text != text)
            except UnicodeEncodeError:
                self._give_back(child, is_reusable=True)
                return _NOT_UNICODE
            was_used, child.last_text = child.last_text is not None, text
            child.ran_unguarded |= not request.guards and not request.emit
            conversation = _Conversation(child, request, on_progress, cancel)
            try:
                outcome = conversation.finish(encoded)
            finally:
                self._give_back(child, conversation.is_reusable)
            # If a child dies before it runs anything, an earlier kernel may be to blame.
            if not (was_used and conversation.has_died and not outcome.started):
                return outcome

    def close(self) -> None:
        """Ends the worker and its children. A later run starts another."""
        if os.getpid() != self._owner:  # a fork of the caller, on its way out
            return
        with self._lock:
            idle, self._idle = self._idle, []
        for child in idle:
            child.end()
        self._template.stop()

    def _take_child(self, guards: bool) -> Child:
        with self._lock:
            idle = self._idle.pop() if self._idle else None
        if idle is not None:
            if idle.is_waiting() and not (guards and idle.ran_unguarded):
                return idle
            idle.end()
        return self._template.fork()

    def _give_back(self, child: Child, is_reusable: bool) -> None:
        with self._lock:
            if is_reusable and len(self._idle) < self._most_idle:
                self._idle.append(child)
                return
        child.end()


class _Conversation:
    """One request and the replies to it."""

    def __init__(
        self, child: Child, request: RunRequest, on_progress: ProgressListener | None, cancel: threading.Event | None
    ) -> None:
        self._child = child
        self._request = request
        self._on_progress = on_progress
        self._cancel = cancel or threading.Event()
        self._output = bytearray()
        self._is_running = False
        self._deadline = time.monotonic() + COMPILE_SECONDS
        self._has_started = False
        self.is_reusable = False
        self.has_died = False

    def finish(self, encoded_request: bytes | None) -> Outcome:
        """The request is None if the child has it already."""
        try:
            if encoded_request is not None:
                channel.send_encoded(self._child.connection, encoded_request)
            outcome = self._await_outcome()
        except (EOFError, OSError, MemoryError, msgspec.DecodeError):
            self.has_died = True
            self._read_output()
            outcome = Outcome(status="failed", message=_describe_death(self._child.end()))
        output = self._output[:MAX_OUTPUT_BYTES].decode(errors="replace")
        if len(self._output) > MAX_OUTPUT_BYTES:
            output += f"\n[output cut after {MAX_OUTPUT_BYTES:,} bytes]\n"
        return msgspec.structs.replace(outcome, output=output, started=outcome.started or self._has_started)

    def _await_outcome(self) -> Outcome:
        poller = select.poll()
        poller.register(self._child.connection, select.POLLIN)
        poller.register(self._child.output, select.POLLIN)
        while not self._cancel.is_set():
            ready = dict(poller.poll(_POLL_MILLISECONDS))
            if self._child.output.fileno() in ready and not self._read_output():
                poller.unregister(self._child.output)
            if self._child.connection.fileno() in ready:
                reply = channel.receive(self._child.connection, channel.REPLIES)
                if isinstance(reply, channel.Finished):
                    self._read_output()
                    self.is_reusable = reply.is_reusable
                    return reply.outcome
                self._note_progress(reply)
            elif time.monotonic() > self._deadline:
                return self._timed_out()
        return Outcome(status="cancelled", message="the run was cancelled")

    def _note_progress(self, progress: Progress) -> None:
        self._is_running = progress.stage == "running"
        self._has_started |= self._is_running
        allowed = 2 * self._request.settings.timeout + _GRACE_SECONDS if self._is_running else COMPILE_SECONDS
        self._deadline = time.monotonic() + allowed
        if self._on_progress is not None:
            self._on_progress(progress)

    def _read_output(self) -> bool:
        """False once the child has closed its end."""
        data = self._child.output.read(1 << 16)
        if data and len(self._output) <= MAX_OUTPUT_BYTES:
            self._output += data
        return data != b""

    def _timed_out(self) -> Outcome:
        if self._is_running:
            return Outcome(status="failed", message=f"the run did not end within {self._request.settings.timeout:g} s")
        return Outcome(status="failed", message=f"compiling made no progress for {COMPILE_SECONDS:g} s")


def _describe_death(code: int | None) -> str:
    if code is None:
        return "the worker was killed during the run"
    if code >= 0:
        return f"the program ended its process, with exit status {code}"
    if code == -signal.SIGKILL:
        return "the run was killed; the machine may be out of memory"
    return f"the run crashed: {signal.strsignal(-code)}"
