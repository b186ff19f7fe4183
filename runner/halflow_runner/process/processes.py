"""Starts, connects and ends the template process and the children that run requests."""

from __future__ import annotations

import contextlib
import functools
import itertools
import os
import select
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Callable
from typing import BinaryIO

from halflow_runner.machine.streams import STDERR, STDOUT
from halflow_runner.process.channel import COMMAND, FORK, receive_exactly

_ANSWER_SECONDS = 120.0
# Collecting garbage during its imports would only delay the first run.
_START_TEMPLATE = "import gc; gc.disable(); from halflow_runner.process.template import main; main()"
_EXIT_SECONDS = 0.1
# A worker must stay single-threaded to fork safely, and numpy's BLAS starts threads when it is imported.
SINGLE_THREADED = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}


class WorkerError(Exception):
    """A process cannot be started."""


class Template:
    """A process that has imported the compiler. It ends, with its children, when its socket closes."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._control: socket.socket | None = None
        self._lock = threading.RLock()
        self._serials = itertools.count(1)

    def start(self) -> None:
        with self._lock:
            if self._process is not None and self._process.poll() is None:
                return
            self.stop()
            self._control, theirs = socket.socketpair()
            self._control.settimeout(_ANSWER_SECONDS)
            # -P: a `numpy.py` in the user's folder must not be imported.
            command = [sys.executable, "-P", "-c", _START_TEMPLATE, str(theirs.fileno())]
            try:
                self._process = subprocess.Popen(
                    command,
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.DEVNULL,
                    pass_fds=[theirs.fileno()],
                    env=os.environ | SINGLE_THREADED,
                    start_new_session=True,
                )
            except OSError as error:
                raise WorkerError(f"the worker cannot be started: {error}") from error
            finally:
                theirs.close()

    def stop(self) -> None:
        with self._lock:
            if self._control is not None:
                self._control.close()
            if self._process is not None:
                # Given a moment, it also ends the compilers that its children have started.
                with contextlib.suppress(subprocess.TimeoutExpired):
                    self._process.wait(_EXIT_SECONDS)
                self._process.kill()
                self._process.wait()
            self._process = self._control = None

    def fork(self) -> Child:
        """A fresh child. A template that has died is replaced."""
        connection, their_connection = socket.socketpair()
        output, writer = output_pipe()
        with self._lock, their_connection, os.fdopen(writer, "wb"):
            for _attempt in range(2):
                self.start()
                if pid := self._ask(FORK, their_connection.fileno(), writer):
                    return Child(functools.partial(self._end_child, self._process, pid), connection, output)
        connection.close()
        output.close()
        raise WorkerError("the worker ended as it started; its error output says why")

    def _end_child(self, parent: object, pid: int) -> int | None:
        with self._lock:
            return self._ask(pid) if parent is self._process else None

    def _ask(self, command: int, *descriptors: int) -> int | None:
        assert self._control is not None
        asked, answered, answer = next(self._serials), 0, 0
        try:
            socket.send_fds(self._control, [COMMAND.pack(asked, command)], descriptors)
            while answered != asked:
                answered, answer = COMMAND.unpack(receive_exactly(self._control, COMMAND.size))
        except (EOFError, OSError):
            self.stop()
            return None
        return answer


class Child:
    def __init__(self, kill: Callable[[], int | None], connection: socket.socket, output: BinaryIO) -> None:
        self._kill: Callable[[], int | None] | None = kill
        self.connection = connection
        self.output = output  # its stdout and stderr
        self.last_text: tuple[int, int] | None = None  # its length and hash, which keep no large text alive
        self.ran_unguarded = False  # so a stray write may have gone unnoticed
        connection.settimeout(_ANSWER_SECONDS)

    def is_waiting(self) -> bool:
        poller = select.poll()
        poller.register(self.connection, select.POLLIN)
        return not poller.poll(0)

    def end(self) -> int | None:
        """Kills it if it still lives. Gives its exit code, negative for a signal, if that is known."""
        kill, self._kill = self._kill, None
        code = kill() if kill else None
        self.connection.close()
        self.output.close()
        return code


def output_pipe() -> tuple[BinaryIO, int]:
    reader, writer = os.pipe()
    os.set_blocking(reader, False)
    return os.fdopen(reader, "rb", buffering=0), writer


def adopt_streams(connection: socket.socket, output: int) -> None:
    """For a new child: what it prints goes to the client."""
    os.dup2(output, STDOUT)
    os.dup2(output, STDERR)
    os.close(output)
    connection.set_inheritable(False)


def end_group(pid: int) -> int:
    """Kills a child with all that it has started, and gives its exit code."""
    for kill in (os.killpg, os.kill):  # a very young child has no group yet
        with contextlib.suppress(ProcessLookupError):
            kill(pid, signal.SIGKILL)
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
