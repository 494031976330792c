"""A real sshd on loopback, with its own keys, config, port and login home.

Every host name leads to it through `sshd.config`, so one can stand for several nodes.
"""

import contextlib
import os
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from tests.support import is_alive, require, until

SSHD = "/usr/sbin/sshd"


@pytest.fixture
def sshd(scratch):
    """Name it before `site` in a test's arguments, so that it outlasts the engine."""
    with Sshd(scratch / "sshd") as server:
        yield server


def make_key(path, kind="ed25519", passphrase=""):
    path.unlink(missing_ok=True)
    subprocess.run(["ssh-keygen", "-q", "-t", kind, "-N", passphrase, "-f", path], check=True)
    return Path(f"{path}.pub").read_text()


def end_agents(parent):
    """End the agents under a folder that a test left running, but not their jobs."""
    for lock in parent.rglob("agent.lock"):
        with contextlib.suppress(ValueError, OSError):
            pid = int(lock.read_text())
            if os.fsencode(lock.parent) in Path(f"/proc/{pid}/cmdline").read_bytes():
                os.kill(pid, signal.SIGKILL)
                until(lambda pid=pid: not is_alive(pid))


class Sshd:
    def __init__(self, folder, launcher=()):
        """`launcher` is a command that it is run through, such as nsenter."""
        require(os.path.exists(SSHD), "openssh-server is not installed")
        self.folder = folder
        self.launcher = launcher
        self.home = folder / "login"  # its .bashrc is the start-up file
        self.agents = folder / "agents"
        self.bin = folder / "bin"  # first on the login's PATH
        self.host_key = folder / "host_key"
        self.user_key = folder / "user_key"
        self.known_hosts = folder / "known_hosts"
        self.config = folder / "ssh_config"
        self.log = folder / "log"
        self.process = None
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.name = f"[127.0.0.1]:{self.port}"  # as known_hosts spells it
        self.home.mkdir(parents=True)
        self.bin.mkdir()
        make_key(self.host_key)
        (folder / "authorized_keys").write_text(make_key(self.user_key))
        self.known_hosts.write_text(f"{self.name} {self.public_key}")
        self.write_config()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *exception):
        self.stop()
        end_agents(self.agents)

    @property
    def public_key(self):
        return Path(f"{self.host_key}.pub").read_text()

    @property
    def fingerprint(self):
        return subprocess.check_output(["ssh-keygen", "-lf", self.host_key], text=True).split()[1]

    def write_config(self, *lines, identity=None):
        """Write the client's config. The lines come first, so they win."""
        defaults = [
            "Host *",
            "HostName 127.0.0.1",
            f"Port {self.port}",
            f"IdentityFile {identity or self.user_key}",
            f"UserKnownHostsFile {self.known_hosts}",
            "GlobalKnownHostsFile /dev/null",
        ]
        self.config.write_text("\n".join([*lines, *defaults, ""]))

    def start(self, *settings, path=None):
        """Start it, or start it again, with these lines in its config."""
        self.stop()
        path = path or f"{self.bin}:/usr/bin:/bin:{os.environ['PATH']}"
        defaults = [
            f"ListenAddress 127.0.0.1:{self.port}",
            f"HostKey {self.host_key}",
            f"AuthorizedKeysFile {self.folder}/authorized_keys",
            f'SetEnv HOME={self.home} PBSTUI_AGENT_HOME={self.agents} "PATH={path}"',
            "PidFile none",
            "StrictModes no",
            "PermitUserRC no",
            "PasswordAuthentication no",
            "KbdInteractiveAuthentication no",
        ]
        config = self.folder / "sshd_config"
        config.write_text("\n".join([*settings, *defaults, ""]))
        if os.geteuid() == 0:
            os.makedirs("/run/sshd", exist_ok=True)  # the empty folder that it confines itself to
        self.log.write_text("")
        self.process = subprocess.Popen([*self.launcher, SSHD, "-D", "-f", config, "-E", self.log])
        until(lambda: "listening" in self.log.read_text() or self.process.poll() is not None)
        assert self.process.poll() is None, self.log.read_text()

    def stop(self):
        """Stop listening and drop every connection."""
        if self.process:
            self.process.send_signal(signal.SIGSTOP)
            self.signal_connections(signal.SIGKILL)
            self.process.kill()
            self.process.wait()
            self.process = None

    def signal_connections(self, number):
        """SIGKILL drops the connections, and SIGSTOP makes them silent."""
        for pid in _sshd_children(self.process.pid):
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, number)

    def node_folder(self, node):
        [folder] = self.agents.glob(f"*/{node}")
        return folder


def _sshd_children(parent):
    found = []
    with contextlib.suppress(OSError):
        for child in Path(f"/proc/{parent}/task/{parent}/children").read_text().split():
            with contextlib.suppress(OSError):
                if Path(f"/proc/{child}/comm").read_text().startswith("sshd"):
                    found += [int(child), *_sshd_children(child)]
    return found
