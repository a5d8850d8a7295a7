"""Plain files reach a replica at the cost of what changed, however they are written."""

import contextlib
import mmap
import os

import pytest

from harness.costs import assert_at_most, costs_of_block
from harness.files import KIB, MIB, digest, noise, opened, write_synced
from harness.waiting import eventually_equal

FILE_BYTES = 16 * MIB
BLOCK_BYTES = 4 * KIB


@pytest.fixture
def file(primary):
    write_synced(primary / "file", noise(FILE_BYTES))
    return primary / "file"


@pytest.mark.parametrize("restart", [False, True], ids=["running", "restarted"])
def test_appends_cost_only_their_bytes(primary, replica, file, restart):
    if restart:
        primary.restart()
    tail = noise(500_001, seed=1)
    for _ in range(3):
        with costs_of_block(primary, replica) as costs:
            write_synced(file, tail, "ab")
        assert_at_most(costs, 1.5, len(tail))
    assert digest(replica / "file") == digest(file)


def test_overwrites_cost_only_their_blocks(primary, replica, file, chance):
    for _ in range(3):
        blocks = chance.sample(range(FILE_BYTES // BLOCK_BYTES), 128)
        with costs_of_block(primary, replica) as costs, opened(file, os.O_WRONLY) as descriptor:
            for block in blocks:
                os.pwrite(descriptor, chance.randbytes(BLOCK_BYTES), block * BLOCK_BYTES)
            os.fsync(descriptor)
        assert_at_most(costs, 1.5, len(blocks) * BLOCK_BYTES)
    assert digest(replica / "file") == digest(file)


def test_a_shared_mapping_is_durable_and_published_at_msync(primary, replica, file):
    expected = bytearray(noise(FILE_BYTES))
    with file.open("r+b") as handle, mmap.mmap(handle.fileno(), 0) as mapping:
        for offset in (0, BLOCK_BYTES - 2, FILE_BYTES - 6):
            mapping[offset:offset + 6] = expected[offset:offset + 6] = b"mapped"
            assert os.pread(handle.fileno(), 6, offset) == b"mapped"
            mapping.flush()
            replica.catch_up(primary)
            assert (replica / "file").read_bytes() == expected
    primary.kill()
    assert (primary.start() / "file").read_bytes() == expected


def test_a_shared_mapping_is_published_once_it_is_unmapped(primary, replica):
    with (primary / "file").open("w+b") as handle:
        handle.truncate(6)
        os.fsync(handle.fileno())
        with mmap.mmap(handle.fileno(), 0) as mapping:
            mapping[:] = b"mapped"
    replica.catch_up(primary)
    eventually_equal((replica / "file").read_bytes, b"mapped", "the replica's file")


@pytest.mark.parametrize("flag", [os.O_DSYNC, os.O_SYNC], ids=["O_DSYNC", "O_SYNC"])
def test_a_synchronous_write_is_durable_and_published_when_it_returns(primary, replica, flag):
    descriptor = os.open(primary / "file", os.O_WRONLY | os.O_CREAT | flag)
    os.write(descriptor, b"first")
    replica.catch_up(primary)
    assert (replica / "file").read_bytes() == b"first"

    os.pwrite(descriptor, b"second", 0)
    primary.kill()
    with contextlib.suppress(OSError):
        os.close(descriptor)
    assert (primary.start() / "file").read_bytes() == b"second"
