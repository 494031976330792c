"""Print HyperQueue's jobs per second. This runs in the rivals' virtual environment."""

import contextlib
import io
import os
import sys
import time

from hyperqueue import Job, LocalCluster  # type: ignore[import-not-found]
from hyperqueue.cluster import WorkerConfig  # type: ignore[import-not-found]


def main() -> None:
    count, nodes, cpus, keeps_output = map(int, sys.argv[1:])
    streams = {} if keeps_output else {"stdout": None, "stderr": None}
    with LocalCluster(os.getcwd()) as cluster, contextlib.redirect_stderr(io.StringIO()):
        for _ in range(nodes):
            cluster.start_worker(WorkerConfig(cores=cpus))
        client = cluster.client()
        for tasks in (nodes * cpus, count):  # the first only warms up
            job = Job()
            programs = [job.program(["/bin/true"], **streams) for _ in range(tasks)]
            # The client looks for the end only once a second, so a last task records it.
            job.program(["touch", "end"], deps=programs)
            submitted = client.submit(job)
            began = time.time()
            client.wait_for_jobs([submitted])
        print(count / (os.path.getmtime("end") - began))


if __name__ == "__main__":
    main()
