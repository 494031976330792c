"""The attributes of what qmgr manages: the server, queues, nodes, resources and hooks."""

from __future__ import annotations

from functools import partial

from pbstui.model.attributes import Attribute, Check, Role, Table, between, matching
from pbstui.model.indices import MAX_INDICES
from pbstui.model.mail import address
from pbstui.model.values import Kind, Value, split_list

SERVER_EVENTS = ("queuejob", "modifyjob", "movejob", "runjob", "periodic")
NODE_EVENTS = (
    "execjob_begin",
    "execjob_prologue",
    "execjob_launch",
    "execjob_preterm",
    "execjob_epilogue",
    "execjob_end",
    "exechost_startup",
    "exechost_periodic",
)
FAIL_ACTIONS = ("none", "offline_vnodes", "clear_vnodes_upon_recovery", "scheduler_restart_cycle")


def _some_of(*words: str) -> Check:
    def check(value: Value) -> Value:
        for word in split_list(value):
            if word not in words:
                raise ValueError(f"{word} is not one of {', '.join(words)}")
        return ",".join(dict.fromkeys(split_list(value)))

    return check


def _flags(value: Value) -> Value:
    matching("[hnfqmir]*", "some of the letters h, n, f, q, m, i and r")(value)
    return "".join(flag for flag in "hnfqmir" if flag in str(value))


_operator = partial(Attribute, setter=Role.OPERATOR)
_manager = partial(Attribute, setter=Role.MANAGER)
_admin = partial(Attribute, setter=Role.ADMIN)
_comment = _operator("comment", help="A note for people")
_defaults = _manager("resources_default", help="For jobs that ask for none", per_resource=True)
_chunk = _manager("default_chunk", help="For chunks that ask for none", per_resource=True)
_assigned = Attribute("resources_assigned", per_resource=True)

SERVER = Table(
    Attribute("server_state"),
    Attribute("server_host"),
    _operator("scheduling", Kind.BOOLEAN, "Whether jobs start by themselves", default="True"),
    Attribute("total_jobs", Kind.LONG),
    Attribute("state_count"),
    _manager("managers", Kind.STRING_ARRAY, "Users who may change everything but hooks"),
    _manager("operators", Kind.STRING_ARRAY, "Users who may act on every job and node"),
    _comment,
    _manager("default_queue", help="Where jobs go that name no queue"),
    _admin(  # it runs with the engine's rights, as a hook does
        "mailer",
        help="The program that sends mail, called as sendmail is",
        default="/usr/sbin/sendmail",
        check=matching("/.+", "an absolute path"),
    ),
    _manager("mail_from", help="Who mail comes from", default="adm", check=address),
    _manager("query_other_jobs", Kind.BOOLEAN, "Whether users see others' jobs", default="True"),
    _defaults,
    _chunk,
    _assigned,
    _manager(
        "node_fail_requeue",
        Kind.LONG,
        "Seconds that a node may be down before its jobs are requeued; 0 for never",
        default=310,
    ),
    _manager(
        "max_array_size",
        Kind.LONG,
        "Most subjobs in one array",
        default=1_000_000,
        check=between(1, MAX_INDICES),
    ),
    Attribute("pbs_version"),
    _manager("job_history_enable", Kind.BOOLEAN, "Whether finished jobs are kept", default="True"),
    _manager("job_history_duration", Kind.DURATION, "How long they are kept", default="336:00:00"),
    _manager(
        "phase_records",
        help="Form of the accounting records of a node release",
        default="pbstui",
        choices=("pbstui", "openpbs"),
    ),
)

QUEUE = Table(
    _manager("queue_type", help="What the queue does", choices=("Execution",)),
    _operator("Priority", Kind.LONG, "Jobs of a higher queue start first"),
    Attribute("total_jobs", Kind.LONG),
    Attribute("state_count"),
    _defaults,
    _chunk,
    _assigned,
    _manager("kill_delay", Kind.LONG, "Seconds from SIGTERM to SIGKILL", check=between(0)),
    _comment,
    _operator("enabled", Kind.BOOLEAN, "Whether it takes new jobs"),
    _operator("started", Kind.BOOLEAN, "Whether its jobs may start"),
)

NODE = Table(
    _manager("Mom", help="The host that it belongs to; set only at creation"),
    Attribute("pbs_version"),
    Attribute("ntype", default="PBS"),
    _operator("state", help="offline, or free to clear that", choices=("free", "offline")),
    Attribute("pcpus", Kind.LONG),
    Attribute("jobs", Kind.STRING_ARRAY),
    _operator("resources_available", help="What it offers to jobs", per_resource=True),
    _assigned,
    _comment,
    _manager(
        "sharing",
        help="Whether jobs share it",
        default="default_shared",
        choices=(
            "default_shared",
            "default_excl",
            "default_exclhost",
            "ignore_excl",
            "force_excl",
            "force_exclhost",
        ),
    ),
    Attribute("last_state_change_time", Kind.LONG),
    Attribute("last_used_time", Kind.LONG),
)

RESOURCE = Table(
    _manager(
        "type",
        help="Type of its values",
        default="string",
        choices=("long", "float", "size", "boolean", "string", "string_array"),
    ),
    _manager("flag", help="h: asked for in a chunk; nh: and used up there", check=_flags),
)

HOOK = Table(
    _admin("type", default="site", choices=("site",)),
    _admin("enabled", Kind.BOOLEAN, "Whether it runs", default="True"),
    _admin(
        "event", Kind.STRING_ARRAY, "When it runs", check=_some_of(*SERVER_EVENTS, *NODE_EVENTS)
    ),
    _admin("user", default="pbsadmin", choices=("pbsadmin",)),
    _admin("alarm", Kind.LONG, "Seconds before it is killed", default=30, check=between(1)),
    _admin("freq", Kind.LONG, "Seconds between periodic runs", default=120, check=between(1)),
    _admin("order", Kind.LONG, "Lower runs first", default=1, check=between(1, 1000)),
    _admin("debug", Kind.BOOLEAN, "Whether each run's changes are logged", default="False"),
    _admin(
        "fail_action",
        Kind.STRING_ARRAY,
        "What happens to a node when the hook fails there",
        default="none",
        check=_some_of(*FAIL_ACTIONS),
    ),
)

TABLES = {"server": SERVER, "queue": QUEUE, "node": NODE, "resource": RESOURCE, "hook": HOOK}
