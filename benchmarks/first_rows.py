"""How soon the console and pbs-tui show their first jobs, in the same kind of terminal."""

import os
import select
import subprocess
import termios
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks import rivals
from benchmarks.backlog import JOB_NAME, Backlog
from benchmarks.harness import Lab
from benchmarks.report import Figure, Row, at_most
from tests.support import BIN, Site

ROWS_AND_COLUMNS = 60, 200
LONGEST_WAIT = 90


def first_rows(lab: Lab) -> Iterator[Row]:
    site = lab.once(Backlog).fill(lab.sizes.short_queue)
    ours = Figure(lab.repeat(lambda: _until_a_job_shows(site, BIN / "pbstui")), "s")
    theirs = []
    if rivals.is_installed("pbs-tui"):
        theirs = lab.repeat(lambda: _until_a_job_shows(site, rivals.PROGRAMS / "pbs-tui"))
    name = f"Console's first rows, {lab.sizes.short_queue:,} jobs"
    yield Row(name, ours, Figure(theirs, "s", "pbs-tui"), at_most(0.25), at_most(0.1))


def _until_a_job_shows(site: Site, program: Path) -> float:
    screen, terminal = os.openpty()
    termios.tcsetwinsize(terminal, ROWS_AND_COLUMNS)
    env = site.env | {"TERM": "xterm-256color", "XDG_CONFIG_HOME": str(site.work)}
    began = time.perf_counter()
    process = subprocess.Popen(
        ["setsid", "--ctty", program],
        env=env,
        cwd=site.work,
        stdin=terminal,
        stdout=terminal,
        stderr=terminal,
    )
    try:
        painted = b""
        while JOB_NAME.encode() not in painted:
            is_hopeful = process.poll() is None and time.perf_counter() - began < LONGEST_WAIT
            assert is_hopeful, f"{program.name} showed no job: {painted[-500:]!r}"
            if select.select([screen], [], [], 1)[0]:
                painted = painted[-500:] + os.read(screen, 65536)
        return time.perf_counter() - began
    finally:
        process.kill()
        process.wait()
        os.close(screen)
        os.close(terminal)
