"""mount, status and wait as a user types them, mistakes included."""

import contextlib
import errno
import json
import os
import signal
import sqlite3
from pathlib import Path

import pytest

from harness.cluster import endpoint
from harness.files import fails_with, is_mounted, names, write_synced
from harness.program import assert_refused, output_of
from harness.waiting import eventually

pytestmark = pytest.mark.once


def try_to_mount(node):
    outcome = node.program.run(*node.mount_arguments())
    assert not is_mounted(node.mount)
    return outcome


def position_after(position):
    epoch, sequence = position.split(":")
    return f"{epoch}:{int(sequence) + 1}"


def test_mount_detaches_once_usable_and_fusermount_ends_it(cluster):
    node = cluster.node()
    output_of(cluster.program.run(*node.mount_arguments()))
    (node / "file").write_bytes(b"not synced")
    daemon = Path(f"/proc/{node.status()['pid']}")
    output_of(cluster.program.run_beside("fusermount3", "-u", node.mount))
    eventually(lambda: not daemon.exists(), what="the daemon to exit")
    assert (node.start() / "file").read_bytes() == b"not synced"


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT], ids=["SIGTERM", "SIGINT"])
def test_a_signal_unmounts_and_loses_nothing(primary, replica, number):
    (primary / "file").write_bytes(b"not synced")
    primary.daemon.send_signal(number)
    primary.await_clean_exit()
    assert not is_mounted(primary.mount)
    assert (primary.start() / "file").read_bytes() == b"not synced"


def test_mount_clears_a_dead_mount(primary):
    write_synced(primary / "file", b"content")
    primary.kill()
    with fails_with(errno.ENOTCONN):
        os.statvfs(primary.mount)
    assert (primary.start() / "file").read_bytes() == b"content"
    primary.stop()
    assert not is_mounted(primary.mount)


def test_two_daemons_cannot_open_one_store(cluster, primary):
    second = cluster.node()
    second.store = primary.store
    assert_refused(try_to_mount(second), primary.store)
    write_synced(primary / "file", b"the first is unharmed")


def test_mount_refuses_a_store_inside_the_mount(cluster):
    node = cluster.node()
    node.store = node.mount / "store"
    assert_refused(try_to_mount(node), node.mount)
    assert names(node.mount) == set()


def test_mount_refuses_a_port_in_use(cluster, primary):
    node = cluster.node()
    node.listen = primary.listen
    assert_refused(try_to_mount(node), endpoint(primary.listen)[1])


def test_mount_refuses_a_missing_mount_point(cluster):
    node = cluster.node()
    node.mount.rmdir()
    assert_refused(try_to_mount(node), node.mount)


def test_mount_says_when_there_is_no_fuse_device(cluster):
    node = cluster.node()
    with_empty_dev = ("unshare", "--mount", "sh", "-c", 'mount -t tmpfs tmpfs /dev && exec "$@"', "sh")
    node.program = cluster.program.behind(*with_empty_dev)
    assert_refused(try_to_mount(node), "/dev/fuse")


def test_mount_leaves_a_folder_that_is_not_a_store_untouched(cluster):
    node = cluster.node()
    node.store.mkdir()
    (node.store / "holiday.jpg").write_bytes(b"precious")
    assert_refused(try_to_mount(node), node.store)
    assert names(node.store) == {"holiday.jpg"}


def test_a_store_from_a_newer_version_is_refused(cluster, primary):
    primary.stop()
    with contextlib.closing(sqlite3.connect(primary.store / "catalog.db")) as catalog:
        catalog.execute("PRAGMA user_version = 999")
    assert_refused(try_to_mount(primary), "999")
    assert_refused(cluster.program.run("export", primary.store, cluster.folder / "export"), "999")


def test_wrong_usage_exits_with_2(cluster):
    node = cluster.node()
    for arguments in [
        [],
        ["no-such-command"],
        ["mount", node.store],
        [*node.mount_arguments(), "--no-such-option"],
        [*node.mount_arguments(), "--listen", "127.0.0.1"],
        [*node.mount_arguments(), "--follow", "127.0.0.1:99999"],
        ["wait", node.mount, "not-a-position"],
        ["wait", node.mount, "1:1", "--timeout", "soon"],
    ]:
        outcome = cluster.program.run(*arguments)
        assert (outcome.returncode, bool(outcome.stderr)) == (2, True), arguments


def test_help_lists_the_commands(cluster):
    text = output_of(cluster.program.run("--help"))
    assert all(command in text for command in ("mount", "status", "wait", "export"))


def test_status_works_from_any_path_in_words_and_in_json(cluster, primary, replica, writer):
    writer.commit({"_0.cfs": b"content"})
    replica.catch_up(primary)
    text = output_of(cluster.program.run("status", writer.index / "_0.cfs"))
    assert all(word in text for word in ("primary", "ok", replica.name, "index", primary.position()))
    assert json.loads(output_of(cluster.program.run("status", writer.index, "--json")))["role"] == "primary"


def test_status_exits_with_1_unless_healthy(cluster, primary, replica):
    primary.stop()
    replica.await_health("degraded")
    outcome = cluster.program.run("status", replica.mount, "--json")
    assert outcome.returncode == 1
    assert json.loads(outcome.stdout)["problems"]


def test_commands_refuse_a_path_outside_any_mount(cluster):
    assert_refused(cluster.program.run("status", cluster.folder), cluster.folder)
    assert_refused(cluster.program.run("wait", cluster.folder, "1:1"), cluster.folder)


def test_wait_times_out_on_a_position_that_never_comes(cluster, primary, replica):
    future = position_after(primary.position())
    assert_refused(cluster.program.run("wait", replica.mount, future, "--timeout", "200ms"), future)


def test_wait_returns_when_the_position_arrives(cluster, primary, replica):
    future = position_after(primary.position())
    waiting = cluster.spawn("wait", *cluster.program.command_line("wait", replica.mount, future))
    (primary / "folder").mkdir()
    waiting.finish()
    assert names(replica.mount) == {"folder"}
