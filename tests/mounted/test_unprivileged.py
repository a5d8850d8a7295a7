"""An ordinary user mounts through fusermount3, and gets the cached path."""

import pytest

from harness.cluster import free_address
from harness.files import names
from harness.program import NOBODY
from harness.waiting import eventually


@pytest.fixture
def node(cluster):
    with cluster.fuse_device_for_everyone():
        yield cluster.unprivileged_node()


def test_an_ordinary_user_can_run_a_primary(cluster, node):
    node.listen = free_address()
    replica = cluster.replica(node.start())
    assert node.status()["passthrough"] is False
    node.shell("""
        mkdir index
        cd index
        echo content > _0.cfs
        echo _0.cfs > pending_segments_1
        sync _0.cfs pending_segments_1
        mv pending_segments_1 segments_1
    """)
    eventually((replica / "index/segments_1").exists, what="the commit")
    assert names(replica / "index") == {"_0.cfs", "segments_1"}
    assert (replica / "index/_0.cfs").stat().st_uid == NOBODY


def test_an_ordinary_user_can_run_a_replica(primary, writer, node):
    writer.commit({"_0.cfs": b"content"})
    node.follow = primary.listen
    node.start().catch_up(primary)
    assert node.shell("cat index/_0.cfs") == "content"


def test_an_ordinary_user_can_mount_again_after_a_crash(node):
    node.start().shell("echo content > file; sync file")
    node.kill()
    assert node.start().shell("cat file") == "content\n"
