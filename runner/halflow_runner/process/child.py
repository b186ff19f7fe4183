"""The life of a process that runs requests."""

from __future__ import annotations

import gc
import resource
import socket
import traceback
from collections.abc import Iterable
from pathlib import Path

from halflow_runner.process import channel
from halflow_runner.process.session import Session
from halflow_runner.protocol.outcomes import Outcome
from halflow_runner.protocol.requests import RunRequest

_OBJECTS_BETWEEN_COLLECTIONS = 50_000  # trees and LLVM modules stay alive until the run ends
_NEVER = 2**31 - 1


def settle(*, for_one_run: bool = False) -> None:
    """Once all is imported. What has survived one collection is not worth another if it soon ends with the process."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    gc.freeze()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS, _NEVER if for_one_run else gc.get_threshold()[1])
    gc.enable()


def answer_all(requests: Iterable[RunRequest], connection: socket.socket) -> None:
    session = Session(lambda progress: channel.send(connection, progress))
    for request in requests:
        channel.send(connection, channel.Finished(_answer(session, request), session.is_reusable))
        del request  # or its inputs would live until the next one


def _answer(session: Session, request: RunRequest) -> Outcome:
    try:
        return session.run(request)
    except MemoryError:
        return Outcome(status="failed", message="there is not enough memory for this run")
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        where = f"{Path(place.filename).name}:{place.lineno}"
        return Outcome(status="failed", message=f"a bug in halflow: {type(error).__name__} at {where}: {error}")
