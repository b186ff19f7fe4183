import contextlib

import pytest

from halflow_runner.process.client import Runner


@pytest.fixture(scope="module")
def runner():
    with Runner(most_idle=2) as runner:
        yield runner


@pytest.fixture(autouse=True)
def _one_worker(runner, monkeypatch, tmp_path):
    """Starting a worker takes longer than any of these tests."""
    monkeypatch.setattr("halflow_runner.bisect.workers.Runner", lambda most_idle: contextlib.nullcontext(runner))
    monkeypatch.setattr("halflow.commands.run.run_once", runner.run)
    monkeypatch.chdir(tmp_path)
