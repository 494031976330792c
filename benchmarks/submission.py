"""How quickly jobs get in: through qsub, and through the Python client."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from benchmarks.harness import (
    Lab,
    command_seconds,
    connect,
    engine_megabytes,
    in_turns,
    job_like_qsubs,
    running_site,
    seconds,
)
from benchmarks.report import Figure, Row, at_least, at_most
from tests.support import Site

TRUE = ("--", "/bin/true")
PARKED = ("qsub", "-q", "parked")


def qsub(lab: Lab) -> Iterator[Row]:
    with _site() as site:
        ours, python = _time_commands(lab, site, (*PARKED, *TRUE), (sys.executable, "-c", "pass"))
    python = python.named("`python -c pass`")
    yield Row("qsub, whole process", ours, python, at_most(3), at_most(2))


def blocking(lab: Lab) -> Iterator[Row]:
    with _site() as site:
        ours, plain = _time_commands(
            lab, site, ("qsub", "-W", "block=true", *TRUE), (*PARKED, *TRUE)
        )
    name = "Blocking trivial job, whole process"
    yield Row(name, ours, plain.named("qsub"), at_most(2), at_most(1.3))


def big_array(lab: Lab) -> Iterator[Row]:
    with _site() as site:
        command_seconds(site, *PARKED, *TRUE)
        before = engine_megabytes(site)
        ours, plain = _time_commands(
            lab, site, (*PARKED, "-J", "1-1000000", *TRUE), (*PARKED, *TRUE)
        )
        growth = (engine_megabytes(site) - before) / (lab.sizes.rounds + 1)
    yield Row("qsub of a million-subjob array", ours, plain.named("qsub"), at_most(1.5))
    yield Row("Engine memory for each such array", Figure([growth], "MB"), must=at_most(1, "MB"))


def client(lab: Lab) -> Iterator[Row]:
    with _site() as site, connect(site) as engine:
        jobs = [job_like_qsubs(site, queue="parked")] * lab.sizes.submissions
        few = jobs[: len(jobs) // 5]

        def one_by_one() -> list[str]:
            return [engine.call("submit", **job) for job in few]

        singly = lab.repeat(lambda: len(few) / seconds(one_by_one))
        together = lab.repeat(lambda: len(jobs) / seconds(engine.submit_many, jobs))
    goals = None, at_least(2_000, "jobs/s"), at_least(10_000, "jobs/s")
    yield Row("Python client, `submit_many`", Figure(together, "jobs/s"), *goals)
    yield Row("Python client, one `submit` and one commit at a time", Figure(singly, "jobs/s"))


@contextmanager
def _site() -> Iterator[Site]:
    """Jobs in the queue `parked` never start, and so take no time from the next submission."""
    with running_site(("n1",)) as site:
        site.manage("create", "queue", "parked", queue_type="execution", enabled="true")
        yield site


def _time_commands(lab: Lab, site: Site, *commands: tuple[str, ...]) -> list[Figure]:
    """The first round only warms up."""
    runs = (partial(command_seconds, site, *argv) for argv in commands)
    taken = in_turns(lab.sizes.rounds + 1, *runs)
    return [Figure([each * 1000 for each in samples[1:]], "ms") for samples in taken]
