"""Gives each test a cluster, once for each data path, and ends it whatever happens."""

import faulthandler
import os
import random
import sys
import threading

import pytest

from harness.cluster import Cluster
from harness.mock_writer import MockWriter

# "fallback" asks for nothing, as "passthrough" does, of a binary whose libfuse cannot give it.
# "blind" gives each daemon a pid namespace of its own.
# On one path idle files also go to sleep at once, so that every test meets some.
DATA_PATHS = {
    "passthrough": [], "cached": ["--no-passthrough", "--awake-files", "0"], "fallback": [], "blind": []}
QUICK_LIMIT_S = 90
LONG_LIMIT_S = 400
MOST_PAUSES = 100  # In one test, under harness/pauses.py.

FAILED = pytest.StashKey[bool]()


def pytest_generate_tests(metafunc):
    if "data_path" in metafunc.fixturenames:
        data_paths = os.environ.get("IXFS_DATA_PATHS", "passthrough,cached").split(",")
        once = metafunc.definition.get_closest_marker("once")
        metafunc.parametrize("data_path", data_paths[:1] if once else data_paths)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    if (yield).get_result().failed:
        item.stash[FAILED] = True


@pytest.fixture
def cluster(request, data_path):
    cluster = Cluster(DATA_PATHS[data_path])
    cluster.blind = data_path == "blind"
    cluster.lagging = "IXFS_LAGGING" in os.environ
    long = request.node.get_closest_marker("long") or request.node.get_closest_marker("slow")
    limit_s = long.kwargs.get("limit_s", LONG_LIMIT_S) if long else QUICK_LIMIT_S
    limit_s += MOST_PAUSES * request.config.getoption("pause", 0)
    hung = threading.Event()

    # No signal can end a call that a daemon has accepted, so the mounts themselves are aborted.
    def abort():
        hung.set()
        faulthandler.dump_traceback(sys.__stderr__)
        cluster.abort()

    watchdog = threading.Timer(limit_s, abort)
    watchdog.daemon = True
    watchdog.start()
    yield cluster
    try:
        if not request.node.stash.get(FAILED, False):
            cluster.stop()
    finally:
        watchdog.cancel()
        print(cluster.log_tails())
        cluster.remove()
        assert not hung.is_set(), f"aborted the mounts after {limit_s} s"


@pytest.fixture
def primary(cluster):
    return cluster.primary()


@pytest.fixture
def replica(cluster, primary):
    return cluster.replica(primary)


@pytest.fixture
def root(primary):
    return primary.mount


@pytest.fixture
def bare(cluster):
    """A folder on the host's own disk, where a test can show the race that ixfs prevents."""
    (cluster.folder / "bare").mkdir()
    return cluster.folder / "bare"


@pytest.fixture
def writer(primary):
    """Holds the lock of a folder named "index" on the primary."""
    with MockWriter(primary / "index") as writer:
        yield writer


@pytest.fixture
def chance():
    seed = int(os.environ.get("IXFS_SEED", random.randrange(2**32)))
    print(f"IXFS_SEED={seed}")
    return random.Random(seed)
