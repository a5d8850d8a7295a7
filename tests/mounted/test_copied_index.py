"""An index that was built elsewhere becomes a live one, and can take another's place in one step."""

import os
import subprocess

import pytest

from harness.files import json_attribute, names, tree
from harness.lucene import Lucene
from harness.mock_writer import MockWriter, newest_commit_file
from harness.twin_calls import RENAME_EXCHANGE, rename
from harness.waiting import eventually, eventually_equal

COPY_TOOLS = (
    'cp -a "$0" "$1"',
    'rsync -aHX "$0/" "$1"',
    'mkdir "$1"; tar -C "$0" -c . | tar -C "$1" -x',
    'cp -a "$0" "$0.moved"; mv "$0.moved" "$1"',
)


def incarnation(index):
    return json_attribute(index, "index")["incarnation"]


def build(index, text):
    with MockWriter(index) as writer:
        writer.commit({"_0.cfs": text, "_1.cfs": text})


def read_whole(index):
    """Fails if the folder has no whole commit at this moment."""
    listing = names(index)
    assert {"_0.cfs", "_1.cfs", newest_commit_file(listing)} <= listing
    return (index / "_0.cfs").read_bytes()


def test_a_copied_index_is_live_and_takes_new_commits(cluster, primary, replica, bare):
    lucene = Lucene(cluster).console()
    lucene.do("open", bare / "index")
    copied = lucene.commit(50)
    lucene.do("close")

    for number, tool in enumerate(COPY_TOOLS):
        subprocess.run(["sh", "-ec", tool, bare / "index", primary / f"copy{number}"], check=True)
    for number in range(len(COPY_TOOLS)):
        name = f"copy{number}"
        eventually(lambda: json_attribute(primary / name, "index")["position"] != "0:0", what="its commit")
        replica.catch_up(primary)
        assert json_attribute(replica / name, "index")["profile"] == "lucene"
        assert lucene.last_commit(replica / name) == copied

        lucene.do("open", primary / name)
        extended = lucene.commit(5)
        lucene.do("close")
        replica.catch_up(primary)
        assert lucene.last_commit(replica / name) == extended


@pytest.mark.parametrize("rsync", ["rsync -a", "rsync -a --fsync", 'flock "$1/flintlock" rsync -a'])
def test_a_copy_whose_commit_file_comes_before_its_tables_arrives_whole(primary, replica, bare, rsync):
    files = {"docdata.glass", "iamglass", "postlist.glass", "termlist.glass"}
    (primary / "index").mkdir()
    for text in ("first", "and second"):
        for name in files:
            (bare / name).write_text(text)
        subprocess.run(["sh", "-ec", rsync + ' "$0/" "$1"', bare, primary / "index"], check=True)
        eventually_equal(lambda: tree(replica / "index"), tree(bare), "the replica's copy")


def test_syncing_one_file_of_a_copy_under_the_lock_publishes_all_of_it(primary, replica, bare):
    build(bare, b"copied")
    (primary / "index").mkdir()
    script = 'cp "$0"/_* "$0"/segments_1 "$1"; sync "$1"/segments_1'
    index = primary / "index"
    subprocess.run(["flock", index / "write.lock", "sh", "-ec", script, bare, index], check=True)
    replica.catch_up(primary)
    assert read_whole(replica / "index") == b"copied"


@pytest.mark.parametrize("made_by", ["engine", "copy"])
@pytest.mark.parametrize("switch", ["exchange", "symlink"])
def test_an_index_built_beside_a_live_one_replaces_it_in_one_step(primary, replica, bare, made_by, switch):
    build(primary / "old", b"old")
    if switch == "symlink":
        os.symlink("old", primary / "current")
    else:
        os.rename(primary / "old", primary / "current")
    replica.catch_up(primary)
    before = incarnation(replica / "current")

    build((primary.mount if made_by == "engine" else bare) / "new", b"new")
    if made_by == "copy":
        subprocess.run(["cp", "-r", bare / "new", primary / "new"], check=True)
    if switch == "symlink":
        os.symlink("new", primary / "next")
        os.rename(primary / "next", primary / "current")
    else:
        rename(primary / "new", primary / "current", RENAME_EXCHANGE)

    eventually(lambda: read_whole(replica / "current") == b"new", what="the new index")
    assert incarnation(replica / "current") == incarnation(primary / "current") != before


def test_two_quick_renames_replace_an_index(primary, replica):
    build(primary / "current", b"old")
    build(primary / "new", b"new")
    replica.catch_up(primary)
    before = incarnation(replica / "current")

    os.rename(primary / "current", primary / "old")
    os.rename(primary / "new", primary / "current")
    replica.catch_up(primary)
    assert read_whole(replica / "current") == b"new"
    assert incarnation(replica / "current") != before
    assert names(replica.mount) == {"current", "old"}
