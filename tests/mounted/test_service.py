"""The daemon as a service: its log, its word to systemd, and its deadline for stopping."""

import contextlib
import os
import socket
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from harness.cluster import free_address, mounted
from harness.files import MIB, attribute, is_mounted, noise, write_synced
from harness.mock_writer import MockWriter
from harness.program import assert_refused, output_of
from harness.proxy import Fault, Proxy
from harness.waiting import PATIENCE_S, eventually

pytestmark = pytest.mark.once


@contextlib.contextmanager
def mailbox(path):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as receiver:
        receiver.bind(str(path))
        receiver.settimeout(PATIENCE_S)
        yield lambda: receiver.recv(MIB).decode()


@pytest.fixture
def systemd(cluster):
    """Gives the next message from the nodes that were made with `service`."""
    with mailbox(cluster.folder / "notify") as receive:
        yield receive


def service(cluster, *options):
    node = cluster.node(*options)
    environment = {**node.program.environment, "NOTIFY_SOCKET": str(cluster.folder / "notify")}
    node.program = replace(node.program, environment=environment)
    return node


def messages_until(receive, words):
    messages = [receive()]
    while words not in messages[-1]:
        messages.append(receive())
    return messages


def test_the_log_goes_to_a_file_and_counts_a_fault_that_repeats(cluster):
    log = cluster.folder / "new/ixfs.log"
    node = cluster.primary("--log-file", str(log), "--log-level", "warning")
    assert attribute(node.mount, "log-level") == "warning"
    for _ in range(3):
        with MockWriter(node / "index"):
            output_of(node.program.run("break-lock", node / "index"))
    node.stop()
    lines = log.read_text().splitlines()
    broken = [line for line in lines if "the lock of index is broken" in line]
    assert len(broken) == 2 and "(2 more times in " in broken[1]
    assert all(" warning: " in line for line in lines) and node.log.read_text() == ""


def test_the_log_goes_to_syslog(cluster):
    devices = cluster.folder / "dev"
    devices.mkdir()
    with mounted(devices, "-t", "tmpfs", "tmpfs"), mailbox(devices / "log") as receive:
        subprocess.run(["cp", "--archive", "/dev/fuse", "/dev/null", "/dev/urandom", devices], check=True)
        with mounted(Path("/dev"), "--bind", str(devices)):
            node = cluster.node("--syslog").start()
            messages_until(receive, f"ixfs[{node.daemon.pid}]: {node.mount} is mounted")
            node.stop()


def test_a_log_that_cannot_be_kept_is_refused(cluster):
    node = cluster.node()
    assert_refused(node.program.run(*node.mount_arguments(), "--log-file", cluster.folder), cluster.folder)
    assert_refused(node.program.run(*node.mount_arguments(), "--log-file", node / "log"), "inside the mount")
    assert node.program.run(*node.mount_arguments(), "--log-level", "loud").returncode == 2


def test_a_primary_is_ready_once_mounted_and_says_when_it_stops(cluster, systemd):
    node = service(cluster).start()
    messages_until(systemd, "READY=1")
    node.stop()
    messages_until(systemd, "STOPPING=1")


def test_a_replica_asks_for_time_and_is_ready_once_it_has_caught_up(cluster, primary, systemd):
    write_synced(primary / "large", noise(4 * MIB))
    proxy = cluster.equipment.enter_context(contextlib.closing(Proxy(primary)))
    proxy.arm(Fault.FREEZE, MIB)
    replica = service(cluster)
    replica.follow = proxy.address
    replica.start()
    proxy.await_fault()
    messages = messages_until(systemd, "catching up")
    assert "EXTEND_TIMEOUT_USEC=" in messages[-1] and not any("READY" in each for each in messages)
    proxy.thaw()
    assert "serving" in messages_until(systemd, "READY=1")[-1]
    assert (replica / "large").read_bytes() == noise(4 * MIB)


def test_a_replica_with_no_source_is_ready_after_its_timeout(cluster, systemd):
    replica = service(cluster, "--ready-timeout", "100ms")
    replica.follow = free_address()
    replica.start()
    assert "without catching up" in messages_until(systemd, "READY=1")[-1]


def test_sigterm_unmounts_even_if_the_daemon_hangs(cluster):
    """It hangs on its log, which is a pipe that is full."""
    pipe = cluster.folder / "pipe"
    os.mkfifo(pipe)
    with open(os.open(pipe, os.O_RDWR | os.O_NONBLOCK), "wb", buffering=0) as blocked:
        node = cluster.node("--stop-timeout", "200ms", "--log-file", str(pipe)).start()
        write_synced(node / "file", b"content")
        while blocked.write(b"x"):
            pass
        node.daemon.terminate()
        assert node.daemon.wait(PATIENCE_S) == 1
    eventually(lambda: not is_mounted(node.mount), what="the mount to go")
    after = cluster.node()
    after.store, node._daemon = node.store, None
    assert (after.start() / "file").read_bytes() == b"content"
