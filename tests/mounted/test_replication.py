"""Plain files, and replicas that come and go."""

import errno
import os
import shutil

from harness.cluster import assert_converged
from harness.files import KIB, MIB, digest, fails_with, names, noise, tree, write_synced
from harness.waiting import eventually_equal


def test_plain_files_folders_and_links_follow_every_change(primary, replica):
    for change in [
        lambda: (primary / "a/b").mkdir(parents=True),
        lambda: (primary / "a/b/file").write_bytes(b"first"),
        lambda: write_synced(primary / "a/b/file", b" and more", "ab"),
        lambda: write_synced(primary / "a/b/file", b"FIRST", "r+b"),
        lambda: os.truncate(primary / "a/b/file", 3),
        lambda: (primary / "a/b/file").chmod(0o600),
        lambda: (primary / "link").symlink_to("a/b/file"),
        lambda: (primary / "a/b").rename(primary / "b"),
        lambda: (primary / "a/empty").touch(),
        lambda: (primary / "a/empty").rename(primary / "b/file"),
        lambda: shutil.rmtree(primary / "b"),
        lambda: (primary / "b").write_bytes(b"a file where a folder was"),
    ]:
        change()
        replica.catch_up(primary)
        assert tree(replica.mount) == tree(primary.mount)


def test_owners_and_times_travel(primary, replica):
    (primary / "file").write_bytes(b"content")
    os.chown(primary / "file", 12, 34)
    os.utime(primary / "file", ns=(0, 1_700_000_000_123_456_789))
    replica.catch_up(primary)
    found = (replica / "file").stat()
    assert (found.st_uid, found.st_gid, found.st_mtime_ns) == (12, 34, 1_700_000_000_123_456_789)


def test_an_unsynced_file_arrives_unasked(primary, replica):
    (primary / "file").write_bytes(b"never synced")
    expected = tree(primary.mount)
    eventually_equal(lambda: tree(replica.mount), expected)


def test_a_replica_refuses_every_change(primary, replica):
    (primary / "folder").mkdir()
    (primary / "file").write_bytes(b"content")
    replica.catch_up(primary)
    for change in [
        (replica / "new").touch,
        (replica / "new").mkdir,
        (replica / "file").unlink,
        (replica / "folder").rmdir,
        lambda: (replica / "new").symlink_to("file"),
        lambda: (replica / "file").write_bytes(b"changed"),
        lambda: write_synced(replica / "file", b"changed", "r+b"),
        lambda: (replica / "file").rename(replica / "new"),
        lambda: (replica / "file").chmod(0o600),
        lambda: os.truncate(replica / "file", 0),
        lambda: os.setxattr(replica / "file", "user.note", b"x"),
    ]:
        with fails_with(errno.EROFS):
            change()
    assert tree(replica.mount) == tree(primary.mount)


def test_a_late_replica_gets_the_present_and_not_the_history(cluster, primary, writer):
    for number in range(20):
        writer.commit({f"_{number}.cfs": noise(100 * KIB, number)})
    late = cluster.replica(primary)
    assert_converged(primary, late)
    assert late.status()["bytes_received"] < 500 * KIB


def test_several_replicas_follow_and_are_listed(cluster, primary, writer):
    replicas = [cluster.replica(primary) for _ in range(3)]
    writer.commit({"_0.cfs": noise(MIB)})
    assert_converged(primary, *replicas)
    eventually_equal(
        lambda: {each["node"]: each["position"] for each in primary.status()["replicas"]},
        {replica.name: primary.position() for replica in replicas})


def test_a_replica_serves_other_replicas(cluster, primary, writer):
    middle = cluster.replica(primary, listen=True)
    last = cluster.replica(middle)
    writer.commit({"_0.cfs": noise(MIB)})
    assert_converged(primary, last)


def test_a_frozen_replica_holds_up_nobody(cluster, primary, replica, writer):
    other = cluster.replica(primary)
    with replica.frozen():
        for number in range(5):
            writer.commit({f"_{number}.cfs": noise(4 * MIB, number)})
        assert_converged(primary, other)
    assert_converged(primary, replica)


def test_a_returning_replica_fetches_only_what_it_missed(primary, replica):
    write_synced(primary / "kept", noise(2 * MIB))
    write_synced(primary / "removed", b"soon gone")
    replica.catch_up(primary)
    replica.stop()
    (primary / "removed").unlink()
    write_synced(primary / "added", b"new")
    replica.start()
    assert_converged(primary, replica)
    assert replica.status()["bytes_received"] < MIB


def test_a_replica_reconnects_to_a_restarted_primary(primary, replica):
    for number, end in enumerate([primary.stop, primary.kill]):
        end()
        replica.await_health("degraded")
        primary.start()
        write_synced(primary / "file", noise(KIB, number))
        assert_converged(primary, replica)
        replica.await_health("ok")


def test_a_replica_restarts_and_serves_with_no_primary(primary, replica, writer):
    writer.commit({"_0.cfs": noise(100 * KIB)})
    writer.close()
    replica.catch_up(primary)
    expected = tree(replica.mount), replica.position()
    primary.stop()
    replica.kill()
    replica.start()
    assert (tree(replica.mount), replica.position()) == expected
    replica.await_health("degraded")


def test_a_replica_may_start_before_its_primary(cluster, primary):
    write_synced(primary / "file", b"content")
    primary.stop()
    early = cluster.node()
    early.follow = primary.listen
    early.start()
    assert names(early.mount) == set()
    primary.start()
    assert_converged(primary, early)


def test_a_large_file_streams_in_bounded_memory(cluster):
    # AddressSanitizer holds on to freed memory, which would pass for growth.
    cluster.program.environment["ASAN_OPTIONS"] += ":quarantine_size_mb=4"
    primary = cluster.primary()
    replica = cluster.replica(primary)
    peaks = {node: node.peak_memory_bytes() for node in (primary, replica)}
    block = noise(MIB)
    with (primary / "large").open("wb") as file:
        for number in range(256):
            file.write(block[number:] + block[:number])
    replica.catch_up(primary)
    assert digest(replica / "large") == digest(primary / "large")
    for node, peak in peaks.items():
        assert node.peak_memory_bytes() - peak < 128 * MIB
