"""How a job's script gets to run under a login shell.

After its start-up files, the shell runs one line. The line puts the PBS commands back on the PATH,
and replaces the shell with the script's interpreter. So the job's status is the script's own, and
the script need not be executable. The line comes on standard input, where it also reaches another
shell that a profile has switched to with `exec`.
"""

from __future__ import annotations

import os
import re
from shlex import join, quote
from typing import NamedTuple

from pbstui.model.values import split_list

_BOURNE = frozenset(("sh", "ash", "bash", "dash", "ksh", "ksh93", "mksh", "zsh"))
_CSH = frozenset(("csh", "bsd-csh", "tcsh"))
_BOURNE_SETUP = 'export PBSTUI_HOME={home} PATH={bin}:"$PATH"'
_CSH_SETUP = 'setenv PBSTUI_HOME {home}; setenv PATH {bin}:"$PATH"'
_SETUP = {
    **dict.fromkeys(_BOURNE, _BOURNE_SETUP),
    **dict.fromkeys(_CSH, _CSH_SETUP),
    "fish": "set -gx PBSTUI_HOME {home}; set -gx PATH {bin} $PATH",
}
_LOGIN_OPTION = re.compile(r"--login|-[a-zA-Z]*l[a-zA-Z]*")
_LONGEST_FIRST_LINE = 4096


class Command(NamedTuple):
    program: str
    argv: list[str]
    input: str = ""


def chosen_shell(shell_path_list: str, node: str) -> str | None:
    """The entry of `path[@host],...` for this node, or else the one that names no host."""
    by_host: dict[str, str] = {}
    for entry in split_list(shell_path_list):
        path, _, host = entry.partition("@")
        by_host.setdefault(_short(host), path)
    return by_host.get(_short(node)) or by_host.get("")


def script_command(script: str, shell: str, home: str) -> Command:
    """The command that runs the file `script`. `home` is the agent's folder."""
    places = _places(home)
    interpreter = _interpreter(script) or [shell]
    if _is_bourne_login(interpreter):  # as in `#!/bin/bash -l`, which resets the PATH once more
        interpreter += ["-c", _BOURNE_SETUP.format(**places) + '; . "$0"']
    argv = [*interpreter, script]
    name = os.path.basename(shell)
    if name not in _SETUP:  # such as `-S /usr/bin/python3`, which has no notion of a login
        return Command(argv[0], argv)
    line = f"{_SETUP[name].format(**places)}; exec {join(argv)} </dev/null"
    if name in _CSH:  # given the line as input, it would print a warning that it has no terminal
        return Command(shell, [f"-{name}", "-c", line])
    return Command(shell, [f"-{name}"], f"{line}\n")


def terminal_command(shell: str, home: str) -> Command:
    """The shell of an interactive job."""
    name = os.path.basename(shell)
    if name not in _SETUP:
        return Command(shell, [shell])
    setup = _SETUP[name].format(**_places(home))
    return Command(shell, [f"-{name}", "-c", f"{setup}; exec {quote(shell)}"])


def _places(home: str) -> dict[str, str]:
    return {"home": quote(home), "bin": quote(f"{home}/bin")}


def _interpreter(script: str) -> list[str]:
    """The program of the `#!` line, and its one argument, as the kernel would take them."""
    with open(script, "rb") as file:
        line = file.readline(_LONGEST_FIRST_LINE)
    words = line[2:].strip().split(None, 1) if line.startswith(b"#!") else []
    return [os.fsdecode(word) for word in words]


def _is_bourne_login(interpreter: list[str]) -> bool:
    words = " ".join(interpreter).split()
    is_bourne = any(os.path.basename(word) in _BOURNE for word in words)
    return is_bourne and any(map(_LOGIN_OPTION.fullmatch, words))


def _short(host: str) -> str:
    is_address = host.replace(".", "").isdigit()
    return host if is_address else host.lower().partition(".")[0]
