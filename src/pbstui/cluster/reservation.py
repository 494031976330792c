"""A reservation's status, with the questions that screens ask of it."""

from __future__ import annotations

import re

from pbstui.cluster.job import Status


class Reservation:
    def __init__(self, status: Status, jobs: int) -> None:
        self.status = status
        self.jobs = jobs  # the unfinished ones in its queue
        self.id: str = status["name"]
        self.name: str = status.get("Reserve_Name", "")
        self.queue: str = status["queue"]
        self.state: str = status["reserve_state"]
        self.owner: str = status["Reserve_Owner"].partition("@")[0]
        self.start: int = status["reserve_start"]
        self.end: int = status["reserve_end"]
        self.nodes = list(dict.fromkeys(re.findall(r"[(+]([^():+]+)", status["resv_nodes"])))
