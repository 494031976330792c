"""Hooks and events as the engine would make them."""

import textwrap

from pbstui.model.resources import BUILT_IN

PRELUDE = "import os, sys, pbs; e = pbs.event(); job = getattr(e, 'job', None)\n"
RESOURCES = {
    **{name: resource.kind.value for name, resource in BUILT_IN.items()},
    "energy_j": "long",
    "load": "float",
    "scratch": "size",
    "bigmem": "boolean",
    "note": "string",
    "tags": "string_array",
}
JOB = {
    "id": "7.head",
    "Job_Name": "sim",
    "job_state": "R",
    "queue": "workq",
    "Hold_Types": "n",
    "Rerunable": "True",
    "run_count": 1,
    "exec_vnode": "(n1[0]:ncpus=2:mem=1gb+n1[1]:scratch=2mb)+(n2:ncpus=1)",
    "Resource_List.mem": "1gb",
    "Resource_List.ncpus": 3,
    "Resource_List.place": "scatter:excl",
    "Resource_List.select": "1:ncpus=2:mem=1gb+1:ncpus=1",
    "Resource_List.walltime": "01:00:00",
    "resources_used.energy_j": 5,
    "Variable_List": {"A": "1", "B": "2"},
}
VNODE = {"name": "n1", "state": "job-busy", "sharing": "force_excl", "resources_available.ncpus": 4}


def hook(body="", name="h", **fields):
    """A hook whose body starts on line 2, with `e` and `job` at hand."""
    return {
        "name": name,
        "events": [],
        "source": PRELUDE + textwrap.dedent(body).lstrip("\n"),
        "config": None,
        "config_suffix": "",
        "order": 1,
        "alarm": 60,
        "freq": 120,
        "fail_action": [],
        **fields,
    }


def event(kind="runjob", **parts):
    on_node = kind.startswith("exec")
    return {
        "type": kind,
        "server": "head",
        "node": "n1" if on_node else "head",
        "requestor": "ann",
        "requestor_host": "head",
        "resources": RESOURCES,
        **({} if kind.endswith(("periodic", "startup")) else {"job": JOB}),
        **({"vnodes": [VNODE], "primary_of": ["7.head"]} if on_node else {}),
        **parts,
    }


def logged(outcome):
    return [line["text"] for line in outcome["log"]]
