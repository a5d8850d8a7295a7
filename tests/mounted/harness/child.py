"""A child process that is spoken to in lines."""

import contextlib
import queue
import subprocess
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path

PATIENCE_S = 120.0


class Child:
    def __init__(self, command: Sequence[object], log: Path) -> None:
        self.log = log
        with log.open("ab") as errors:
            self.process = subprocess.Popen(
                [str(word) for word in command],
                stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors, text=True)
        self._lines: queue.Queue[str | None] = queue.Queue()
        threading.Thread(target=self._collect_lines, daemon=True).start()

    @property
    def running(self) -> bool:
        return self.process.poll() is None

    def send(self, *words: object) -> None:
        print(*words, file=self.process.stdin, flush=True)

    def receive(self) -> str:
        line = self._next_line()
        assert line is not None, f"{self.log.stem} ended early:\n{self.log.read_text()}"
        return line

    def ask(self, *words: object) -> str:
        self.send(*words)
        return self.receive()

    def remaining_lines(self) -> Iterator[str]:
        return iter(self._next_line, None)

    def finish(self) -> list[str]:
        """Waits for a successful exit, and returns the lines not yet received."""
        lines = list(self.remaining_lines())
        status = self.process.wait(PATIENCE_S)
        assert status == 0, f"{self.log.stem} exited with {status}:\n{self.log.read_text()}"
        return lines

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()
        assert self.process.stdin
        with contextlib.suppress(BrokenPipeError):
            self.process.stdin.close()

    def _next_line(self) -> str | None:
        try:
            return self._lines.get(timeout=PATIENCE_S)
        except queue.Empty:
            raise AssertionError(f"{self.log.stem} said nothing for {PATIENCE_S} s") from None

    def _collect_lines(self) -> None:
        assert self.process.stdout
        with self.process.stdout as output:
            for line in output:
                self._lines.put(line.rstrip("\n"))
        self._lines.put(None)
