"""stagein and stageout. tests/links/test_separate_disks.py has nodes that share no files."""

import os
import random
import shutil
import time
from pathlib import Path

import pytest

from pbstui.engine.delivery import CHUNK
from pbstui.model.staging import parse_staging
from pbstui.protocol.client import Client
from tests.support import require, subjob, until

BIG = random.Random(1).randbytes(2 * CHUNK + 17)
WAIT = "until [ -e go ]; do sleep 0.05; done"


@pytest.fixture
def store(scratch):
    (scratch / "store/set/empty").mkdir(parents=True)
    (scratch / "store/set/big").write_bytes(BIG)
    (scratch / "store/set/run me").write_text("#!/bin/sh\necho ran\n")
    (scratch / "store/set/run me").chmod(0o750)
    (scratch / "store/set/link").symlink_to("big")
    (scratch / "store/set" / os.fsdecode(b"\xff")).touch()
    return scratch / "store"


def tree(top):
    def describe(path):
        if path.is_symlink():
            return os.readlink(path)
        return path.stat().st_mode, path.is_file() and (path.read_bytes(), path.stat().st_mtime_ns)

    return {path.relative_to(top): describe(path) for path in top.rglob("*")}


def submit(site, script, **attributes):
    return site.submit(script, Output_Path="/dev/null", Join_Path="oe", **attributes)


def test_the_syntax():
    items = parse_staging(r"a@b@head:/x:y@z, c\,d@n1.lab:e")
    assert items == [("a@b", "head", "/x:y@z"), ("c,d", "n1.lab", "e")]
    for text in ("a", "a@head", "@head:b", "a@head:", "a@head:b,c"):
        with pytest.raises(ValueError, match="expected local@host:remote"):
            parse_staging(text)


def test_a_folder_goes_in_and_out_and_leaves_nothing_on_the_node(site, store):
    work = site.work
    job = site.qsub(
        *["-W", f"stagein={work}/in@head:{store}/set,{work}/@head:{store}/set/r*"],
        *["-W", f"stageout={work}/in@head:{store}/new/back,{work}/*.txt@head:{store}"],
        *["-o", "/dev/null", "-j", "oe", "--", "/bin/sh", "-c"],
        f"cd {work}; './run me' > a.txt; 'in/run me' > b.txt",
    )
    status = site.finished(job)
    assert (status["Exit_status"], status["Stageout_status"]) == (0, 1)
    assert tree(store / "new/back") == tree(store / "set")
    assert (store / "new").stat().st_mode & 0o777 == 0o700
    assert [(store / name).read_text() for name in ("a.txt", "b.txt")] == ["ran\n"] * 2
    until(lambda: not os.listdir(work))


def test_only_spare_copies_are_removed(site, store):
    """Not the stored file itself, nor one that is changed, older than the job, or still in use."""
    work, before = site.work, tree(store / "set")
    (work / "old").write_text("old")
    until(lambda: int(time.time()) > (work / "old").stat().st_ctime + 0.1)
    shared = f"{work}/shared@head:{store}/set/big"
    other = submit(site, WAIT, stagein=shared)
    site.running(other)
    stagein = f"{shared},{work}/changed@head:{store}/set/big,{store}/set@head:{store}/set"
    stageout = f"{work}/old@head:{store},{work}/own@head:{work}/own,{work}/last@head:{store}"
    script = "echo more >> changed; echo mine > own; touch last"
    assert site.finished(submit(site, script, stagein=stagein, stageout=stageout))[
        "Stageout_status"
    ]
    until(lambda: not (work / "last").exists())
    assert sorted(os.listdir(work)) == ["changed", "old", "own", "shared"]
    assert tree(store / "set") == before


def test_a_failed_stage_in_leaves_the_job_waiting(site, store):
    site.hook("after", "execjob_epilogue", f"open('{site.work}/epilogue', 'w')")
    job = submit(site, "cp in out", stagein=f"{site.work}/in@head:{store}/late")
    status = site.wait_for(job, job_state="W")
    cause = f"stage-in of head:{store}/late failed: {store}/late: No such file or directory"
    assert status["comment"] == cause
    assert status["Execution_Time"] - status["mtime"] == 1800
    assert site.history(job, "start_failed")[0]["data"]["reason"] == cause
    assert site.node("n1")["resources_assigned.ncpus"] == 0
    assert not os.listdir(site.work)
    (store / "late").write_text("here")
    site.ok("qalter", "-a", "", job)
    assert site.finished(job)["Exit_status"] == 0
    assert (site.work / "out").read_text() == "here"
    assert [record.type for record in site.records(job, "SRE")] == ["S", "E"]


def test_an_unknown_host_and_bad_syntax_are_named(site):
    job = submit(site, "true", stagein="in@elsewhere:/data")
    assert (
        "elsewhere is neither the server nor a node" in site.wait_for(job, job_state="W")["comment"]
    )
    assert site.run("qsub", "-W", "stageout=a@b").stderr.startswith("qsub: illegal -W value")


def test_what_cannot_be_staged_out_is_kept(site, store):
    work = site.work
    items = [
        f"{work}/a@head:{store}/set/big/a",
        f"{work}/no@head:{store}",
        f"{work}/b@head:{store}",
    ]
    job = submit(site, "echo a > a; echo b > b", stageout=",".join(items))
    status = site.finished(job)
    assert (status["Exit_status"], status["Stageout_status"]) == (0, 0)
    first, second = site.history(job, "undelivered")
    assert "Not a directory" in first["text"]
    assert f"n1:{work}/a is kept" in first["text"]
    assert "No such file" in second["text"]
    assert (store / "b").read_text() == "b\n"
    until(lambda: os.listdir(work) == ["a"])


def test_both_ends_have_only_the_owners_rights(site, store):
    require(os.geteuid() == 0, "acting as another user needs root")
    (store / "secret").touch(0o600)
    os.chown(site.work, 1, 1)
    work, jobs = site.work, []
    os.seteuid(1)
    try:
        with Client("test", str(site.home)) as engine:
            (work / "made").write_text("theirs")
            for attributes in (
                {"stagein": f"{work}/in@head:{store}/set/run me"},
                {"stagein": f"{store}/in@head:{store}/set/big"},
                {"stageout": f"{work}/made@head:{store}/secret,{store}/set/run me@head:{work}"},
            ):
                request = {"program": ["/bin/true"], "attributes": attributes}
                jobs.append(engine.call("submit", workdir=str(work), **request))
    finally:
        os.seteuid(0)
    for job in jobs[:2]:
        assert "Permission denied" in site.wait_for(job, job_state="W")["comment"]
    site.finished(jobs[2])
    assert ["Permission denied" in e["text"] for e in site.history(jobs[2], "undelivered")] == [
        1,
        1,
    ]
    assert (store / "secret").read_text() == ""


def test_subjobs_stage_their_own_files(site, store):
    stageout = f"{site.work}/r^array_index^@head:{store}/out/"
    script = "echo $PBS_ARRAY_INDEX > r$PBS_ARRAY_INDEX"
    array = submit(site, script, array_indices_submitted="1-3", stageout=stageout)
    site.finished(array)
    assert site.job(subjob(array, 2))["stageout"].startswith(f"{site.work}/r2@")
    results = {path.name: path.read_text() for path in (store / "out").iterdir()}
    assert results == {"r1": "1\n", "r2": "2\n", "r3": "3\n"}


def test_staging_goes_on_after_a_crash_of_the_engine(site, store):
    with (store / "set/huge").open("wb") as huge:
        huge.truncate(40 * CHUNK)
    work = site.work
    paths = {"stagein": f"{work}/in@head:{store}/set", "stageout": f"{work}/in@head:{store}/back"}
    job = submit(site, "echo >> runs", **paths)
    for folder in (work / "in", store / "back"):
        until(lambda folder=folder: any(folder.glob(".pbs-stage*")))
        site.crash()
        assert not (folder / "run me").exists()
        site.start()
    assert site.finished(job)["Stageout_status"] == 1
    assert tree(store / "back") == tree(store / "set")
    assert (work / "runs").read_text() == "\n"


def test_qdel_ends_a_stage_in(site, store):
    with (store / "huge").open("wb") as huge:
        huge.truncate(1 << 36)
    job = submit(site, "touch ran", stagein=f"{site.work}/in@head:{store}/huge")
    until(lambda: os.listdir(site.work))
    site.ok("qdel", job)
    assert "Exit_status" not in site.finished(job)
    until(lambda: not os.listdir(site.work))


def test_a_private_sandbox_is_filled_and_stays_only_if_it_holds_the_only_copy(site, store):
    jobdirs = []
    for target in ("result", "set/big/result"):
        paths = {"stagein": f".@head:{store}/set", "stageout": f"out@head:{store}/{target}"}
        job = submit(site, "cd $PBS_JOBDIR; 'set/run me' > out", sandbox="PRIVATE", **paths)
        jobdirs.append(Path(site.finished(job)["jobdir"]))
    cleared, kept = jobdirs
    try:
        until(lambda: not cleared.exists() and not (kept / "set").exists())
        assert site.history(job, "undelivered")[0]["data"]["path"] == f"{kept}/out"
        assert (store / "result").read_text() == (kept / "out").read_text() == "ran\n"
    finally:
        shutil.rmtree(kept)


@pytest.mark.nodes(2)
def test_sisters_are_free_during_stage_out_and_force_ends_it(site, store):
    resources = {"select": "2:ncpus=4"}
    attributes = {"release_nodes_on_stageout": True, "stageout": f"{site.work}/huge@head:{store}"}
    job = submit(site, "truncate -s 64G huge", resources=resources, **attributes)
    until(lambda: any(store.glob(".pbs-stage*")))
    assert [site.node(name)["state"] for name in site.nodes] == ["job-busy", "free"]
    site.ok("qdel", "-W", "force", job)
    assert site.finished(job)["Stageout_status"] == 0
    assert "ended by force" in site.history(job, "undelivered")[0]["text"]
    until(lambda: os.listdir(store) == ["set"])
    assert (site.work / "huge").exists()
