from pbstui.engine.core import control, timers
from pbstui.model.states import Exit, State


def test_jobs_on_a_silent_node_are_requeued_or_ended_after_node_fail_requeue(bench):
    rerunnable, once = bench.submit(), bench.submit(attrs={"Rerunable": "n"})
    wide = bench.submit(select="1:host=n2+1:host=n1", attrs={"Rerunable": "n"})
    bench.cut("n1")
    bench.advance(309)
    assert [job.state for job in (rerunnable, once, wide)] == [State.RUNNING] * 3
    bench.advance(1)
    assert (rerunnable["exec_host"][:2], rerunnable.run_count) == ("n2", 2)
    assert (once["Exit_status"], wide["Exit_status"]) == (Exit.PRIMARY_FAILED, Exit.SISTER_FAILED)


def test_a_release_of_a_silent_host_completes_and_spares_the_job(bench):
    job = bench.submit(select="2:ncpus=4")
    bench.cut("n2")
    control.release_nodes(bench.step(), job, job.run, ["n2"])
    bench.advance(400)
    assert (job.state, job.run.phases_recorded) == (State.RUNNING, 1)
    assert not bench.cluster.ledger.stocks["n2"].jobs


def test_a_forced_delete_does_not_wait_for_the_node(bench):
    job = bench.submit()
    bench.cut("n1")
    control.delete(bench.step(), bench.target(job))
    bench.advance(10)
    assert job.state is State.EXITING
    control.delete(bench.step(), bench.target(job), force=True)
    assert job.state is State.FINISHED


def test_a_step_of_the_clock_gives_up_no_job(bench):
    job = bench.submit()
    bench.cut("n1")
    bench.time += 86400
    timers.clock_stepped(bench.step(), 86400)
    bench.advance(300)
    assert job.run_count == 1
    bench.advance(10)
    assert job.run_count == 2
