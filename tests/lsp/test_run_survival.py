"""Whatever a kernel does, the server goes on answering and leaves no process behind."""

import asyncio
import contextlib
import os
import signal
from pathlib import Path

import pytest
import pytest_asyncio
from lsprotocol import types

from support.lsp import eventually, start_editor
from support.lsp_runs import (
    CRASH,
    FINE,
    PRINT,
    SPIN,
    actions,
    descendants,
    execute,
    is_alive,
    lenses,
    open_act,
    resident_kilobytes,
    run,
    server_pid,
)

pytestmark = pytest.mark.asyncio(loop_scope="module")
FOREVER = {"timeout": 600}


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def file(tmp_path_factory):
    async with start_editor(settings=FOREVER) as editor:
        yield await open_act(editor, tmp_path_factory.mktemp("act"))


async def assert_runs_again(file):
    assert (await run(file, inputs=[FINE]))["results"] == ["1xi32=42"]


async def reported(file, code):
    diagnostics = await file.diagnostics(lambda diagnostics: code in [each.code for each in diagnostics])
    (found,) = (each for each in diagnostics if each.code.startswith("run/"))
    return found


async def start_spinning(file, request_id=None):
    """The pending answer and the progress token, once native code runs."""
    reports = file.client.progress_reports
    known = set(reports)
    params = types.ExecuteCommandParams(
        "halflow.runDispatch", [{"uri": file.uri, "function": "main", "inputs": [SPIN]}]
    )
    answer = asyncio.wrap_future(
        file.client.protocol.send_request("workspace/executeCommand", params, msg_id=request_id)
    )

    def running():
        return [token for token in set(reports) - known if "running" in str(reports[token][1:]).lower()]

    await eventually(running)
    return answer, running()[0]


def spinner_of(file):
    """The child that runs the kernel: the only one of the server's grandchildren that is not asleep."""
    _worker, *children = descendants(server_pid(file.editor))
    return max(children, key=lambda pid: int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11]))


async def test_a_segfault_gives_a_located_message(file):
    assert (await run(file, inputs=[CRASH]))["status"] == "error"
    found = await reported(file, "run/crash")
    assert "func.call @act_in_c" in file.line_of(found.range)
    assert "act.c" in [Path(other.location.uri).name for other in found.related_information]
    assert "act_in_c" in file.client.messages[-1].message
    await assert_runs_again(file)


async def test_a_kernel_that_never_returns_gives_a_message(file):
    file.editor.configure(timeout=0.2)
    answer = await run(file, inputs=[SPIN])
    file.editor.configure(**FOREVER)
    assert answer["status"] == "error"
    assert "0.2 s" in file.client.messages[-1].message
    assert "func.call @act_in_c" in file.line_of((await reported(file, "run/timeout")).range)
    await assert_runs_again(file)


async def test_what_a_kernel_prints_goes_to_the_log(file):
    assert (await run(file, inputs=[PRINT]))["results"] == ["1xi32=42"]
    assert file.client.log_messages[-1].message.endswith("hello")


@pytest.mark.parametrize("how", ["progress bar", "lens", "action", "newer run"])
async def test_cancelling_kills_the_child(file, how):
    answer, token = await start_spinning(file)
    child = spinner_of(file)
    assert "i32" in await file.hover("%mode: i32")
    if how == "progress bar":
        file.client.window_work_done_progress_cancel(types.WorkDoneProgressCancelParams(token))
    elif how == "newer run":
        await assert_runs_again(file)
    else:
        offered = await (lenses(file) if how == "lens" else actions(file, "%0 ="))
        await execute(file, offered["■ Cancel the run"])
    assert (await answer)["status"] == "cancelled"
    await eventually(lambda: not is_alive(child) and file.client.progress_reports[token][-1].kind == "end")
    assert "■ Cancel the run" not in await lenses(file)


async def test_cancelling_the_request_kills_the_child(file):
    answer, _ = await start_spinning(file, "spin")
    child = spinner_of(file)
    file.client.protocol.notify(types.CANCEL_REQUEST, types.CancelParams("spin"))
    await asyncio.gather(answer, return_exceptions=True)
    await eventually(lambda: not is_alive(child))
    await assert_runs_again(file)


async def test_closing_the_file_kills_the_child(file, tmp_path):
    other = await open_act(file.editor, tmp_path)
    answer, _ = await start_spinning(other)
    child = spinner_of(other)
    other.close()
    assert (await answer)["status"] == "cancelled"
    await eventually(lambda: not is_alive(child))


async def test_a_killed_worker_is_replaced(file):
    await assert_runs_again(file)
    for pid in descendants(server_pid(file.editor)):
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
        await eventually(lambda pid=pid: not is_alive(pid))
    await assert_runs_again(file)
    answer, _ = await start_spinning(file)
    os.kill(descendants(server_pid(file.editor))[0], signal.SIGKILL)
    assert "killed" in (await answer)["problems"][0]["message"]
    await assert_runs_again(file)


@pytest.mark.parametrize("how", ["shutdown", "kill"])
async def test_no_child_outlives_the_server(tmp_path, how):
    with pytest.raises(RuntimeError, match="stopped") if how == "kill" else contextlib.nullcontext():
        async with start_editor(settings=FOREVER) as editor:
            answer, _ = await start_spinning(await open_act(editor, tmp_path))
            children = descendants(server_pid(editor))
            assert len(children) >= 2
            if how == "kill":
                os.kill(server_pid(editor), signal.SIGKILL)
                await eventually(lambda: editor.client.stopped)
    await asyncio.gather(answer, return_exceptions=True)
    await eventually(lambda: not any(map(is_alive, children)))


async def test_nothing_runs_in_an_untrusted_workspace(tmp_path):
    async with start_editor(settings={"trusted": False, "rerun": "type"}) as editor:
        file = await open_act(editor, tmp_path)
        assert not await lenses(file)
        assert not await actions(file, "%0 =")
        assert "not trusted" in (await run(file, inputs=[FINE]))["problems"][0]["message"]
        assert not descendants(server_pid(editor))


async def test_500_runs_with_crashes_leave_memory_flat_and_no_children(file):
    server = server_pid(file.editor)

    async def run_many(count):
        for number in range(count):
            crashes = number % 10 == 0
            answer = await run(file, inputs=[CRASH if crashes else str(number + 10)])
            assert (answer["status"], answer["results"]) == (("error", []) if crashes else ("done", ["1xi32=42"]))
        worker, *children = descendants(server)
        assert len(children) <= 2  # the one that ran last, and one that waits
        return resident_kilobytes(server) + resident_kilobytes(worker), len(list(Path(f"/proc/{server}/fd").iterdir()))

    memory_before, files_before = await run_many(100)
    memory_after, files_after = await run_many(400)
    assert memory_after - memory_before < 4096
    assert files_after <= files_before + 2
    assert "i32" in await file.hover("%mode: i32")
