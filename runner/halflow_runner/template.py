"""The worker: imports the compiler once, then forks a child whenever the client asks."""

from __future__ import annotations

import contextlib
import ctypes
import gc
import os
import resource
import signal
import socket
import sys
import traceback
from pathlib import Path
from typing import NoReturn

from halflow_runner import channel
from halflow_runner.channel import COMMAND, FORK
from halflow_runner.outcomes import Outcome
from halflow_runner.requests import RunRequest
from halflow_runner.session import Session, warm_up

_PR_SET_PDEATHSIG = 1
_OBJECTS_BETWEEN_COLLECTIONS = 50_000  # trees and LLVM modules stay alive until the run ends


def serve(control: socket.socket) -> None:
    children: set[int] = set()
    with contextlib.suppress(ConnectionError):
        while True:
            data, descriptors, _, _ = socket.recv_fds(control, COMMAND.size, 2)
            if not data:
                break
            (command,) = COMMAND.unpack(data)
            if command == FORK:
                answer = _fork(control, *descriptors)
                children.add(answer)
            else:
                children.remove(command)
                answer = _end(command)
            control.sendall(COMMAND.pack(answer))
    for pid in children:
        _end(pid)


def _fork(control: socket.socket, connection: int, output: int) -> int:
    parent = os.getpid()
    pid = os.fork()
    if pid == 0:
        control.close()
        _live_as_child(parent, socket.socket(fileno=connection), output)
    os.setpgid(pid, pid)  # so that ending it also ends a compiler that it started
    os.close(connection)
    os.close(output)
    return pid


def _end(pid: int) -> int:
    with contextlib.suppress(ProcessLookupError):
        os.killpg(pid, signal.SIGKILL)
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def _live_as_child(parent: int, connection: socket.socket, output: int) -> NoReturn:
    try:
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        os.dup2(output, sys.stdout.fileno())
        os.dup2(output, sys.stderr.fileno())
        os.close(output)
        connection.set_inheritable(False)
        session = Session(lambda progress: channel.send(connection, progress))
        while os.getppid() == parent:
            outcome = _answer(session, channel.receive(connection, channel.REQUESTS))
            channel.send(connection, channel.Finished(outcome, session.is_reusable))
    finally:
        os._exit(0)


def _answer(session: Session, request: RunRequest) -> Outcome:
    try:
        return session.run(request)
    except MemoryError:
        return Outcome(status="failed", message="there is not enough memory for this run")
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        where = f"{Path(place.filename).name}:{place.lineno}"
        return Outcome(status="failed", message=f"a bug in halflow: {type(error).__name__} at {where}: {error}")


def main() -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    warm_up()
    gc.freeze()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    gc.enable()
    serve(socket.socket(fileno=int(sys.argv[1])))
    os._exit(0)  # the client waits, and taking the interpreter apart is slow
