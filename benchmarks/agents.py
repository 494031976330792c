"""What an agent costs its node, and many real agents at once."""

import time
from collections.abc import Iterator

from benchmarks.harness import Lab, cpu_seconds, family, megabytes, running_site, seconds, ssh_site
from benchmarks.report import Figure, Row, at_least, at_most


def idle(lab: Lab) -> Iterator[Row]:
    with running_site(("n1",)) as site:
        site.finished(site.submit("true"))
        agent = int((site.home / "nodes/n1/agent.lock").read_text())
        before = cpu_seconds(agent)
        time.sleep(lab.sizes.idle_seconds)
        share = Figure([(cpu_seconds(agent) - before) / lab.sizes.idle_seconds * 100], "%")
        memory = Figure([sum(map(megabytes, family(agent)))], "MB")
    yield Row("Idle agent, memory", memory, None, at_most(25, "MB"), at_most(15, "MB"))
    yield Row("Idle agent, share of a core", share, must=at_most(0.2, "%"))


def many(lab: Lab) -> Iterator[Row]:
    count = lab.sizes.agents
    with ssh_site() as (site, add_nodes):

        def free_nodes() -> int:
            nodes = site.items("list", kind="node")
            return sum(node["state"] == "free" for node in nodes)

        deploying = seconds(add_nodes, f"far[1-{count}]")
        yield Row(f"{count} agents over SSH: deploy", Figure([deploying], "s"))
        began = time.perf_counter()
        job = site.submit(resources={"select": f"{count}:ncpus=1", "place": "scatter:excl"})
        site.running(job)
        starting = time.perf_counter() - began
        assert free_nodes() == 0, "the job does not hold every node"
        yield Row(f"{count} agents: start one job across all", Figure([starting], "s"))
        releasing = seconds(site.ok, "pbs_release_nodes", "-j", job, "-a")
        assert site.job(job)["job_state"] == "R", "the job did not outlive its release"
        yield Row(f"{count} agents: release {count - 1}", Figure([releasing], "s"))
        freed = Figure([free_nodes()], "nodes")
        yield Row(f"{count} agents: free again", freed, must=at_least(count - 1, "nodes"))
