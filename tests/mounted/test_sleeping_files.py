"""Beyond --awake-files, idle files have no inode in the daemon, and nobody can tell."""

import os
import platform
import re

import pytest

from harness.files import KIB, mapped, noise, tree
from harness.mock_writer import commit_once
from harness.waiting import eventually

FILES = {f"_{number}.cfs": noise(KIB, number) for number in range(100)}
KERNEL_CAN_PRUNE = [int(part) for part in re.findall(r"\d+", platform.release())[:2]] >= [6, 18]


def awake(node):
    return node.status()["counts"]["awake"]


@pytest.fixture
def primary(cluster):
    primary = cluster.primary()
    commit_once(primary / "index", FILES)
    return primary


def test_a_replica_keeps_few_files_awake_though_each_has_been_read(cluster, primary):
    replica = cluster.node()
    replica.options = [option for option in replica.options if option == "--no-passthrough"]
    replica.options += ["--awake-files", "10"]
    replica.follow = primary.listen
    replica.start().catch_up(primary)
    assert awake(replica) <= 11

    files = sorted((replica / "index").iterdir())
    numbers = [file.stat().st_ino for file in files]
    with mapped(replica / "index/_0.cfs") as read:
        expected = tree(replica.mount)
        most = 10 if KERNEL_CAN_PRUNE else len(files)
        eventually(lambda: awake(replica) <= most, what="the files to go to sleep")
        assert read() == FILES["_0.cfs"]
        with open(f"/proc/{os.getpid()}/maps") as maps:
            assert "_0.cfs (deleted)" not in maps.read()
    assert tree(replica.mount) == expected
    assert [file.stat().st_ino for file in files] == numbers
