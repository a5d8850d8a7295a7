"""The chaos test's checker, on made-up histories."""

import pytest

from harness.checker import DEAD_MOUNT, FORK, differences, excuse, violations
from harness.history import History

# Node a had "one" acknowledged, and then made "orphan", which b never got.
FAILOVER = """
10 begin a one origin 1
11 acknowledged a one
12 begin a orphan one 1
13 shown a orphan 1 x x
20 begin b two one 2
21 acknowledged b two
"""

HARMLESS = {
    "nothing more": "",
    "a commit that was never acknowledged is carried on": """
        22 begin b unsure two 2
        30 begin c three unsure 3
        31 acknowledged c three""",
    "an answer comes late": """
        22 begin b slow two 2
        30 begin c three slow 3
        31 acknowledged c three
        32 acknowledged b slow""",
    "a replaced primary tries in vain": "22 begin a stale orphan 1",
    "a node that knows no better shows its own commit": "22 shown a orphan 1 x x",
    "a fork changes the incarnation": "22 shown a two 2 y y",
    "a replica is behind": "22 shown c one 2 x x",
}

WRONG = {
    "an acknowledged commit is left behind": ("22 acknowledged a orphan", ["lost"]),
    "a new primary starts from an old commit": ("30 begin c three one 3\n31 acknowledged c three", ["lost"]),
    "two nodes share an epoch": ("22 begin c three two 2\n23 acknowledged c three", ["two primaries"]),
    "a replaced primary goes on": (
        "22 begin a stale orphan 1\n23 acknowledged a stale", ["lost", "two primaries"]),
    "an open fails": ("22 failed c open 21 x x NoSuchFileException", ["broken open"]),
    "the index vanishes": ("22 failed c open 21 x - IndexNotFoundException", ["broken open"]),
    "an open reader fails in a fork": ("22 failed a search 21 x y EOFException", ["broken search"]),
    "an open fails after an outage": ("22 down c\n23 up c\n25 failed c open 24 x x EIO", ["broken open"]),
    "an open fails before an outage": ("23 failed c open 22 x x EIO\n24 down c", ["broken open"]),
    "an open fails while another node is down": ("22 down a\n24 failed c open 23 x x EIO", ["broken open"]),
    "a node in the new epoch shows the lost commit": ("22 shown c orphan 2 x x", ["stale"]),
    "a fork keeps the incarnation": ("22 shown a two 2 x x", ["went back"]),
    "a node shows an older commit": ("22 shown b two 2 x x\n23 shown b one 2 x x", ["went back"]),
}


def after_failover(lines):
    return History(f"{FAILOVER}{lines}\n")


def kinds(found):
    return [each.partition(":")[0] for each in found]


@pytest.mark.parametrize("name", HARMLESS)
def test_it_accepts(name):
    assert violations(after_failover(HARMLESS[name])) == []


@pytest.mark.parametrize("name", WRONG)
def test_it_objects_when(name):
    lines, expected = WRONG[name]
    assert kinds(violations(after_failover(lines))) == expected


@pytest.mark.parametrize("lines, reason", [
    ("22 down c\n24 failed c open 23 - - ENOTCONN", DEAD_MOUNT),
    ("23 down c\n24 up c\n25 failed c search 22 x x ENOTCONN", DEAD_MOUNT),
    ("23 failed a open 22 x y CorruptIndexException", FORK),
])
def test_it_names_the_reason_for_a_failure_that_it_excuses(lines, reason):
    history = after_failover(lines)
    assert violations(history) == []
    assert [excuse(history, failure) for failure in history.failures] == [reason]


@pytest.mark.parametrize("ending, expected", [
    ("30 holds a one two\n30 holds b two one", []),
    ("30 holds a one\n30 holds b one", ["lost", "lost"]),
    ("30 holds a one two\n30 holds b one two orphan", ["different"]),
    ("30 holds a one two\n30 holds b one two two", ["different"]),
    ("30 holds a one two", ["lost", "different"]),
])
def test_it_compares_what_the_nodes_end_with(ending, expected):
    assert kinds(differences(after_failover(ending), ["a", "b"])) == expected


def test_a_line_counts_only_once_it_is_whole():
    history = History("10 begin a one origin 1\n11 acknowledged a o")
    assert history.acknowledged == []
    history.add("ne\n")
    assert [commit.id for commit in history.acknowledged] == ["one"]
