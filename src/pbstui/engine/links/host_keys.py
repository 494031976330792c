"""Which host keys to trust: those in the user's known_hosts files, and those accepted here."""

import contextlib
import os
import shlex
from functools import lru_cache
from itertools import chain
from pathlib import Path

import asyncssh
from asyncssh.public_key import get_default_certificate_algs, get_default_public_key_algs

from pbstui.engine.links.errors import LinkError, UnknownHostKeyError
from pbstui.engine.links.link import Consent


class HostKeys:
    """What is known of one host. It reads files, so it is best made on a thread."""

    def __init__(self, host: str, port: int, user_files: list[Path], own_file: Path) -> None:
        self.name = host if port == 22 else f"[{host}]:{port}"
        self._own_file = own_file
        self._pins: dict[Path, list[asyncssh.SSHKey]] = {}
        self._on_any_port: list[asyncssh.SSHKey] = []
        self.authorities: list[asyncssh.SSHKey] = []
        self.revoked: list[asyncssh.SSHKey] = []
        for file in [*user_files, own_file]:
            known = _read(file)
            if keys := known.match(self.name, "", None)[0]:
                self._pins[file] = list(keys)
            # As in OpenSSH, an entry without the port can vouch for a key but not contradict one.
            keys, authorities, revoked, *_ = known.match(host, "", port if port != 22 else None)
            self._on_any_port += keys
            self.authorities += authorities
            self.revoked += revoked

    def algorithms(self) -> list[str]:
        """The kinds of key to ask the host for, with those first that could be recognised."""
        known = chain(*self._pins.values(), self._on_any_port)
        wanted = {algorithm for key in known for algorithm in key.sig_algorithms}
        plain = sorted(get_default_public_key_algs(), key=lambda algorithm: algorithm not in wanted)
        certificates = get_default_certificate_algs() if self.authorities else []
        return [algorithm.decode() for algorithm in certificates + plain]

    def admit(self, key: asyncssh.SSHKey, node: str, consent: Consent) -> None:
        """Raises `LinkError` unless the key is known, or is new and has the user's consent."""
        # Another link may have accepted this host's key meanwhile.
        if keys := _read(self._own_file).match(self.name, "", None)[0]:
            self._pins[self._own_file] = list(keys)
        if key in chain(*self._pins.values()):
            return
        if self._pins:
            raise self._changed(key)
        if key in self._on_any_port:
            return
        if not consent(key.get_fingerprint()):
            raise UnknownHostKeyError(node, self.name, key.get_fingerprint())
        try:
            self._remember(key)
        except OSError as error:
            raise LinkError(f"cannot save the host key of {self.name}: {error}") from None

    def _changed(self, key: asyncssh.SSHKey) -> LinkError:
        commands = [shlex.join(["ssh-keygen", "-R", self.name, "-f", str(f)]) for f in self._pins]
        return LinkError(
            f"the host key of {self.name} has changed to {key.get_fingerprint()}; "
            f"if you know why, run `{'; '.join(commands)}` and add the node again"
        )

    def _remember(self, key: asyncssh.SSHKey) -> None:
        self._own_file.parent.mkdir(0o700, exist_ok=True)
        with self._own_file.open("a+b") as file:
            file.seek(0)
            if file.read()[-1:] not in (b"", b"\n"):
                file.write(b"\n")
            file.write(f"{self.name} ".encode() + key.export_public_key())
            file.flush()
            os.fsync(file.fileno())


def _read(file: Path) -> asyncssh.SSHKnownHosts:
    try:
        return _parse(file.read_text("utf-8-sig", "replace"))
    except FileNotFoundError:
        return _parse("")


@lru_cache(maxsize=8)
def _parse(text: str) -> asyncssh.SSHKnownHosts:
    known = asyncssh.SSHKnownHosts()
    for line in text.splitlines():
        with contextlib.suppress(ValueError):  # OpenSSH skips a damaged line too
            known.load(line)
    return known
