"""A stock OpenSearch node keeps its whole data folder on the primary, and starts again from a replica."""

import pytest

from harness.lucene import Lucene
from harness.opensearch import WORD, OpenSearch, give_to_opensearch, shard_search
from harness.standby import Failover

pytestmark = pytest.mark.slow

BATCH = 20
STEPS_PER_FLUSH = 7
KEPT = set(range(900))


@pytest.fixture
def primary(cluster):
    return cluster.primary("-o", "allow_other")


def test_a_node_lives_on_the_mount_and_fails_over(cluster, primary, replica, chance):
    (primary / "data").mkdir()
    give_to_opensearch(primary / "data")
    server = OpenSearch(cluster, primary / "data")
    index_merge_clone_and_delete(server)
    server.stop()

    server = OpenSearch(cluster, primary / "data")
    assert server.indexes() == {"clone": "green"}
    assert server.keys("clone") == KEPT
    server.create("busy")
    shards = [server.shard_folder(index) for index in ("busy", "clone")]
    replica.catch_up(primary)
    assert primary.status()["health"] == "ok"
    reader = shard_search(cluster, replica / "data" / shards[0])
    assert reader.ask(WORD) == "0"

    def load(step):
        server.add("busy", range(step * BATCH, (step + 1) * BATCH))
        if step % STEPS_PER_FLUSH == 0:
            server.act("busy", "flush")
            replica.catch_up(primary)
            assert int(reader.ask(WORD)) == (step + 1) * BATCH

    failover = Failover(primary, replica, chance)
    steps = failover.run(load, server.child, reader)

    data = failover.exported / "data"
    lucene = Lucene(cluster).console()
    for shard in shards:
        lucene.do("check", data / shard)
    give_to_opensearch(data)
    server = OpenSearch(cluster, data)
    assert server.indexes() == {"clone": "green", "busy": "green"}
    assert server.keys("clone") == KEPT
    assert server.keys("busy") >= set(range(steps * BATCH))


def index_merge_clone_and_delete(server):
    server.create("source")
    for first, action in ((0, "refresh"), (300, "flush"), (600, "refresh")):
        server.add("source", range(first, first + 400))
        server.act("source", action)
    server.call("POST", "/source/_bulk", *({"delete": {"_id": key}} for key in range(900, 1000)))
    server.act("source", "forcemerge?max_num_segments=1")
    assert server.keys("source") == KEPT

    server.call("PUT", "/source/_block/write")
    server.call("POST", "/source/_clone/clone", {"settings": {"number_of_replicas": 0}})
    server.await_answer("/_cluster/health/clone?wait_for_status=green")
    server.call("DELETE", "/source")
    assert server.keys("clone") == KEPT
