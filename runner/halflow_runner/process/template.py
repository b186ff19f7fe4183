"""The worker: imports the compiler once, then forks a child whenever the client asks."""

from __future__ import annotations

import contextlib
import ctypes
import gc
import os
import select
import signal
import socket
import sys
from collections.abc import Iterator
from typing import NoReturn

from msgspec.structs import replace

from halflow_runner.process import channel
from halflow_runner.process.channel import COMMAND, FORK
from halflow_runner.process.child import answer_all, settle
from halflow_runner.process.processes import adopt_streams, end_group
from halflow_runner.process.session import warm_up
from halflow_runner.protocol.requests import RunRequest

_PR_SET_PDEATHSIG = 1
_IDLE_SECONDS = 1.0


def serve(control: socket.socket) -> None:
    children: set[int] = set()
    with contextlib.suppress(ConnectionError):
        while True:
            data, descriptors, _, _ = socket.recv_fds(control, COMMAND.size, 2)
            if not data:
                break
            serial, command = COMMAND.unpack(data)
            if command == FORK:
                answer = _fork(control, *descriptors)
                children.add(answer)
            else:
                children.remove(command)
                answer = end_group(command)
            control.sendall(COMMAND.pack(serial, answer))
    for pid in children:
        end_group(pid)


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


def _live_as_child(parent: int, connection: socket.socket, output: int) -> NoReturn:
    try:
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        adopt_streams(connection, output)
        answer_all(_requests(parent, connection), connection)
    finally:
        os._exit(0)


def _requests(parent: int, connection: socket.socket) -> Iterator[RunRequest]:
    text = ""
    while os.getppid() == parent:
        if not select.select([connection], [], [], _IDLE_SECONDS)[0]:
            # While runs follow each other, malloc keeps what they free: fresh pages cost more than most kernels.
            gc.collect()
            ctypes.CDLL(None).malloc_trim(0)
        order = channel.receive(connection, channel.ORDERS)
        text = order.request.text if order.has_text else text
        yield replace(order.request, text=text)
        del order  # with its inputs


def main() -> None:
    warm_up()
    settle()
    serve(socket.socket(fileno=int(sys.argv[1])))
    os._exit(0)  # the client waits, and taking the interpreter apart is slow
