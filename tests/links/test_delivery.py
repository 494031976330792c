"""Delivery's own rules, from nodes that are simple stand-ins. test_cluster.py uses real ones."""

import asyncio
import base64
import os
import pwd
import random

import pytest

from pbstui.agents.courier import CourierError
from pbstui.engine.core.step import Deliver
from pbstui.engine.delivery import CHUNK, Delivery
from pbstui.engine.links import LinkError, RefusedError

ME = pwd.getpwuid(os.geteuid()).pw_name
BIG = random.Random(1).randbytes(2 * CHUNK + 17)


class Nodes:
    def __init__(self):
        self.spool = {}
        self.orders = []
        self.drop_at = None

    async def ask(self, node, order):
        self.orders.append((node, order.get("errand", order)))
        if order["op"] == "use_file":
            return {"result": {}}
        if order["offset"] == self.drop_at:
            raise LinkError("dropped")
        if order["job"] not in self.spool:
            raise RefusedError("no such run")
        data = self.spool[order["job"]][order["offset"] :][: order["size"]]
        return {"data": base64.b64encode(data).decode()}

    def parcel(self, path, data, job="1", host=None, offset=0):
        self.spool[job] = data
        output = {"size": len(data), "data": None}
        if len(data) < 100:
            output["data"] = base64.b64encode(data).decode()
        return Deliver("n1", job, 1, "stdout", output, ME, host, str(path), offset, 0o077)


@pytest.fixture
def nodes():
    return Nodes()


@pytest.fixture
async def delivery(nodes):
    delivery = Delivery(nodes)
    yield delivery
    await delivery.close()


async def test_small_output_needs_no_round_trip(nodes, delivery, tmp_path):
    await delivery.deliver(nodes.parcel(tmp_path / "out", b"hello"))
    assert await delivery.on(None).read(ME, str(tmp_path / "out"), -2, 9) == (b"lo", 5)
    assert nodes.orders == []


async def test_a_rerun_appends_once_however_often_it_is_tried(nodes, delivery, tmp_path):
    (tmp_path / "out").write_bytes(b"first\n")
    parcel = nodes.parcel(tmp_path / "out", BIG, offset=6)
    nodes.drop_at = CHUNK
    with pytest.raises(LinkError):
        await delivery.deliver(parcel)
    nodes.drop_at = None
    await delivery.deliver(parcel)
    await delivery.deliver(parcel)
    assert (tmp_path / "out").read_bytes() == b"first\n" + BIG
    assert max(order["size"] for _, order in nodes.orders) == CHUNK


async def test_jobs_that_share_a_path_do_not_mix(nodes, delivery, tmp_path):
    path = tmp_path / "out"
    parcels = [nodes.parcel(path, BIG, "1"), nodes.parcel(path, b"short", "2")]
    await asyncio.gather(*map(delivery.deliver, parcels))
    assert path.read_bytes() == b"short"


async def test_a_path_on_another_node_is_written_there(nodes, delivery, tmp_path):
    await delivery.deliver(nodes.parcel(tmp_path / "out", BIG, host="n2"))
    writes = [order for node, order in nodes.orders if node == "n2"]
    assert b"".join(base64.b64decode(order["data"]) for order in writes) == BIG
    assert [order["offset"] for order in writes] == [0, CHUNK, 2 * CHUNK]
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(("spool", "cause"), [({}, "no such run"), ({"1": b"abc"}, "only 3 of")])
async def test_lost_output_is_final(nodes, delivery, tmp_path, spool, cause):
    parcel = nodes.parcel(tmp_path / "out", BIG)
    nodes.spool = spool
    with pytest.raises(CourierError, match=cause):
        await delivery.deliver(parcel)
