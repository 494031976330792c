"""The client that commands and hooks use. docs/protocol.md lists the requests."""

from __future__ import annotations

from pbstui.model.errors import Code, PbsError
from pbstui.protocol.frames import Frame, pack, read_frame
from pbstui.protocol.home import connect_socket, engine_home

TYPE_CHECKING = False  # qsub starts faster without the typing module
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any


class EngineUnreachableError(Exception):
    """No engine answers in the state folder, or it went away during a request."""

    def __init__(self, home: str, cause: BaseException) -> None:
        super().__init__(f"{home}: {getattr(cause, 'strerror', None) or 'the connection closed'}")
        self.home = home


class Client:
    """One connection, for one request at a time. `via` is what the job history says it was."""

    def __init__(self, via: str = "python", home: str | None = None) -> None:
        self.via = via
        self.home = home or engine_home()
        try:
            self._socket = connect_socket(self.home)
        except OSError as error:
            raise EngineUnreachableError(self.home, error) from None
        self._replies = self._socket.makefile("rb")

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._replies.close()
        self._socket.close()

    def call(self, op: str, /, **arguments: object) -> Any:
        """The result of a request. Raises `PbsError` if it is refused."""
        self._send(op, arguments)
        return self._receive()["result"]

    def stream(self, op: str, /, **arguments: object) -> Iterator[Any]:
        """The items of a long reply. Read them all before the next request."""
        self._send(op, arguments)
        while "items" in (frame := self._receive()):
            yield from frame["items"]

    def _send(self, op: str, arguments: dict[str, object]) -> None:
        request = pack({"op": op, "via": self.via, "arguments": arguments})
        try:
            self._socket.sendall(request)
        except OSError as error:
            raise EngineUnreachableError(self.home, error) from None

    def _receive(self) -> Frame:
        try:
            frame = read_frame(self._replies)
        except (OSError, EOFError) as error:
            raise EngineUnreachableError(self.home, error) from None
        return checked_reply(frame)


def error_reply(error: PbsError) -> Frame:
    fields = {"message": error.message, "hint": error.hint, "subject": error.subject}
    return {"error": int(error.code), **fields}


def checked_reply(frame: Frame) -> Frame:
    """The frame, unless it holds a refusal, which is raised."""
    if "error" in frame:
        code = Code(frame["error"])
        raise PbsError(code, frame["message"], hint=frame["hint"], subject=frame["subject"])
    return frame


def is_listening(home: str) -> bool:
    try:
        Client(home=home).close()
    except EngineUnreachableError:
        return False
    return True
