"""A store and an exchange that the first release made. Every later one must read them."""

import json
import shutil
import socket

import pytest

from harness.cluster import LOOPBACK, endpoint, free_address
from harness.files import write_synced
from harness.fixtures import FIXTURES, portrait_as_json
from harness.frames import HEADER_BYTES, fields, read_frame
from harness.program import output_of
from harness.waiting import PATIENCE_S, eventually_equal

pytestmark = pytest.mark.once

FORMAT_1 = FIXTURES / "format-1"
EXPECTED = json.loads((FORMAT_1 / "expected.json").read_text())
# Of wire.proto's Message. The others may come at any time, or not at all.
HELLO, WELCOME, UPDATE, WANT, CHUNK = 1, 2, 6, 7, 8
RANGE_FIELDS = 4


@pytest.fixture
def old(cluster):
    node = cluster.node()
    shutil.copytree(FORMAT_1 / "store", node.store)
    return node


def opened(frame):
    [(kind, body)] = fields(frame[HEADER_BYTES:])
    return kind, fields(body)


def gist(kind, message):
    """What the first release reads of a greeting's version, an update's records, a want or a chunk."""
    first = [value for number, value in message if number == 1]
    if kind == WANT:
        return [[field for field in fields(each) if field[0] <= RANGE_FIELDS] for each in first]
    return message if kind == CHUNK else first


def play(speaker, connection):
    """Says what that side said, and holds the daemon to what the other did."""
    connection.settimeout(PATIENCE_S)
    for line in (FORMAT_1 / "exchange.txt").read_text().splitlines():
        who, frame = line.split()[0], bytes.fromhex(line.split()[1])
        kind, recorded = opened(frame)
        if who == speaker:
            connection.sendall(frame)
        elif kind in (HELLO, WELCOME, UPDATE, WANT, CHUNK):
            while (heard := opened(read_frame(connection)))[0] != kind:
                pass
            assert gist(kind, heard[1]) == gist(kind, recorded)


def assert_shows_the_fixture(node):
    status = node.status()
    assert (status["volume"], status["position"]) == (EXPECTED["volume"], EXPECTED["position"])
    [index], [expected] = status["indexes"], EXPECTED["indexes"]
    assert index.items() >= expected.items()
    # A lock file stays on its node.
    assert portrait_as_json(node.mount) == {
        path: seen for path, seen in EXPECTED["files"].items()
        if not (node.follow and path.endswith(".lock"))}


def test_the_store_mounts_and_goes_on(old):
    assert_shows_the_fixture(old.start())
    assert portrait_as_json(old / ".ixfs/pins/nightly") == EXPECTED["pin"]
    write_synced(old / "patched", b"again", "r+b")
    old.restart()
    assert (old / "patched").read_bytes().startswith(b"agained in place")


def test_the_store_is_checked_and_exported(cluster, old):
    assert "no damage" in output_of(cluster.program.run("fsck", old.store))
    for name, options in {"files": [], "pin": ["--pin", "nightly"]}.items():
        output_of(cluster.program.run("export", old.store, cluster.folder / name, *options))
        assert portrait_as_json(cluster.folder / name) == EXPECTED[name]


@pytest.mark.no_pauses  # The recording sends no heartbeats, and a silent source is dropped.
def test_a_replica_follows_the_recorded_source(cluster):
    with socket.create_server((LOOPBACK, 0)) as server:
        replica = cluster.node()
        replica.follow = f"{LOOPBACK}:{server.getsockname()[1]}"
        replica.start()
        with server.accept()[0] as connection:
            play("source", connection)
            output_of(cluster.program.run("wait", replica.mount, EXPECTED["position"]))
    assert_shows_the_fixture(replica)


def test_a_source_serves_the_recorded_replica(old):
    old.listen = free_address()
    with socket.create_connection(endpoint(old.start().listen)) as connection:
        play("replica", connection)
        eventually_equal(
            lambda: [each["position"] for each in old.status()["replicas"]], [EXPECTED["position"]])
