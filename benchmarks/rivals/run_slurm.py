"""Print Slurm's jobs per second, from a cluster that lives in the current folder."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

CONFIG = """\
ClusterName=benchmark
SlurmctldHost=localhost
SlurmUser=root
AuthInfo=socket={here}/munge.sock
StateSaveLocation={here}/state
SlurmdSpoolDir={here}/spool-%n
SlurmctldPidFile={here}/slurmctld.pid
SlurmdPidFile={here}/slurmd-%n.pid
SlurmctldLogFile={here}/slurmctld.log
SlurmdLogFile={here}/slurmd-%n.log
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/pgid
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0
SlurmdParameters=config_overrides
NodeName=n[1-{nodes}] NodeHostname=localhost Port=[7001-{last_port}] CPUs={cpus}
PartitionName=all Nodes=ALL Default=YES State=UP
"""


def main() -> None:
    count, nodes, cpus = map(int, sys.argv[1:])
    here = Path.cwd()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("terminated"))
    config = CONFIG.format(here=here, nodes=nodes, cpus=cpus, last_port=7000 + nodes)
    Path("slurm.conf").write_text(config)
    os.environ["SLURM_CONF"] = f"{here}/slurm.conf"
    Path("munge.key").touch(0o600)
    Path("munge.key").write_bytes(os.urandom(128))
    with ExitStack() as daemons:

        def start(*argv: str) -> None:
            process = subprocess.Popen(argv, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
            daemons.callback(process.wait)
            daemons.callback(process.terminate)

        files = [f"--{kind}-file={here}/munge.{kind}" for kind in ("key", "pid", "seed")]
        start("munged", "--foreground", f"--socket={here}/munge.sock", *files)
        _until(Path("munge.sock").exists)
        start("slurmctld", "-D")
        for node in range(1, nodes + 1):
            start("slurmd", "-D", "-N", f"n{node}")
        _until(lambda: _output("sinfo", "--noheader", "--Node", "--format=%T") == ["idle"] * nodes)
        began = time.perf_counter()
        _output("sbatch", f"--array=1-{count}", "--output=/dev/null", "--wrap=/bin/true")
        # `sbatch --wait` looks ever more rarely, which would be counted against Slurm.
        _until(lambda: not _output("squeue", "--noheader"))
        rate = count / (time.perf_counter() - began)
        ends = _output("squeue", "--noheader", "--array", "--states=all", "--format=%T")
        assert ends == ["COMPLETED"] * count, f"Slurm's jobs ended as {set(ends)}"
        print(rate)


def _output(*argv: str) -> list[str]:
    return subprocess.check_output(argv, text=True).split()


def _until(condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + 90
    while not condition():
        if time.monotonic() > deadline:
            logs = "".join(path.read_text()[-1000:] for path in Path().glob("*.log"))
            sys.exit(f"Slurm is stuck:\n{logs}")
        time.sleep(0.2)


if __name__ == "__main__":
    main()
