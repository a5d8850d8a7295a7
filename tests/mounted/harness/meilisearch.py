"""A stock Meilisearch, whose data is in LMDB."""

import subprocess
import tempfile
from collections.abc import Iterable
from pathlib import Path

from .cluster import Cluster, free_address
from .server import SETTINGS, Server, ServerError, installation
from .waiting import eventually

WORD = "common"
MOST_HITS = 100_000


class Meilisearch(Server):
    def __init__(self, cluster: Cluster, data: Path) -> None:
        address = free_address()
        program = installation("meilisearch") / "bin/meilisearch"
        super().__init__(cluster.spawn(
            "meilisearch", "env", f"--chdir={cluster.folder}", program,
            "--config-file-path", SETTINGS / "meilisearch/config.toml", "--no-analytics",
            "--db-path", data, "--http-addr", address), address)
        self.await_answer("/health")

    def run_task(self, method: str, path: str, *values: object) -> None:
        """Meilisearch only queues a change; it has acknowledged it once the task has succeeded."""
        task_path = f"/tasks/{self.call(method, path, *values)['taskUid']}"
        eventually(lambda: bool(self.call("GET", task_path)["finishedAt"]), what=f"{task_path} to finish")
        task = self.call("GET", task_path)
        if task["status"] != "succeeded":
            raise ServerError(task)

    def create(self, index: str) -> None:
        self.run_task("PATCH", f"/indexes/{index}/settings", {"pagination": {"maxTotalHits": MOST_HITS}})

    def add(self, index: str, keys: Iterable[int]) -> None:
        documents = [{"id": key, "body": f"{WORD} number{key}"} for key in keys]
        self.run_task("POST", f"/indexes/{index}/documents", documents)

    def keys(self, index: str) -> set[int]:
        hits = self.call("GET", f"/indexes/{index}/search?q={WORD}&limit={MOST_HITS}")["hits"]
        assert all(hit["body"] == f"{WORD} number{hit['id']}" for hit in hits)
        return {hit["id"] for hit in hits}

    def indexes(self) -> set[str]:
        return {each["uid"] for each in self.call("GET", "/indexes")["results"]}


def check_lmdb(environment: Path) -> None:
    """Meilisearch has no checker, but LMDB's compacting copy walks every tree and counts the pages."""
    with tempfile.TemporaryDirectory() as copy:
        subprocess.run(["mdb_copy", "-c", environment, copy], check=True)
