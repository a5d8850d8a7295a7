"""The four questions of docs/troubleshooting.md, answered with getfattr alone."""

import json
import re
import subprocess

import pytest

from harness.files import MIB, noise
from harness.locker import Locker
from harness.mock_writer import MockWriter
from harness.proxy import replica_behind_proxy
from harness.waiting import eventually, eventually_equal

pytestmark = pytest.mark.once


def getfattr(path, name):
    command = ["getfattr", "--absolute-names", "--only-values", "-n", f"user.ixfs.{name}", path]
    return subprocess.check_output(command, text=True)


def ask(path, name):
    return json.loads(getfattr(path, name))


def keepers(folder, name):
    """What keeps a deleted file alive, by kind."""
    files = [file for file in ask(folder, "deleted") if file["name"] == name]
    return {ref["kind"]: ref for file in files for ref in file["refs"]}


def test_who_holds_this_lock(cluster, root):
    (root / "index").mkdir()
    locker = Locker(cluster, root / "index/write.lock", "posix")
    assert locker.lock() == "ok"
    holder, = ask(root, "locks")["holders"]
    assert (holder["pid"], holder["command"], holder["path"]) == (locker.pid, "python3", "index/write.lock")
    assert holder["writer"] and holder["age_ms"] >= 0

    (root / "index/write.lock").unlink()
    (root / "index").rmdir()
    holder, = ask(root, "locks")["holders"]
    assert (holder["pid"], holder["path"]) == (locker.pid, "index/write.lock (deleted)")
    assert "took its folder away" in holder["fenced"]


def test_who_keeps_this_deleted_file_alive(cluster, writer):
    writer.commit({"_0.cfs": b"first"})
    file = writer.index / "_0.cfs"
    reader = cluster.spawn("reader", "sh", "-c", 'exec 3<"$0"; echo opened; read end', file)
    assert reader.receive() == "opened"
    subprocess.run(["setfattr", "-n", "user.ixfs.pin", "-v", "backup", writer.index], check=True)
    writer.commit({"_1.cfs": b"second"})

    found = keepers(writer.index, "_0.cfs")
    assert (found["open"]["pid"], found["open"]["command"]) == (reader.process.pid, "sh")
    assert found["pin"]["name"] == "backup"
    assert 0 < found["retired"]["grace_ms"] <= 30_000
    assert keepers(writer.index, "segments_1")["retired"]["kept_for_writer"]
    assert {"open", "pin", "retired"} <= {ref["kind"] for ref in ask(file, "object")["refs"]}


def test_who_keeps_this_deleted_file_alive_after_its_grace(cluster):
    primary = cluster.primary("--grace", "0s")
    replica, proxy = replica_behind_proxy(cluster, primary)
    with MockWriter(primary / "index") as writer:
        with proxy.freezing_after_update(primary, replica, after_bytes=MIB):
            writer.commit({"_0.cfs": noise(2 * MIB)})
        subprocess.run(["setfattr", "-n", "user.ixfs.pin", "-v", "backup", writer.index], check=True)
        writer.commit({"_1.cfs": b"second"})

    eventually_equal(lambda: set(keepers(writer.index, "_0.cfs")), {"pin", "transfer"}, "the keepers")
    assert keepers(writer.index, "_0.cfs")["transfer"]["node"] == replica.name
    proxy.thaw()


def test_who_deleted_it(cluster, root):
    with MockWriter(root / "database/index") as writer:
        writer.commit({"_0.cfs": b"first"})
    culprit = cluster.spawn("culprit", "rm", writer.index / "_0.cfs")
    culprit.finish()
    trace = getfattr(writer.index, "trace")
    assert f"pid {culprit.process.pid} (rm) unlink _0.cfs: a committed file" in trace

    culprit = cluster.spawn("culprit", "rm", "-r", writer.index)
    culprit.finish()
    assert f"pid {culprit.process.pid} (rm) rmdir index" in getfattr(root / "database", "trace")


def test_a_refusal_is_in_the_trace_with_its_reason(cluster, root):
    (root / "index").mkdir()
    locker = Locker(cluster, root / "index/write.lock", "posix")
    assert locker.lock() == "ok"
    assert subprocess.run(["touch", root / "index/_0.cfs"]).returncode == 1
    refusal = rf"\(touch\) create _0.cfs: refused: the index's lock is held by {locker.pid} "
    assert re.search(refusal, getfattr(root / "index", "trace"))


def test_why_is_this_replica_behind(cluster, primary, writer):
    replica, proxy = replica_behind_proxy(cluster, primary)
    with proxy.freezing_after_update(primary, replica, after_bytes=MIB):
        writer.commit({"_0.cfs": noise(4 * MIB)})

    status = eventually(lambda: ask(replica.mount, "status"), lambda status: status["health"] == "syncing")
    assert status["source"]["position"] != status["position"]
    assert 2 * MIB < status["source"]["bytes_behind"] < 4 * MIB
    seen, = ask(primary.mount, "status")["replicas"]
    assert (seen["node"], seen["position"]) == (replica.name, status["position"])
    assert seen["bytes_behind"] > 2 * MIB and seen["lag_ms"] > 0

    proxy.thaw()
    getfattr(replica.mount, "wait." + getfattr(primary.mount, "position"))
    writer.close()
    primary.stop()
    problem, = eventually(lambda: ask(replica.mount, "status")["problems"], what="a problem")
    assert f"not following {proxy.address}" in problem["cause"]
