"""Stock Meilisearch keeps its data folder on the primary, and starts again from a replica."""

import pytest

from harness.meilisearch import Meilisearch, check_lmdb
from harness.standby import Failover

pytestmark = pytest.mark.slow

BATCH = 50


def test_a_server_lives_on_the_mount_and_fails_over(cluster, primary, replica, chance):
    server = Meilisearch(cluster, primary / "data")
    for index in ("kept", "dropped", "busy"):
        server.create(index)
    for index in ("kept", "dropped"):
        server.add(index, range(1000))
    server.run_task("POST", "/indexes/kept/documents/delete-batch", list(range(100)))
    server.run_task("DELETE", "/indexes/dropped")
    server.stop()

    server = Meilisearch(cluster, primary / "data")
    assert server.keys("kept") == set(range(100, 1000))

    def load(step):
        server.add("busy", range(step * BATCH, (step + 1) * BATCH))

    failover = Failover(primary, replica, chance)
    steps = failover.run(load, server.child)

    data = failover.exported / "data"
    environments = [file.parent for file in data.rglob("data.mdb")]
    assert len(environments) >= len(["tasks", "auth", "kept", "busy"])
    for environment in environments:
        check_lmdb(environment)
    server = Meilisearch(cluster, data)
    assert server.indexes() == {"kept", "busy"}
    assert server.keys("kept") == set(range(100, 1000))
    assert server.keys("busy") >= set(range(steps * BATCH))
    server.add("kept", [0])
    assert 0 in server.keys("kept")
