"""A filesystem of a few megabytes under a node's store."""

import errno
import os
import shutil

from .cluster import Cluster, free_address, mounted
from .files import MIB, fails_with
from .node import Node

SIZE = 16 * MIB


class SmallDisk:
    """Starts a node on a new disk: the primary, or a replica of `source`."""

    def __init__(self, cluster: Cluster, *options: str, source: Node | None = None) -> None:
        self.node = cluster.node(*options)
        self._root = self.node.store.with_name("disk")
        self._root.mkdir()
        cluster.equipment.enter_context(mounted(self._root, "-t", "tmpfs", "-o", f"size={SIZE}", "tmpfs"))
        self._ballast = self._root / "ballast"
        self.node.store = self._root / "store"
        self.node.listen = free_address()
        self.node.follow = source.listen if source else None
        self.node.start().catch_up(source or self.node)

    def free_bytes(self) -> int:
        return shutil.disk_usage(self._root).free

    def fill(self, leaving: int = 0) -> None:
        """Takes the space from outside the store, as another program would."""
        with fails_with(errno.ENOSPC):
            self._ballast.write_bytes(bytes(SIZE))
        os.truncate(self._ballast, self._ballast.stat().st_size - leaving)

    def free(self) -> None:
        self._ballast.unlink()
