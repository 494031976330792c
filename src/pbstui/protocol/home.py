"""Where the state folder is, and the socket in it."""

from __future__ import annotations

import os
import socket

SYSTEM_HOME = "/var/spool/pbstui"
SOCKET_NAME = "engine.sock"


def own_home() -> str:
    """The state folder of an engine that this user starts."""
    if chosen := os.environ.get("PBSTUI_HOME"):
        return os.path.abspath(chosen)
    if os.geteuid() == 0:
        return SYSTEM_HOME
    state = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
    return os.path.join(state, "pbstui")


def engine_home() -> str:
    """The state folder of the engine that this user's commands reach.

    A user who has an engine of their own never falls through to the system's while it is down:
    the same job id would name another job there.
    """
    home = own_home()
    chosen = bool(os.environ.get("PBSTUI_HOME"))
    return home if chosen or os.path.isdir(home) or not os.path.isdir(SYSTEM_HOME) else SYSTEM_HOME


def connect_socket(folder: str, name: str = SOCKET_NAME) -> socket.socket:
    return _unix_socket(folder, name, "connect")


def bind_socket(folder: str, name: str = SOCKET_NAME) -> socket.socket:
    return _unix_socket(folder, name, "bind")


def peer_uid(connection: socket.socket) -> int:
    """The user at the other end, as the kernel knows it."""
    credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
    return memoryview(credentials).cast("I")[1]


def _unix_socket(folder: str, name: str, action: str) -> socket.socket:
    # A socket's path holds 107 bytes, so the folder is named by a descriptor.
    descriptor = os.open(folder, os.O_PATH | os.O_DIRECTORY)
    endpoint = socket.socket(socket.AF_UNIX)
    try:
        getattr(endpoint, action)(f"/proc/self/fd/{descriptor}/{name}")
    except OSError:
        endpoint.close()
        raise
    finally:
        os.close(descriptor)
    return endpoint
