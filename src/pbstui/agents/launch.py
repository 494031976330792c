"""What a job's first process is given: its command, identity and environment."""

from __future__ import annotations

from typing import TypedDict

from pbstui.agents.accounts import Account
from pbstui.agents.record import Record
from pbstui.agents.shells import Command, chosen_shell, script_command
from pbstui.agents.spool import Spool
from pbstui.model.jobid import JobId

_DEFAULT_PATH = "/usr/local/bin:/usr/bin:/bin"
_DEFAULT_UMASK = 77
# What `qsub -V` brings from inside another job, and this job may not set for itself.
_OF_ANOTHER_JOB = ("PBS_ARRAY_ID", "PBS_ARRAY_INDEX", "PBS_JOBCOOKIE", "PBS_MOMPORT")


class Launch(TypedDict):
    program: str
    argv: list[str]
    env: dict[str, str]
    input: str
    stdout: str
    stderr: str
    uid: int
    gid: int
    groups: list[int]
    umask: int
    folder: str


def plan_launch(record: Record, spool: Spool, owner: Account, node: str, home: str) -> Launch:
    """`home` is the agent's folder."""
    status = record.terms["status"]
    shell = chosen_shell(status.get("Shell_Path_List", ""), node) or owner.shell
    if record.program:
        command = Command(record.program[0], record.program)
    else:
        command = script_command(spool.script, shell, home)
    return {
        "program": command.program,
        "argv": command.argv,
        "env": _environment(record, spool, owner._replace(shell=shell), home),
        "input": command.input,
        "stdout": spool.output(record.destination("stdout")),
        "stderr": spool.output(record.destination("stderr")),
        "uid": owner.uid,
        "gid": owner.gid,
        "groups": owner.groups,
        "umask": int(str(status.get("umask", _DEFAULT_UMASK)), 8),
        "folder": owner.home,
    }


def _environment(record: Record, spool: Spool, owner: Account, home: str) -> dict[str, str]:
    status = record.terms["status"]
    env = {name: value for name, value in record.variables().items() if name not in _OF_ANOTHER_JOB}
    env.update(
        HOME=owner.home,
        USER=owner.name,
        LOGNAME=owner.name,
        SHELL=owner.shell,
        PWD=owner.home,
        PATH=f"{home}/bin:{env.get('PATH') or _DEFAULT_PATH}",
        TMPDIR=record.tmpdir,
        ENVIRONMENT="BATCH",
        NCPUS=str(record.terms["threads"]),
        OMP_NUM_THREADS=str(record.terms["threads"]),
        PBSTUI_HOME=home,
        PBS_ENVIRONMENT="PBS_BATCH",
        PBS_JOBID=record.job,
        PBS_JOBNAME=status["Job_Name"],
        PBS_JOBDIR=owner.home,
        PBS_QUEUE=status["queue"],
        PBS_NODEFILE=spool.node_file,
        PBS_NODENUM="0",
        PBS_TASKNUM="1",
    )
    job_id = JobId.parse(record.job)
    if job_id.is_subjob:
        env.update(PBS_ARRAY_ID=str(job_id.array), PBS_ARRAY_INDEX=str(job_id.subscript))
    return env
