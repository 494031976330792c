"""What the user's SSH config says about the way to a node, read as OpenSSH would."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast
from urllib.parse import urlsplit

from asyncssh import SSHClientConnectionOptions

from pbstui.engine.links.errors import LinkError
from pbstui.engine.links.host_keys import HostKeys
from pbstui.engine.links.link import Address

_CONNECT_SECONDS = 20
_MOST_JUMPS = 8
_KNOWN_HOSTS = {
    "UserKnownHostsFile": ["~/.ssh/known_hosts", "~/.ssh/known_hosts2"],
    "GlobalKnownHostsFile": ["/etc/ssh/ssh_known_hosts", "/etc/ssh/ssh_known_hosts2"],
}


@dataclass(frozen=True)
class Hop:
    """A jump host, or the node itself."""

    host: str
    port: int
    user: str
    keys: HostKeys
    arguments: dict[str, Any]  # for `asyncssh.connect`


def route(node: str, address: Address, own_known_hosts: Path) -> list[Hop]:
    """The jump hosts in order, then the node.

    asyncssh would follow ProxyJump by itself, but without our host keys and timeouts.
    """
    hops: list[Hop] = []
    pending: list[dict[str, Any]] = [{"host": node}]
    while pending:
        if len(hops) > _MOST_JUMPS:
            raise LinkError("the ProxyJump settings in the SSH config go round in a loop")
        target = pending.pop() | {"config": [address.ssh_config] if address.ssh_config else ()}
        options = SSHClientConnectionOptions(client_keys=None, **target)
        if options.config.has_match_final():
            options.update(reload=True, final=True)
        hops.insert(0, _hop(target, options, address, own_known_hosts))
        if options.tunnel and not pending:  # only the first of a list has jump hosts of its own
            pending = [_jump_host(text) for text in str(options.tunnel).split(",")]
    return hops


def _jump_host(text: str) -> dict[str, Any]:
    parts = urlsplit(f"ssh://{text.removeprefix('ssh://')}")
    # `hostname` is in lower case, but Host patterns are matched against what was written.
    host = re.sub(r"^.*@|:\d+$", "", parts.netloc).strip("[]")
    return {"host": host, "port": parts.port or (), "username": parts.username or ()}


def _hop(
    target: dict[str, Any], options: SSHClientConnectionOptions, address: Address, own_file: Path
) -> Hop:
    name, port = options.host_key_alias or options.host, options.port
    keys = HostKeys(name, 22 if options.host_key_alias else port, _known_hosts(options), own_file)
    arguments = target | _credentials(options, address)
    arguments["connect_timeout"] = options.connect_timeout or _CONNECT_SECONDS
    arguments["known_hosts"] = ([], [], keys.revoked)  # so `keys` is asked about every other key
    if not options.config.get("HostKeyAlgorithms"):
        arguments["server_host_key_algs"] = keys.algorithms()
    if not options.config.get("Ciphers"):  # asyncssh's first choice, ChaCha20, is slower
        arguments["encryption_algs"] = "^aes256-gcm@openssh.com"
    return Hop(options.host, port, options.username, keys, arguments)


def _known_hosts(options: SSHClientConnectionOptions) -> list[Path]:
    tokens = {"d": Path.home(), "h": options.host, "p": options.port, "r": options.username}
    tokens |= {"n": options.orig_host, "k": options.host_key_alias or options.orig_host, "%": "%"}
    return [
        Path(re.sub("%(.)", lambda token: str(tokens.get(token[1], token[0])), name)).expanduser()
        for setting, default in _KNOWN_HOSTS.items()
        for name in cast("list[str]", options.config.get(setting, default))
    ]


def _credentials(options: SSHClientConnectionOptions, address: Address) -> dict[str, Any]:
    # Key files that are missing or need a passphrase are passed over: the agent may hold the key.
    named = cast("list[str]", options.config.get("IdentityFile", []))
    files = [name for name in map(os.path.expanduser, named) if os.path.exists(name)]
    arguments: dict[str, Any] = {"client_keys": files if named else ()}
    arguments["ignore_encrypted"] = True
    if options.config.get("IdentityAgent", "SSH_AUTH_SOCK") == "SSH_AUTH_SOCK":
        sockets = filter(None, [address.ssh_agent, os.environ.get("SSH_AUTH_SOCK")])
        arguments["agent_path"] = next(filter(os.path.exists, sockets), None)
    return arguments
