"""An engine one step at a time.

Each line of standard input is a command, answered by "ok [COMMIT...]" or "error EXCEPTION".
"""

import random
import select
import sys
import traceback
from pathlib import Path

from . import corpus
from .engine import Engine, Reader, Writer

POLL_INTERVAL_S = 0.02


class Console:
    """Its public methods are the commands."""

    _writer: Writer
    _reader: Reader

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._committed = self._staged = 0

    def open(self, index: str, mode: str = "") -> int:
        self._writer = self._engine.open_writer(Path(index), mode)
        self._committed = self._staged = corpus.commit_of(self._writer.highest_key())
        return self._committed

    def stage(self, commits: str = "1") -> None:
        """Makes the changes of that many commits, and commits none."""
        for _ in range(int(commits)):
            self._staged += 1
            for key in corpus.added_by(self._staged):
                self._writer.add(key, corpus.text(key))
            for key in corpus.deleted_by(self._staged):
                self._writer.delete(key)

    def commit(self) -> int:
        if self._staged == self._committed:
            self.stage()
        self._writer.commit()
        self._committed = self._staged
        return self._committed

    def close(self) -> None:
        self._writer.close()

    def open_reader(self, index: str) -> int:
        self._reader = self._engine.open_reader(Path(index))
        return self.search()

    def search(self) -> int:
        """The reader's commit, having checked that the reader finds all of it and nothing else."""
        word = random.choice(corpus.VOCABULARY)
        documents, hits = self._reader.read(word)
        commit = corpus.commit_of(max(documents, default=0))
        expected = corpus.documents_at(commit)
        assert documents == expected, f"commit {commit} differs in {documents.items() ^ expected.items()}"
        holders = {key for key, text in expected.items() if word in text.split()}
        assert hits == holders, f"commit {commit} finds {word} in {hits}, not in {holders}"
        return commit

    def reopen(self) -> int:
        self._reader.reopen()
        return self.search()

    def follow(self) -> str:
        """Reopens until the next command arrives, and answers with every commit that it saw."""
        seen = [self.search()]
        while not select.select([sys.stdin], [], [], POLL_INTERVAL_S)[0]:
            seen.append(self.reopen())
            assert seen[-1] >= seen[-2], f"went back from commit {seen[-2]} to {seen[-1]}"
        return " ".join(map(str, sorted(set(seen))))

    def check(self, index: str) -> None:
        self._engine.check(Path(index))


def serve(engine: Engine) -> None:
    console = Console(engine)
    # Unbuffered, or `follow` would miss a command that had been read ahead.
    for line in open(sys.stdin.fileno(), "rb", buffering=0):
        command, *arguments = line.decode().split()
        try:
            result = getattr(console, command.replace("-", "_"))(*arguments)
            print("ok" if result is None else f"ok {result}", flush=True)
        except Exception as failure:
            traceback.print_exc()
            print("error", type(failure).__name__, *str(failure).split(), flush=True)
