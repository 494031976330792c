"""The process that reads and writes files for one user, with that user's rights and no others.

It imports everything before it gives up root, whose Python may be unreadable afterwards. It talks
on a socket, which unlike a pipe cannot be opened by a path such as /dev/stdout.
"""

from __future__ import annotations

import base64
import contextlib
import os
import pwd
import socket
import stat
import threading
from typing import TYPE_CHECKING

from pbstui.protocol.frames import pack, read_frame

if TYPE_CHECKING:
    from pbstui.protocol.frames import Frame

# Never wait for the other end of a FIFO, and never take on a terminal.
_CAREFULLY = os.O_NONBLOCK | os.O_NOCTTY


def work(user: str, descriptor: str) -> None:
    """Answer requests until the parent hangs up, each on a thread so that a hung one is alone."""
    parent = socket.socket(fileno=int(descriptor))
    refusal = _become(user)
    os.umask(0)
    sending = threading.Lock()

    def answer(request: Frame) -> None:
        reply = {"error": refusal} if refusal else _perform(request)
        with sending:
            parent.sendall(pack({"ask": request["ask"], **reply}))

    requests = parent.makefile("rb")
    with contextlib.suppress(EOFError, OSError):
        while True:
            threading.Thread(target=answer, args=[read_frame(requests)], daemon=True).start()
    os._exit(0)


def _become(user: str) -> str:
    """Take on the user's identity for good, or say why not."""
    try:
        account = pwd.getpwnam(user)
        if account.pw_uid != os.geteuid():
            os.initgroups(user, account.pw_gid)
            os.setgid(account.pw_gid)
            os.setuid(account.pw_uid)
    except KeyError:
        return f"there is no user {user} on {socket.gethostname()}"
    except OSError:
        return f"only root can act as {user}"
    return ""


def _perform(request: Frame) -> Frame:
    path = request["path"]
    try:
        if request["op"] == "read":
            return _read(path, request["offset"], request["size"])
        _write(path, request["offset"], base64.b64decode(request["data"]), request["umask"])
    except (OSError, ValueError, OverflowError) as error:
        return {"error": f"{path}: {getattr(error, 'strerror', None) or error}"}
    return {}


def _write(path: str, offset: int, data: bytes, umask: int) -> None:
    flags = os.O_WRONLY | os.O_CREAT | _CAREFULLY | (0 if offset else os.O_TRUNC)
    with open(os.open(path, flags, 0o666 & ~umask), "wb") as file:
        found = os.fstat(file.fileno())
        if not stat.S_ISREG(found.st_mode):
            os.set_blocking(file.fileno(), True)
            file.write(data)
        elif data:
            file.seek(min(offset, found.st_size))
            file.write(data)
            file.flush()
            os.fsync(file.fileno())  # the node's copy is deleted next


def _read(path: str, offset: int, size: int) -> Frame:
    descriptor = os.open(path, os.O_RDONLY | _CAREFULLY)
    try:
        total = os.fstat(descriptor).st_size  # 0 for a device or a FIFO, which is never read
        start = max(0, total + offset) if offset < 0 else offset
        size = min(size, total - start)
        data = os.pread(descriptor, size, start) if size > 0 else b""
    finally:
        os.close(descriptor)
    return {"data": base64.b64encode(data).decode(), "total": total}
