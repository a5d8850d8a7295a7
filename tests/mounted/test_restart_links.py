"""Files with several names come through a restart whole, however much of them each name has published."""

import contextlib
import os
import random
import shutil
import subprocess

import pytest

from harness.files import names, write_synced
from harness.mock_writer import MockWriter
from harness.supervised import supervised


class Scene:
    """An index that is written as Lucene does it, and copies of it that are made with `cp -al`."""

    def __init__(self, node, writer, chance):
        self.node, self.writer, self.chance = node, writer, chance
        self.expected = {}  # The bytes of each data file, by its name.
        self.open = {}
        self.in_index = set()
        self.copies = {}  # The data files of each, by its folder.
        self.steps = []

    def step(self):
        moves = [self.create, self.write, self.write, self.close, self.sync, self.commit, self.delete,
                 self.copy, self.copy, self.move_copy, self.remove_copy, self.node.position, self.restart]
        move = self.chance.choice(moves)
        self.steps.append((move.__name__, move()))

    def some(self, things):
        return self.chance.choice(sorted(things)) if things else None

    def create(self):
        name = f"_{len(self.expected)}.cfs"
        self.open[name] = os.open(self.writer.index / name, os.O_WRONLY | os.O_CREAT | os.O_EXCL)
        self.expected[name] = b""
        self.in_index.add(name)
        return name

    def write(self):
        if name := self.some(self.open):
            more = self.chance.randbytes(5)
            os.write(self.open[name], more)
            self.expected[name] += more
        return name

    def close(self):
        if name := self.some(self.open):
            os.close(self.open.pop(name))
        return name

    def sync(self):
        if name := self.some(self.in_index - set(self.open)):
            write_synced(self.writer.index / name, b"", "ab")
        return name

    def commit(self):
        self.writer.commit({})

    def delete(self):
        if name := self.some(self.in_index - set(self.open)):
            (self.writer.index / name).unlink()
            self.in_index.remove(name)
        return name

    def copy(self):
        folder = self.node / f"copy{len(self.steps)}"
        subprocess.run(["cp", "-al", self.writer.index, folder], check=True)
        self.copies[folder] = set(self.in_index)

    def move_copy(self):
        if folder := self.some(self.copies):
            self.copies[folder.rename(self.node / f"moved{len(self.steps)}")] = self.copies.pop(folder)
        return folder and folder.name

    def remove_copy(self):
        if folder := self.some(self.copies):
            shutil.rmtree(folder)
            del self.copies[folder]
        return folder and folder.name

    def restart(self):
        self.node.replace_daemon()
        if self.chance.random() < 0.5:
            self.check()

    def check(self):
        """Lists each folder and reads each file: as the kernel has it, and as the daemon has it."""
        for _ in range(2):
            for folder, files in {self.writer.index: self.in_index, **self.copies}.items():
                assert {name for name in names(folder) if name.endswith(".cfs")} == files, str(self.steps)
                for name in files:
                    file = folder / name
                    assert file.read_bytes() == self.expected[name], f"{file} after {self.steps}"
            # A remount has the kernel drop the names that it has cached.
            subprocess.run(["mount", "-i", "-o", "remount", self.node.mount], check=True)


@pytest.mark.parametrize("seed", range(4))
def test_an_index_is_copied_with_links_while_its_daemon_is_replaced(cluster, seed):
    node = supervised(cluster)
    with MockWriter(node / "index") as writer, contextlib.ExitStack() as cleanup:
        writer.commit({})
        scene = Scene(node, writer, random.Random(seed))
        cleanup.callback(lambda: [os.close(descriptor) for descriptor in scene.open.values()])
        for _ in range(120):
            scene.step()
        scene.check()
