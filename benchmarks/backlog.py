"""An engine with a long queue of jobs that cannot start, and how it bears them."""

import statistics
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

from benchmarks.harness import (
    Lab,
    command_seconds,
    connect,
    engine_megabytes,
    job_like_qsubs,
    running_site,
    seconds,
)
from benchmarks.report import Figure, Row, at_least, at_most
from benchmarks.throughput import beside_a_new_engine
from tests.support import Site

JOB_NAME = "backlog"
# The must, and OpenPBS 23.06's time as recorded on a 2-core machine, for 10,000 jobs.
LISTINGS = {"qstat": (0.4, 0.19), "qstat -f -F json": (1.5, 0.74)}
PROBE_SECONDS = 0.01


class Backlog:
    """Four free nodes, and a fifth that one long job fills and that all the others wait for."""

    def __init__(self, lab: Lab) -> None:
        self.site = lab.enter_context(running_site(("n1", "n2", "n3", "n4", "busy")))
        whole_node = {"select": "1:ncpus=4:host=busy", "walltime": "24:00:00"}
        self.site.running(self.site.submit("exec sleep 86400", whole_node, Job_Name=JOB_NAME))
        self.ids: list[str] = []

    def fill(self, count: int) -> Site:
        with connect(self.site) as engine:
            self.ids += engine.submit_many(map(self._job, range(len(self.ids), count)))
        self.site.call("why", job=self.ids[-1])
        return self.site

    def _job(self, number: int) -> dict[str, object]:
        """The moduli share no factor, so there are 4 × 7 × 9 different requests."""
        resources = {
            "Resource_List.select": f"1:ncpus={1 + number % 4}:mem={1 + number % 7}gb:host=busy",
            "Resource_List.walltime": f"{1 + number % 9}:00:00",
        }
        return job_like_qsubs(self.site, Job_Name=JOB_NAME, **resources)


def listings(lab: Lab) -> Iterator[Row]:
    def timed(command: str, jobs: int) -> Figure:
        site = lab.once(Backlog).fill(jobs)
        return Figure(lab.repeat(lambda: command_seconds(site, *command.split())), "s")

    few, many = lab.sizes.short_queue, lab.sizes.long_queue
    short = {command: timed(command, few) for command in LISTINGS}
    for command, (must, recorded) in LISTINGS.items():
        openpbs = Figure([recorded], "s", "OpenPBS at 10,000, as recorded")
        name = f"`{command}`, {few:,} jobs"
        yield Row(name, short[command], openpbs, at_most(must, "s"), at_most(1))
        before = short[command].named(f"{few:,} jobs")
        linear = at_most(1.2 * many / few)  # with a fifth for noise
        yield Row(f"`{command}`, {many:,} jobs", timed(command, many), before, linear)


def memory(lab: Lab) -> Iterator[Row]:
    site = lab.once(Backlog).fill(lab.sizes.long_queue)
    name = f"Engine memory, {lab.sizes.long_queue:,} jobs queued"
    resident = Figure([engine_megabytes(site)], "MB")
    yield Row(name, resident, None, at_most(500, "MB"), at_most(250, "MB"))


def throughput(lab: Lab) -> Iterator[Row]:
    ours, empty = beside_a_new_engine(lab, lab.once(Backlog).fill(lab.sizes.long_queue))
    name = f"Array behind {lab.sizes.long_queue:,} blocked jobs"
    yield Row(name, ours, empty.named("empty queue"), at_least(0.8), at_least(0.95))


def latency(lab: Lab) -> Iterator[Row]:
    backlog = lab.once(Backlog)
    site, doomed = backlog.fill(lab.sizes.long_queue), lab.sizes.short_queue

    def cause_passes() -> None:
        for change in range(lab.sizes.rounds):
            site.manage("set", "node", "busy", **{"resources_available.mem": f"{9 + change}gb"})
            time.sleep(0.1)

    def delete() -> None:
        command_seconds(site, "qdel", *backlog.ids[-doomed:])
        del backlog.ids[-doomed:]

    loads: dict[str, Callable[[], object]] = {
        "`qstat`": lambda: command_seconds(site, "qstat"),
        "`qstat -f -F json`": lambda: command_seconds(site, "qstat", "-f", "-F", "json"),
        "scheduling passes": cause_passes,
        f"a qdel of {doomed:,}": delete,
    }
    for name, load in loads.items():
        waits = _waits_during(site, backlog.ids[0], load)
        slowest = Figure([statistics.quantiles(waits, n=100, method="inclusive")[98] * 1000], "ms")
        goals = None, at_most(100, "ms"), at_most(20, "ms")
        yield Row(f"Other requests during {name}, 99th percentile", slowest, *goals)


def _waits_during(site: Site, job: str, load: Callable[[], object]) -> list[float]:
    """The seconds that a read and a write of one job take, in turns, while the load lasts."""
    is_over = threading.Event()

    def probe() -> list[float]:
        waits: list[float] = []
        with connect(site) as engine:
            turn = 0
            while (turn := turn + 1) <= 2 or not is_over.is_set():
                if turn % 2:
                    change = {"Account_Name": f"account{turn}"}
                    wait = seconds(engine.call, "alter", job=job, attributes=change)
                else:
                    wait = seconds(list, engine.stream("jobs", job=job))
                # A stall also counts for each request that would have been sent during it.
                waits += [wait - n * PROBE_SECONDS for n in range(int(wait / PROBE_SECONDS) + 1)]
                time.sleep(max(0, PROBE_SECONDS - wait))
        return waits

    with ThreadPoolExecutor(1) as pool:
        probing = pool.submit(probe)
        try:
            load()
        finally:
            is_over.set()
        return probing.result()
