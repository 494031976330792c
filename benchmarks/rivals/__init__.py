"""The other schedulers. They listen on every address, so each gets a network of its own."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from benchmarks.harness import CPUS, NODES, Lab, scratch
from benchmarks.report import Figure

HERE = Path(__file__).parent
PROGRAMS = HERE.parent.parent / ".venv/rivals/bin"
_PATH = f"/usr/sbin:/sbin:{os.defpath}"
# The resolver ignores a family whose only address is 127.0.0.1, hence the second.
_LOOPBACK = 'hostname localhost && ip link set lo up && ip addr add 127.0.0.2/8 dev lo && exec "$@"'
_SLURM_PROGRAMS = ("munged", "slurmctld", "slurmd", "sbatch")


def hyperqueue(lab: Lab, keeps_output: bool = False) -> Figure:
    rates = []
    if is_installed("HyperQueue") and _can_isolate("HyperQueue"):
        script = HERE / "run_hyperqueue.py"
        argv = PROGRAMS / "python", script, lab.sizes.array, len(NODES), CPUS, int(keeps_output)
        rates = lab.repeat(lambda: _isolated_rate(*argv))
    return Figure(rates, "jobs/s", "HyperQueue")


def slurm(lab: Lab) -> Figure:
    rates = []
    if os.geteuid() or not all(shutil.which(name, path=_PATH) for name in _SLURM_PROGRAMS):
        _skip(
            "Slurm",
            "run as root, after `apt-get install munge slurmctld slurmd slurm-client`."
            " Their services are not used: `systemctl disable --now munge slurmctld slurmd`",
        )
    elif _can_isolate("Slurm"):
        argv = sys.executable, HERE / "run_slurm.py", lab.sizes.slurm_array, len(NODES), CPUS
        rates = [_isolated_rate(*argv)]
    return Figure(rates, "jobs/s", f"Slurm, {lab.sizes.slurm_array} jobs")


def is_installed(rival: str) -> bool:
    if not (found := (PROGRAMS.parent / "installed").exists()):
        _skip(rival, "scripts/benchmark installs it")
    return found


def _isolated(*argv: object) -> list[str]:
    as_root = ["--map-root-user"] if os.geteuid() else []
    return ["unshare", "--net", "--uts", *as_root, "sh", "-c", _LOOPBACK, "sh", *map(str, argv)]


def _can_isolate(rival: str) -> bool:
    trial = subprocess.run(_isolated("true"), env={"PATH": _PATH}, capture_output=True, text=True)
    if trial.returncode:
        _skip(rival, f"it needs a network namespace, but {trial.stderr.strip()}")
    return not trial.returncode


def _isolated_rate(*argv: object) -> float:
    """Run a script that works in the current folder, and prints jobs per second."""
    with scratch() as folder:
        env = {"PATH": _PATH, "HOME": str(folder)}
        with subprocess.Popen(
            _isolated(*argv), cwd=folder, env=env, stdout=subprocess.PIPE, text=True
        ) as process:
            try:
                printed, _ = process.communicate(timeout=240)
            finally:
                process.terminate()  # not killed, as it has daemons to stop
                process.wait()
    assert process.returncode == 0, f"{argv[1]} failed"
    return float(printed.split()[-1])


def _skip(rival: str, advice: str) -> None:
    print(f"{rival} is skipped: {advice}", file=sys.stderr)
