"""Runs one request in a fork of the client itself."""

from __future__ import annotations

import gc
import os
import select
import signal
import socket
import sys
from pathlib import Path
from typing import NoReturn

from halflow_runner.machine.streams import STDIN
from halflow_runner.process.processes import SINGLE_THREADED, Child, WorkerError, adopt_streams, end_group, output_pipe
from halflow_runner.protocol.requests import RunRequest


def fork_for(request: RunRequest) -> Child:
    """A copy of this process, which must have one thread, at work on a request that need not be sent."""
    connection, their_connection = socket.socketpair()
    output, writer = output_pipe()
    their_lifeline, lifeline = os.pipe()
    try:
        pid = os.fork()
    except OSError as error:
        raise WorkerError(f"the worker cannot be started: {error}") from error
    if not pid:
        connection.close()
        output.close()
        os.close(lifeline)
        _run_alone(request, their_connection, writer, their_lifeline)
    their_connection.close()
    os.close(writer)
    os.close(their_lifeline)

    def kill() -> int:
        code = end_group(pid)
        os.close(lifeline)
        return code

    return Child(kill, connection, output)


def _run_alone(request: RunRequest, connection: socket.socket, output: int, lifeline: int) -> NoReturn:
    try:
        os.setsid()
        _die_with(lifeline)
        os.dup2(os.open(os.devnull, os.O_RDONLY), STDIN)
        adopt_streams(connection, output)
        os.environ.update(SINGLE_THREADED)
        # `python -m` searches the user's folder, whose `numpy.py` must not be imported.
        sys.path[:] = [folder for folder in sys.path if folder not in ("", str(Path.cwd()))]
        gc.disable()
        from halflow_runner.process import child  # only here: it loads numpy and LLVM

        child.settle(for_one_run=True)
        child.answer_all([request], connection)
    except Exception as error:
        print(f"halflow: the worker failed: {error}", file=sys.stderr, flush=True)
    finally:
        os._exit(1)


def _die_with(lifeline: int) -> None:
    """When the other end of the pipe closes, Linux kills this process and the compilers that it has started."""
    import fcntl  # which Windows lacks

    fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpid())
    fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
    if select.select([lifeline], [], [], 0)[0]:
        os._exit(1)
