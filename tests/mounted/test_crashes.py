"""kill -9 at random moments, while Lucene writes on the primary and reads on two replicas."""

import time

import pytest

from harness.cluster import assert_converged
from harness.lucene import SHORT_GRACE, Lucene, Tally

LONGEST_PAUSE_S = 0.25


class BusyCluster:
    def __init__(self, cluster):
        self.lucene = Lucene(cluster)
        self.console = self.lucene.console()
        self.primary = cluster.primary(*SHORT_GRACE)
        self.start_writer()
        self.replicas = [cluster.replica(self.primary, *SHORT_GRACE) for _ in range(2)]
        self.readers = {replica: self.lucene.reopen_loop(replica / "index") for replica in self.replicas}

    def start_writer(self):
        self.writer = self.lucene.commit_loop(self.primary / "index")
        self.first_line = self.writer.receive()

    def last_commit(self, node):
        return self.console.last_commit(node / "index")

    def assert_no_program_failed(self):
        assert self.writer.running, self.writer.log.read_text()
        for reader in self.readers.values():
            reader.assert_running()

    def crash_primary(self):
        """Leaves the writer stopped, so that the replicas must converge with no further write."""
        self.assert_no_program_failed()
        self.primary.kill()
        self.writer.kill()
        returned = Tally.parse([self.first_line, *self.writer.remaining_lines()][-1])
        self.primary.start()

        recovered = self.last_commit(self.primary)
        # The kill may have come between a commit and its report.
        assert recovered == returned or recovered.commit == returned.commit + 1
        for replica in self.replicas:
            replica.catch_up(self.primary)
            assert self.last_commit(replica) == recovered
        return recovered

    def crash_replica(self, replica):
        shown = self.last_commit(replica)
        self.assert_no_program_failed()
        replica.kill()
        self.readers[replica].child.kill()
        replica.start()
        assert self.last_commit(replica) >= shown
        self.readers[replica] = self.lucene.reopen_loop(replica / "index")


@pytest.mark.long
def test_fifty_kills_lose_no_commit_and_leak_no_object(cluster, chance):
    busy = BusyCluster(cluster)
    for _ in range(50):
        time.sleep(chance.uniform(0, LONGEST_PAUSE_S))
        if chance.random() < 0.5:
            busy.crash_primary()
            busy.start_writer()
        else:
            busy.crash_replica(chance.choice(busy.replicas))

    last = busy.crash_primary()
    for reader in busy.readers.values():
        assert reader.finish()[-1] == last
    for node in (busy.primary, *busy.replicas):
        busy.console.do("check", node / "index")

    # The last writer was killed too, and only the next one deletes the files that it never committed.
    busy.console.do("open", busy.primary / "index")
    busy.console.commit(1)
    busy.console.do("rollback")
    assert_converged(busy.primary, *busy.replicas)
    for node in (busy.primary, *busy.replicas):
        node.assert_no_leaked_objects()
