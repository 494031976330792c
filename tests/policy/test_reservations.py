import pytest

from pbstui.engine.core import reservations
from pbstui.model.errors import Code, PbsError
from pbstui.model.states import State


def test_a_reservation_keeps_its_nodes_from_its_start_to_its_end(bench):
    reservation = bench.reserve(100, 100, select="4:ncpus=4")
    inside = bench.submit(attrs={"queue": reservation.name})
    before, after = bench.submit(walltime=100), bench.submit(walltime=101)
    with pytest.raises(PbsError) as refusal:
        bench.submit(user="user2", attrs={"queue": reservation.name})
    assert refusal.value.code == Code.UNAUTHORIZED
    bench.advance(210)
    assert [bench.start_of(job) for job in (before, inside, after)] == [0, 100, 200]
    assert inside.state is State.FINISHED
    assert list(bench.cluster.queues) == ["workq"]
    records = [
        kind for event in bench.events if event.job == reservation.id for kind, _ in event.records
    ]
    assert records == ["U", "Y", "B", "F"]


def test_its_jobs_get_no_more_than_it_holds(bench):
    reservation = bench.reserve(0, 100, select="1:ncpus=2")
    inside = [bench.submit(attrs={"queue": reservation.name}) for _ in range(3)]
    assert [bool(job.run) for job in inside] == [True, True, False]
    assert bench.submit(select="1:ncpus=2")["exec_vnode"] == "(n1:ncpus=2)"


def test_it_takes_nothing_that_is_promised(bench):
    bench.submit(select="4:ncpus=4", walltime=100)
    bench.submit(select="4:ncpus=4", walltime=100)
    assert not bench.reserve(50, 10, ncpus=1)
    assert not bench.reserve(150, 10, ncpus=1)
    assert bench.reserve(200, 10, select="4:ncpus=4")
    assert not bench.reserve(205, 10, ncpus=1)


def test_it_moves_off_a_node_that_goes_offline_and_can_be_deleted(bench):
    reservation = bench.reserve(100, 100, select="1:ncpus=4")
    job = bench.submit(attrs={"queue": reservation.name})
    bench.set("node", "n1", state="offline")
    bench.settle()
    assert list(reservation.vnodes) == ["n2"]
    reservations.delete(bench.step(), reservation)
    assert job.state is State.FINISHED and not bench.cluster.reservations
