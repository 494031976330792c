"""What the agent must remember of a run to carry on after a restart."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal

from pbstui.protocol.agent import Stream, Terms

Verdict = Literal["done", "retry", "hold", "rerun", "delete", "lost"]

_JOINED: dict[str, Stream] = {"oe": "stdout", "eo": "stderr"}


@dataclass
class Record:
    """Plain data. A field that is added later needs a default, for runs that an upgrade adopts."""

    job: str
    run: int
    primary: bool
    terms: Terms
    program: list[str] | None
    boot: str  # pids and monotonic times mean nothing in another boot
    begun: bool = False  # the execjob_begin hooks accepted it
    hooks_done: list[str] = field(default_factory=list)
    variable_edits: dict[str, str | None] = field(default_factory=dict)
    tmpdir: str = ""
    jobdir: str = ""
    shepherd: list[int] | None = None  # its pid and birth time
    launched: bool = False
    session: int = 0
    meter: dict[str, Any] = field(default_factory=dict)
    stop: str = ""  # how it was first told to end
    verdict: Verdict | None = None
    status: int = 0
    reason: str = ""
    ended: bool = False
    keep: list[Stream] | None = None  # set once the engine has forgotten the run

    def variables(self) -> dict[str, str]:
        edited = {**self.terms["status"].get("Variable_List", {}), **self.variable_edits}
        return {name: value for name, value in edited.items() if value is not None}

    def destination(self, stream: Stream) -> Stream:
        """The stream's own file, or the one that it is joined to."""
        return _JOINED.get(self.terms["status"].get("Join_Path", "n"), stream)
