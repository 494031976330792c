"""A task's relay, under the oldest Python that a node may have."""

import base64

from tests.support import python39


def test_a_repeated_request_has_no_second_effect(idle_engine):
    engine = idle_engine
    engine.python = python39()
    engine.start()
    sister = engine.job(status={"sandbox": "PRIVATE", "stime": 1})
    sister.running()

    def twice(do, **request):
        order = {"op": "task", **sister.key, "task": "a" * 16, "request": {"do": do, **request}}
        first, second = (engine.ask(**order)["result"] for _ in range(2))
        assert first == second
        return first

    twice("start", program=["sh", "-c", "cat; exit 4"], rank=0, tmpdir="")
    for serial, data in enumerate([b"one", b"two"], 1):
        text = base64.b64encode(data).decode()
        twice("write", serial=serial, data=text)
        chunk = twice("read", after=serial - 1, wait=30)
        assert chunk == {"serial": serial, "stream": "stdout", "data": text}
    assert twice("read", after=2, wait=0) == {}
    twice("write", serial=3, data="")
    order = {"op": "task", **sister.key, "task": "a" * 16}
    last = engine.ask(**order, request={"do": "read", "after": 2, "wait": 30})
    assert last["result"] == {"status": 4}
