"""Another process that takes locks on one file when told to."""

import os
import signal
import sys
from pathlib import Path

from .cluster import Cluster
from .waiting import eventually

AGENT = Path(__file__).with_name("lock_agent.py")


class Locker:
    """Kinds are posix, ofd and flock. Answers are "ok" or the name of an errno."""

    def __init__(self, cluster: Cluster, path: Path, kind: str) -> None:
        self.child = cluster.spawn("locker", sys.executable, "-I", "-S", AGENT, path, kind)
        self.pid = self.child.process.pid
        assert self.child.receive() == "ok"

    def lock(self, mode: str = "exclusive", start: int = 0, length: int = 0) -> str:
        return self.child.ask("try", mode, start, length)

    def unlock(self, start: int = 0, length: int = 0) -> str:
        return self.lock("unlocked", start, length)

    def begin_waiting(self) -> None:
        """Returns once the process sleeps inside its request for an exclusive lock."""
        assert self.child.ask("wait") == "waiting"
        state = Path(f"/proc/{self.pid}/stat")
        eventually(lambda: state.read_text().rpartition(") ")[2][0] in "SD", what="the locker to block")

    def outcome(self) -> str:
        return self.child.receive()

    def interrupt(self) -> None:
        os.kill(self.pid, signal.SIGUSR1)

    def conflict(self) -> tuple[int, ...]:
        """The start, length and pid of the lock that F_GETLK finds."""
        return tuple(map(int, self.child.ask("conflict").split()))

    def close(self) -> None:
        assert self.child.ask("close") == "ok"

    def open_and_close_again(self) -> None:
        assert self.child.ask("open-and-close") == "ok"
