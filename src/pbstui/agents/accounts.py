"""The account that a job runs as."""

from __future__ import annotations

import grp
import os
import pwd
from typing import NamedTuple

from pbstui.agents.directory import Directory


class AccountError(Exception):
    """This node cannot run jobs as the user."""


class Account(NamedTuple):
    name: str
    uid: int
    gid: int
    groups: list[int]
    home: str
    shell: str

    def own(self, path: str) -> None:
        if os.geteuid() == 0:
            os.chown(path, self.uid, self.gid, follow_symlinks=False)


def user_name(uid: int) -> str:
    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:
        return f"#{uid}"  # which is nobody's name


class Accounts:
    def __init__(self, node: str, directory: Directory) -> None:
        self._node, self._directory = node, directory

    async def find(self, name: str) -> Account:
        return await self._directory.ask(self._look_up, name)

    async def in_group(self, account: Account, group: str) -> Account:
        """The account with one of its own groups as the primary one."""
        try:
            gid = (await self._directory.ask(grp.getgrnam, group)).gr_gid
        except KeyError:
            raise AccountError(f"there is no group {group} on {self._node}") from None
        if gid not in account.groups:
            raise AccountError(f"{account.name} is not in group {group} on {self._node}")
        if os.geteuid() != 0 and gid != os.getegid():
            raise AccountError(f"the agent on {self._node} must be root to use group {group}")
        return account._replace(gid=gid)

    def _look_up(self, name: str) -> Account:
        try:
            entry = pwd.getpwnam(name)
        except KeyError:
            raise AccountError(f"user {name} has no account on {self._node}") from None
        if os.geteuid() not in (0, entry.pw_uid):
            raise AccountError(
                f"the agent on {self._node} runs as {user_name(os.geteuid())}, "
                f"and only root can run a job as {name}"
            )
        groups = os.getgrouplist(name, entry.pw_gid)
        shell = entry.pw_shell or "/bin/sh"
        return Account(name, entry.pw_uid, entry.pw_gid, groups, entry.pw_dir, shell)
