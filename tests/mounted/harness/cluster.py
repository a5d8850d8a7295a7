"""Owns a scratch folder and every node and child process in it."""

import contextlib
import itertools
import os
import random
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from .child import Child
from .files import tree
from .node import BlindNode, Node, UnprivilegedNode
from .program import NOBODY, Program
from .waiting import eventually_equal

LOOPBACK = "127.0.0.1"
LOG_LINES_SHOWN = 60
SANITIZER_MARKS = ("Sanitizer:", "runtime error:")

# Below the ephemeral range, so that no outgoing connection takes a port while its node is down.
_ports = itertools.cycle(random.sample(range(20_000, 32_000), 12_000))


def free_address() -> str:
    while True:
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind((LOOPBACK, port := next(_ports)))
            return f"{LOOPBACK}:{port}"


def endpoint(address: str | None) -> tuple[str, int]:
    assert address, "the node has no address"
    host, port = address.split(":")
    return host, int(port)


class Cluster:
    def __init__(self, options: Sequence[str] = (), parent: Path | None = None) -> None:
        assert "IXFS_ISOLATED" in os.environ, "mounts need a private namespace: start through the run script"
        os.umask(0o022)
        self.folder = Path(tempfile.mkdtemp(prefix="ixfs-", dir=parent)).resolve()
        self.folder.chmod(0o755)
        self.logs = self.folder / "logs"
        self.logs.mkdir()
        self.logs.chmod(0o1777)
        self.program = Program.under_test(self.logs)
        self.options = list(options)
        self.blind = False  # Whether the nodes made from now on cannot tell processes apart.
        self.lagging = False  # Whether the replicas made from now on are slow to show each change.
        self.nodes: list[Node] = []
        self.children: list[Child] = []
        # Disks and proxies, which must outlast the nodes that use them.
        self.equipment = contextlib.ExitStack()

    def node(self, *options: str, kind: type[Node] | None = None) -> Node:
        """A node that is not started yet, and neither listens nor follows."""
        name = f"node{len(self.nodes) + 1}"
        kind = kind or (BlindNode if self.blind else Node)
        node = kind(name, self.folder / name, self.logs / name, self.program, [*self.options, *options])
        self.nodes.append(node)
        return node

    def primary(self, *options: str) -> Node:
        node = self.node(*options)
        node.listen = free_address()
        return node.start()

    def replica(self, source: Node, *options: str, listen: bool = False) -> Node:
        """A started node that has caught up with its source."""
        node = self.node(*options)
        if self.lagging:
            node.program = node.program.preloading(Path(__file__).with_name("slow_catalog.cpp"), self.folder)
        node.follow = source.listen
        node.listen = free_address() if listen else None
        node.start().catch_up(source)
        return node

    def trio(self, *options: str) -> tuple[Node, Node, Node]:
        """A primary and two replicas, any of which can be promoted."""
        primary = self.primary(*options)
        first, second = (self.replica(primary, *options, listen=True) for _ in range(2))
        return primary, first, second

    def unprivileged_node(self) -> Node:
        node = self.node(kind=UnprivilegedNode)
        node.program = self.program.as_nobody(node.mount.with_name("program"))
        for folder in (node.mount, node.mount.parent):
            os.chown(folder, NOBODY, NOBODY)
        return node

    def spawn(self, name: str, *command: object) -> Child:
        child = Child(command, self.logs / f"{name}{len(self.children) + 1}")
        self.children.append(child)
        return child

    @contextlib.contextmanager
    def fuse_device_for_everyone(self) -> Iterator[None]:
        """Covers /dev/fuse, in this namespace alone, with a device node of the usual desktop mode."""
        devices = self.folder / "devices"
        devices.mkdir()
        with mounted(devices, "-t", "tmpfs", "tmpfs"):
            subprocess.run(["cp", "--archive", "/dev/fuse", devices], check=True)
            (devices / "fuse").chmod(0o666)
            with mounted(Path("/dev/fuse"), "--bind", str(devices / "fuse")):
                yield

    def stop(self) -> None:
        """Ends everything in good order, and fails on a leak, a crash or a sanitizer's report."""
        for child in self.children:
            child.kill()
        for node in reversed(self.nodes):
            if node.started:
                node.stop()
        for log in self.logs.iterdir():
            text = log.read_text(errors="replace")
            assert not any(mark in text for mark in SANITIZER_MARKS), f"a sanitizer reported:\n{text}"

    def abort(self) -> None:
        """Safe on any thread. Nodes go first, since a child may be stuck in a call to one."""
        for node in self.nodes:
            node.abort()
        for child in self.children:
            child.kill()

    def remove(self) -> None:
        self.abort()
        self.equipment.close()
        shutil.rmtree(self.folder)

    def log_tails(self) -> str:
        tails = []
        for log in sorted(self.logs.iterdir()):
            if lines := log.read_text(errors="replace").splitlines():
                tails += [f"--- {log.name}", *lines[-LOG_LINES_SHOWN:]]
        return "\n".join(tails)


@contextlib.contextmanager
def mounted(target: Path, *arguments: str) -> Iterator[None]:
    subprocess.run(["mount", *arguments, target], check=True)
    try:
        yield
    finally:
        subprocess.run(["umount", "--lazy", target], check=True)


def assert_converged(primary: Node, *replicas: Node) -> None:
    """Allows for the moment that a writer's deletes take to follow its commit."""
    for replica in replicas:
        replica.catch_up(primary)
        eventually_equal(
            lambda: tree(primary.mount).items() ^ tree(replica.mount).items(), set(),
            f"the difference between {primary} and {replica}")
