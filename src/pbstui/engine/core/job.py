"""A job, an array's progress, and one run of a job. These are stored as they are declared here."""

import posixpath
from typing import Literal

from msgspec import Struct

from pbstui.engine.core.allocation import Chunk
from pbstui.model.attributes import under
from pbstui.model.indices import IndexSet
from pbstui.model.job_attributes import JOB
from pbstui.model.states import State, Substate
from pbstui.model.values import Value
from pbstui.protocol.agent import Output, Phase, Stream, Usage

Action = Literal["finish", "delete", "requeue", "hold"]
Way = Literal["in", "out"]
_ACTIVE = State.RUNNING, State.SUSPENDED, State.EXITING


class Payload(Struct):
    """The bulk of a job, which stays on disk. An array's subjobs share it."""

    script: str | None
    program: list[str] | None
    variables: dict[str, str]


class Part(Struct, omit_defaults=True):
    """A run's part on one host."""

    state: Literal["untold", "told", "starting", "running", "ended"] = "untold"
    stop: Literal["kill", "finish", "abort"] | None = None
    released_in: int | None = None  # the phase that its release ended
    leaving: list[Chunk] = []  # released, but the host has not finished with them
    used: Usage = {}
    peaks: Usage = {}
    phases: list[Phase] = []
    now: Usage = {}


class Release(Struct):
    """A node release, which ends a phase."""

    time: int
    before: dict[str, Value]  # the attributes that it changed, as they were
    after: dict[str, Value]


class Fate(Struct):
    """What becomes of a job once its run has ended on every host."""

    action: Action
    status: int | None = None  # None: whatever the primary reports
    reason: str = ""
    node: str = ""  # where things went wrong, or the script ended
    by: str = ""  # who deleted the job
    wait: int = 0  # seconds before a requeued job may start again


class Route(Struct, frozen=True):
    """A staged file or folder: its path on the primary, and where it is stored."""

    local: str
    host: str | None  # None for the head node
    remote: str

    def local_from(self, jobdir: str) -> str:
        return posixpath.normpath(posixpath.join(jobdir, self.local))


class Run(Struct, omit_defaults=True):
    number: int
    chunks: list[Chunk]
    sharing: str
    parts: dict[str, Part]  # by host, the primary first
    launched: bool = False
    in_doubt: bool = False  # the primary was lost, so it may have launched unreported
    suspended_at: int = 0
    suspended_for: str = ""  # the express job that it made way for
    paused: int = 0  # seconds spent suspended before that
    releases: list[Release] = []
    phases_recorded: int = 0
    recorded_usage: Usage = {}  # the totals in the last phase record
    usage_notes: list[str] = []  # merge problems that the history already has
    fate: Fate | None = None
    outputs: dict[Stream, Output] = {}  # still to be delivered
    undelivered: list[Stream] = []
    direct: dict[Stream, str] = {}  # files on the primary that the job writes itself
    jobdir: str = ""
    stages_in: bool = False  # it has yet to get its files, or to learn where its output goes
    stages_out: bool = False
    routes: dict[Way, list[Route]] = {}  # with full paths, from before the first copy is made
    left_files: bool = False  # some could not be staged out

    @property
    def primary(self) -> str:
        return next(iter(self.parts))

    @property
    def shrunk(self) -> dict[str, Value]:
        """The attributes that releases have changed. They end with the run."""
        return self.releases[-1].after if self.releases else {}


class Progress(Struct):
    """Where an array's subjobs are. Those in neither set are objects, or have finished."""

    submitted: IndexSet
    unborn: IndexSet  # queued, and no different from the array
    dropped: IndexSet  # deleted while unborn
    held: list[int] = []
    active: int = 0  # running, suspended or exiting
    begun: bool = False
    served_at: int = 0  # the array's eligible time when a subjob last started
    exit_status: int = 0
    deleted: bool = False
    succeeded: int = 0
    failed: int = 0


class Dependency(Struct):
    """One end of a dependency. The other job holds its mirror image."""

    kind: str
    other: str
    declared: bool = False  # this job asked for it
    counted: bool = False  # it took the place of one of the waiting job's `on:` count


class Failure(Struct, frozen=True):
    """Why a job's last attempt came to nothing."""

    reason: str
    status: int | None
    node: str


class Job(Struct, omit_defaults=True):
    id: str
    number: int
    owner: str
    attrs: dict[str, Value]  # what is stored; `status` adds what is derived
    asked: dict[str, Value]  # resources as requested, before defaults and conversion
    index: int | None = None
    state: State = State.QUEUED
    substate: Substate = Substate.QUEUED
    variables: dict[str, str | None] = {}  # hooks' changes to the payload's
    own: list[str] = []  # a subjob's attributes that no longer follow its array's
    progress: Progress | None = None
    dependencies: list[Dependency] = []
    expected: int = 0  # the `on:` count that is still open
    run: Run | None = None  # a finished job keeps its last
    runs: int = 0
    failure: Failure | None = None
    failed_on: list[str] = []  # hosts, the latest last
    delivered: dict[Stream, int] = {}  # bytes of output from earlier runs
    hook_notes: int = 0
    eligible: int = 0  # seconds spent waiting for room, until it last joined a line
    eligible_since: int = 0

    def __getitem__(self, name: str) -> Value:
        return self.attrs[name] if name in self.attrs else JOB.defaults[name]

    @property
    def queue(self) -> str:
        return str(self.attrs["queue"])

    @property
    def run_count(self) -> int:
        return int(self.attrs.get("run_count", 0))

    @property
    def array_id(self) -> str:
        return f"{self.number}[].{self.id.partition('.')[2]}"

    @property
    def resources(self) -> dict[str, Value]:
        """`Resource_List`, by resource name."""
        return under("Resource_List", self.attrs)

    @property
    def awaits_others(self) -> bool:
        return self.expected > 0 or any(link.kind.startswith("after") for link in self.dependencies)

    @property
    def own_holds(self) -> str:
        """The holds that somebody placed."""
        return str(self["Hold_Types"]).replace("n", "")

    @property
    def holds(self) -> str:
        """All its holds. Dependencies and held subjobs show as a system hold."""
        implied = self.awaits_others or (self.progress and self.progress.held)
        return "s" + self.own_holds.lstrip("s") if implied else self.own_holds

    @property
    def is_active(self) -> bool:
        return self.state in _ACTIVE
