"""POSIX, OFD and flock locks between real processes."""

import pytest

from harness.locker import Locker
from harness.waiting import eventually_equal

pytestmark = pytest.mark.once

every_kind = pytest.mark.parametrize("kind", ["posix", "ofd", "flock"])
range_kinds = pytest.mark.parametrize("kind", ["posix", "ofd"])


@pytest.fixture
def lockers(cluster, root):
    return lambda *kinds, name="file": [Locker(cluster, root / name, kind) for kind in kinds]


@every_kind
def test_shared_locks_coexist_and_an_exclusive_one_stands_alone(lockers, kind):
    first, second = lockers(kind, kind)
    assert first.lock("shared") == "ok"
    assert second.lock("shared") == "ok"
    assert second.lock("exclusive") == "EAGAIN"
    assert first.unlock() == "ok"
    assert second.lock("exclusive") == "ok"
    assert first.lock("shared") == "EAGAIN"


@range_kinds
def test_ranges_conflict_only_where_they_overlap(lockers, kind):
    holder, other = lockers(kind, kind)
    assert holder.lock(start=10, length=30) == "ok"
    assert holder.unlock(start=20, length=10) == "ok"
    answers = {start: other.lock(start=start, length=1) for start in (9, 10, 19, 20, 29, 30, 39, 40)}
    assert [start for start, answer in answers.items() if answer == "ok"] == [9, 20, 29, 40]


def test_getlk_names_the_holder(lockers):
    holder, other = lockers("posix", "posix")
    assert holder.lock(start=5, length=7) == "ok"
    assert other.conflict() == (5, 7, holder.pid)


def test_posix_locks_meet_ofd_locks_but_not_flock(lockers):
    posix, ofd, flock = lockers("posix", "ofd", "flock")
    assert posix.lock() == "ok"
    assert ofd.lock() == "EAGAIN"
    assert flock.lock() == "ok"


@pytest.mark.parametrize("kind, answer", [("posix", "ok"), ("ofd", "EAGAIN"), ("flock", "EAGAIN")])
def test_closing_another_descriptor_drops_only_a_posix_lock(lockers, kind, answer):
    holder, other = lockers(kind, kind)
    assert holder.lock() == "ok"
    holder.open_and_close_again()
    assert other.lock() == answer


@every_kind
@pytest.mark.parametrize(
    "end", [Locker.unlock, Locker.close, lambda holder: holder.child.kill()], ids=["unlock", "close", "kill"])
def test_a_waiter_gets_the_lock_however_the_holder_ends(lockers, kind, end):
    holder, waiter, late = lockers(kind, kind, kind)
    assert holder.lock() == "ok"
    waiter.begin_waiting()
    end(holder)
    assert waiter.outcome() == "ok"
    assert late.lock() == "EAGAIN"


@every_kind
def test_a_signal_ends_a_wait_and_leaves_no_claim(lockers, kind):
    holder, waiter, late = lockers(kind, kind, kind)
    assert holder.lock() == "ok"
    waiter.begin_waiting()
    waiter.interrupt()
    assert waiter.outcome() == "EINTR"
    assert holder.unlock() == "ok"
    assert late.lock() == "ok"


@every_kind
def test_a_killed_waiter_leaves_no_claim(lockers, kind):
    holder, waiter, late = lockers(kind, kind, kind)
    assert holder.lock() == "ok"
    waiter.begin_waiting()
    waiter.child.kill()
    assert holder.unlock() == "ok"
    assert late.lock() == "ok"


def test_waiters_do_not_use_up_the_daemons_threads(root, lockers):
    holder, *waiters = lockers(*["posix"] * 21)
    assert holder.lock() == "ok"
    for waiter in waiters:
        waiter.begin_waiting()
        waiter.child.send("close")
    (root / "other").write_bytes(b"still served")
    assert holder.unlock() == "ok"
    assert [waiter.outcome() for waiter in waiters] == ["ok"] * 20


def test_an_index_has_one_writer_until_that_one_is_killed(root, lockers):
    (root / "index").mkdir()
    first, second = lockers("posix", "posix", name="index/write.lock")
    assert first.lock() == "ok"
    assert second.lock() == "EAGAIN"
    first.child.kill()
    eventually_equal(second.lock, "ok")


def test_a_replica_grants_no_writer_lock(cluster, primary, replica, writer):
    writer.commit({"_0.cfs": b"content"})
    replica.catch_up(primary)
    assert Locker(cluster, replica / "index/write.lock", "posix").lock() == "EROFS"
