"""The worker: whatever a run does, the caller gets an outcome and the next run works."""

import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from halflow_compiler.settings import Settings
from halflow_runner.process import channel, client
from halflow_runner.process.client import Runner
from halflow_runner.protocol.requests import FunctionCall, RunRequest
from support.kernels import each_element, write_c_program

GOOD = RunRequest(text=each_element(), call=FunctionCall("main", ("2xf32=1 2",)))


@pytest.fixture(scope="module")
def runner():
    with Runner() as runner:
        yield runner


def assert_works(runner):
    assert [result.text for result in runner.run(GOOD).results] == ["2xf32=2 4"]


def c_request(folder, body, before="", timeout=60):
    text, path = write_c_program(folder, body, before=before)
    return RunRequest(text=text, call=GOOD.call, path=path, settings=Settings(timeout=timeout))


def children_of(pid):
    return [
        int(child) for task in Path(f"/proc/{pid}/task").iterdir() for child in (task / "children").read_text().split()
    ]


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def assert_all_end(pids):
    deadline = time.monotonic() + 10
    while any(map(is_alive, pids)) and time.monotonic() < deadline:
        time.sleep(0.01)
    assert not any(map(is_alive, pids))


def worker_of(runner):
    return runner._template._process.pid


def test_progress_names_the_stages(runner):
    stages = []
    runner.run(GOOD, lambda progress: stages.append(progress.stage))
    assert list(dict.fromkeys(stages)) == ["parsing", "checking", "compiling", "running", "reading"]


def test_an_edited_text_is_run_as_it_is_now(runner):
    for op, result in (("addf", "2 4"), ("mulf", "1 4"), ("subf", "0 0"), ("addf", "2 4")):
        request = RunRequest(text=GOOD.text.replace("arith.addf", f"arith.{op}"), call=GOOD.call)
        assert runner.run(request).results[0].text == f"2xf32={result}"


def test_a_text_is_sent_to_a_child_only_once(runner, monkeypatch):
    sent, encode = [], channel.encode
    monkeypatch.setattr(channel, "encode", lambda order: sent.append(order.request.text) or encode(order))
    text = GOOD.text + "// again"
    for given, expected in [("1xf32=1", "1xf32=2"), ("1xf32=3", "1xf32=6")]:
        assert runner.run(RunRequest(text=text, call=FunctionCall("main", (given,)))).results[0].text == expected
    assert sent == [text, ""]


def test_an_edited_c_file_is_run_as_it_is_now(runner, tmp_path):
    for factor in (2, 3):
        request = c_request(tmp_path, f"for (size_t i = begin; i < end; i++) out[i] = {factor} * x[i];")
        assert runner.run(request).results[0].text == f"2xf32={factor} {2 * factor}"


def test_runs_at_the_same_time(runner):
    requests = [RunRequest(text=GOOD.text, call=FunctionCall("main", (f"1xf32={n}",))) for n in range(6)]
    with ThreadPoolExecutor(3) as pool:
        assert [each.results[0].text for each in pool.map(runner.run, requests)] == [f"1xf32={2 * n}" for n in range(6)]


def test_cancel_kills_the_child(runner, tmp_path):
    cancel, busy = threading.Event(), []

    def on_progress(progress):
        if progress.stage == "running":
            busy.extend(children_of(worker_of(runner)))
            cancel.set()

    assert (
        runner.run(c_request(tmp_path, 'for (;;) __asm__ volatile("nop");'), on_progress, cancel).status == "cancelled"
    )
    assert busy and not all(map(is_alive, busy))
    assert_works(runner)


def test_a_kernel_that_exits(runner, tmp_path):
    outcome = runner.run(c_request(tmp_path, "_exit(3);", "void _exit(int);"))
    assert (outcome.status, outcome.message) == ("failed", "the program ended its process, with exit status 3")
    assert_works(runner)


def test_a_kernel_that_ignores_the_alarm(runner, tmp_path, monkeypatch):
    monkeypatch.setattr(client, "_GRACE_SECONDS", 0.1)
    request = c_request(
        tmp_path, 'signal(14, (void *)1); for (;;) __asm__ volatile("nop");', "void *signal(int, void *);", 0.2
    )
    outcome = runner.run(request)
    assert (outcome.status, outcome.message) == ("failed", "the run did not end within 0.2 s")
    assert_works(runner)


def test_endless_output_is_cut(runner, tmp_path):
    body = 'for (int i = 0; i < 3000; i++) printf("%1000d", i); out[0] = out[1] = 0;'
    outcome = runner.run(c_request(tmp_path, body, "int printf(const char *, ...);"))
    assert outcome.status == "ok" and outcome.output.endswith("[output cut after 1,048,576 bytes]\n")
    assert runner.run(GOOD).output == ""


def test_a_used_child_that_dies_before_the_run_is_not_blamed_on_it(runner):
    assert_works(runner)
    victims = children_of(worker_of(runner))

    def on_progress(_progress):
        while victims:
            os.kill(victims.pop(), signal.SIGKILL)

    request = RunRequest(text=GOOD.text + "#padding = 1\n// -----\n" * 300, call=GOOD.call)
    assert runner.run(request, on_progress).status == "ok"


def test_a_killed_worker_is_replaced(runner):
    assert_works(runner)
    worker = worker_of(runner)
    children = children_of(worker)
    os.kill(worker, signal.SIGKILL)
    assert_all_end([worker, *children])
    assert_works(runner)


def test_no_process_outlives_a_killed_client(tmp_path):
    request = c_request(tmp_path, 'for (;;) __asm__ volatile("nop");')
    script = f"""
from halflow_runner.process.client import Runner
from halflow_runner.protocol.requests import FunctionCall, RunRequest
from pathlib import Path
path = Path({str(request.path)!r})
request = RunRequest(text=path.read_text(), call=FunctionCall("main", ("2xf32",)), path=path)
Runner().run(request, lambda progress: progress.stage == "running" and print(flush=True))
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as caller:
        caller.stdout.readline()
        (worker,) = children_of(caller.pid)
        children = children_of(worker)
        caller.kill()
    assert children
    assert_all_end([worker, *children])


def test_a_killed_command_takes_its_run_and_all_that_it_started_along(tmp_path):
    body = f'if (fork()) fclose(fopen("{tmp_path}/forked", "w")); for (;;) __asm__ volatile("nop");'
    request = c_request(tmp_path, body, before="#include <stdio.h>\n#include <unistd.h>\n")
    command = [sys.executable, "-m", "halflow", "run", request.path, "--input=1xf32", "--timeout=60"]
    with subprocess.Popen(command) as caller:
        while not (tmp_path / "forked").exists() and caller.poll() is None:
            time.sleep(0.01)
        (child,) = children_of(caller.pid)
        started = children_of(child)
        caller.kill()
    assert started
    assert_all_end([child, *started])


@pytest.mark.parametrize(
    ("body", "flag", "status", "words"),
    [
        ('printf("in C"); out[0] = 7;', "--input=1xf32", 0, "in C\nresult[0]: hal.buffer_view\n1xf32=7"),
        ("out[0] = getchar();", "--input=1xf32", 0, "1xf32=-1"),
        ("exit(3);", "--input=1xf32", 1, "with exit status 3"),
        ("", b"--input=\xff", 2, "not valid Unicode"),
    ],
)
def test_the_command_runs_in_a_fork_of_itself(tmp_path, body, flag, status, words):
    request = c_request(tmp_path, body, before="#include <stdio.h>\n#include <stdlib.h>\n")
    command = [sys.executable, "-m", "halflow", "run", request.path, flag]
    (tmp_path / "numpy.py").write_text("raise SystemExit('the folder of the user is searched')")
    done = subprocess.run(command, input="typed", capture_output=True, text=True, cwd=tmp_path)
    assert done.returncode == status and words in done.stdout + done.stderr


def test_an_untrusted_workspace_starts_nothing():
    runner = Runner()
    outcome = runner.run(RunRequest(text=GOOD.text, call=GOOD.call, settings=Settings(is_trusted=False)))
    assert outcome.status == "refused" and runner._template._process is None


def test_another_platform_is_told_what_is_missing(monkeypatch):
    monkeypatch.setattr("platform.machine", lambda: "aarch64")
    assert "needs Linux on x86-64, and this is Linux on aarch64" in Runner().run(GOOD).message
