"""A run that gets the folder of an earlier one."""

import os
import signal

import pytest

from pbstui.agents import journal
from pbstui.agents.processes import find_process
from pbstui.model.states import Exit
from tests.agents.harness import end_of, hook, text_of
from tests.support import holds_no_run, until


def run_and_forget(engine, script):
    job = engine.job(script)
    assert end_of(job.ended()) == ("done", 0)
    job.send("forget", keep=[])
    until(lambda: holds_no_run(engine.folder))


@pytest.mark.parametrize("hosts", [["n1"], ["n1", "n2"]])
@pytest.mark.parametrize(
    "deed",
    [
        "true",
        'echo n9 >> "$PBS_NODEFILE"',
        'rm "$PBS_NODEFILE"',
        'chmod 600 "$PBS_NODEFILE"',
        'ln "$PBS_NODEFILE" {kept}',
        'mv "$PBS_NODEFILE" {kept}; ln -s {kept} "$PBS_NODEFILE"',
    ],
)
def test_it_has_a_node_file_of_its_own(engine, scratch, deed, hosts):
    kept = scratch / "kept"
    run_and_forget(engine, deed.format(kept=kept))
    script = 'stat -c "%a %h %F" "$PBS_NODEFILE"; cat "$PBS_NODEFILE"'
    assert engine.output(script, node_file=hosts).splitlines() == ["644 1 regular file", *hosts]
    assert len(os.listdir(engine.folder / "runs")) == 1
    assert "{kept}" not in deed or kept.read_text() == "n1\n"


def test_it_does_not_take_the_earlier_runs_end_for_its_own(engine):
    run_and_forget(engine, "echo earlier")
    job = engine.job("echo later; exec sleep 300")
    assert job.printed() == ["later"]
    shepherd = find_process(job.running()["session"]).parent
    engine.crash()
    os.kill(shepherd, signal.SIGKILL)
    engine.start()
    assert end_of(job.ended()) == ("lost", Exit.NODE_RESTARTED)


def test_it_starts_if_a_crash_kept_the_order_from_its_shepherd(engine, scratch):
    run_and_forget(engine, "true")
    waiting, go = scratch / "waiting", scratch / "go"
    wait = f"open('{waiting}', 'w')\nimport os\nwhile not os.path.exists('{go}'): pass"
    engine.configure(hook("slow", "execjob_launch", wait))
    job = engine.job("echo once")
    until(waiting.exists)
    engine.crash()
    go.touch()
    [record] = engine.folder.glob("runs/*/record")
    journal.append(record, {"shepherd": [engine.process.pid, 0]})
    engine.start()
    assert (end_of(job.ended()), text_of(job.ended())) == (("done", 0), "once\n")
