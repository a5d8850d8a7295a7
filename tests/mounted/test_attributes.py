"""The user.ixfs attributes, and the ordinary ones beside them."""

import errno
import os
import re
import subprocess

from harness.files import KIB, attribute, fails_with, json_attribute, noise, opened, write_synced
from harness.program import output_of
from harness.waiting import eventually, eventually_equal


def sequence(position):
    assert re.fullmatch(r"\d+:\d+", position)
    return int(position.partition(":")[2])


def test_help_names_every_attribute_from_any_path(root):
    (root / "file").touch()
    text = attribute(root / "file", "help")
    for name in ("help", "status", "position", "index", "object", "log-level"):
        assert f"user.ixfs.{name}" in text


def test_status_describes_both_ends(primary, replica, data_path):
    write_synced(primary / "file", noise(10 * KIB))
    replica.catch_up(primary)
    for node, role in [(primary, "primary"), (replica, "replica")]:
        node.await_health("ok")
        expected = {
            "node": node.name, "role": role, "pid": node.daemon.pid, "problems": [],
            "volume": primary.status()["volume"], "position": primary.position(),
            "passthrough": data_path == "passthrough",
        }
        assert {field: node.status()[field] for field in expected} == expected
    assert primary.status()["bytes_sent"] >= 10 * KIB
    assert replica.status()["bytes_received"] >= 10 * KIB
    caught_up = {"node": replica.name, "position": primary.position(), "bytes_behind": 0, "health": "ok"}
    eventually(lambda: primary.status()["replicas"][0], lambda listed: caught_up.items() <= listed.items())


def test_status_counts_an_open_file(primary):
    with opened(primary / "file", os.O_WRONLY | os.O_CREAT):
        eventually_equal(lambda: primary.status()["counts"]["handles"], 1)


def test_the_position_moves_with_changes_and_only_then(primary):
    start = primary.position()
    assert primary.position() == start
    (primary / "file").write_bytes(b"not synced")
    assert sequence(primary.position()) > sequence(start)


def test_an_index_describes_its_commit(primary, replica, writer):
    writer.commit({"_0.cfs": noise(KIB), "_0.si": b"info"})
    replica.catch_up(primary)
    here, there = (json_attribute(node / "index", "index") for node in (primary, replica))
    size = sum((writer.index / name).stat().st_size for name in writer.committed)
    assert (here["profile"], here["files"], here["bytes"]) == ("lucene", 3, size)
    assert str(os.getpid()) in str(here["writer"])
    for field in ("profile", "incarnation", "position", "files", "bytes"):
        assert there[field] == here[field]
    assert [index["path"].strip("/") for index in primary.status()["indexes"]] == ["index"]


def test_an_object_shows_its_checksum_and_data_path(primary, replica, writer, data_path):
    content = noise(300 * KIB)
    writer.commit({"_0.cfs": content})
    replica.catch_up(primary)
    checksum = subprocess.check_output(["xxh128sum"], input=content).split()[0].decode()
    for node in (primary, replica):
        with opened(node / "index/_0.cfs", os.O_RDONLY):
            found = json_attribute(node / "index/_0.cfs", "object")
        assert (found["sealed"], found["checksum"]) == (True, checksum)
        assert found["passthrough"] == (data_path == "passthrough")
        assert found["refs"]


def test_a_file_being_written_is_not_sealed(writer):
    with (writer.index / "_0.fdt").open("xb", buffering=0) as file:
        file.write(b"so far")
        assert json_attribute(writer.index / "_0.fdt", "object")["sealed"] is False


def test_an_attribute_that_does_not_apply_is_absent(root):
    for name in ("index", "object", "no-such-name"):
        with fails_with(errno.ENODATA):
            attribute(root, name)


def test_the_log_level_accepts_only_levels(root):
    os.setxattr(root, "user.ixfs.log-level", b"debug")
    with fails_with(errno.EINVAL):
        os.setxattr(root, "user.ixfs.log-level", b"loud")


def test_another_user_may_read_status_but_give_no_command(cluster):
    node = cluster.primary("-o", "allow_other")
    nobody = cluster.program.as_nobody(cluster.folder / "program")
    (node / "open").mkdir()
    (node / "open").chmod(0o777)
    assert node.name in output_of(nobody.run("status", node / "open"))
    command = "import os, sys; os.setxattr(sys.argv[1], 'user.ixfs.log-level', b'debug')"
    assert "PermissionError" in nobody.run_beside("/usr/bin/python3", "-c", command, node / "open").stderr


def test_other_attributes_are_stored_listed_and_replicated(primary, replica):
    (primary / "file").touch()
    os.setxattr(primary / "file", "user.kept", b"\0binary\xff")
    os.setxattr(primary / "file", "user.removed", b"x")
    replica.catch_up(primary)
    os.removexattr(primary / "file", "user.removed")
    replica.catch_up(primary)
    primary.restart()
    for node in (primary, replica):
        assert os.listxattr(node / "file") == ["user.kept"]
        assert os.getxattr(node / "file", "user.kept") == b"\0binary\xff"


def test_setxattr_honours_create_and_replace(root):
    with fails_with(errno.ENODATA):
        os.setxattr(root, "user.note", b"x", os.XATTR_REPLACE)
    os.setxattr(root, "user.note", b"x", os.XATTR_CREATE)
    with fails_with(errno.EEXIST):
        os.setxattr(root, "user.note", b"y", os.XATTR_CREATE)
