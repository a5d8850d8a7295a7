"""A pytest plugin. With --shard K/N it runs every Nth test, beginning with the Kth."""

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--shard", metavar="K/N", required=True)


def pytest_collection_finish(session: pytest.Session) -> None:
    shard, shards = map(int, session.config.getoption("shard").split("/"))
    session.items[:] = session.items[shard - 1::shards]
