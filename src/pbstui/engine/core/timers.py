"""What happens because time has passed."""

from heapq import heappop

from pbstui.engine.core import reservations, states
from pbstui.engine.core.contact import check_silence
from pbstui.engine.core.step import Step


def tick(step: Step) -> None:
    cluster = step.cluster
    while cluster.timers and cluster.timers[0].time <= step.time:
        _, kind, name = heappop(cluster.timers)
        if kind == "host" and name in cluster.hosts:
            check_silence(step, cluster.hosts[name])
        elif kind == "reservation" and name in cluster.reservations:
            reservations.advance(step, cluster.reservations[name])
        elif kind == "job" and name in cluster.jobs and name not in cluster.offers:
            states.settle(step, cluster.jobs[name])
