"""The ixfs program under test."""

import os
import shutil
import subprocess
from dataclasses import dataclass, field, replace
from pathlib import Path

from .waiting import PATIENCE_S

BUILD = Path(__file__).resolve().parents[3] / "build"
NOBODY = 65534
AS_NOBODY = ("setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups")

Outcome = subprocess.CompletedProcess[str]


@dataclass(frozen=True)
class Program:
    binary: Path
    environment: dict[str, str] = field(repr=False)
    prefix: tuple[str, ...] = ()

    @staticmethod
    def under_test(logs: Path) -> "Program":
        binary = Path(os.environ.get("IXFS_BINARY", BUILD / "ixfs")).resolve()
        assert binary.is_file(), f"no {binary}: run packaging/bootstrap build, or set IXFS_BINARY"
        # A detached daemon has no standard error, so reports go to files.
        options = f"log_path={logs}/sanitizer:halt_on_error=1:print_stacktrace=1"
        variables = ("ASAN_OPTIONS", "UBSAN_OPTIONS", "TSAN_OPTIONS")
        # libfuse 3.17 does not free its copy of the path by which it takes over a mount.
        (known := logs.with_name("known-leaks")).write_text("leak:fuse_session_mount\n")
        leaks = {"LSAN_OPTIONS": f"suppressions={known}:print_suppressions=0"}
        return Program(binary, {**os.environ, **dict.fromkeys(variables, options), **leaks})

    def behind(self, *prefix: str) -> "Program":
        """The same program, started through another such as prlimit."""
        return replace(self, prefix=self.prefix + prefix)

    def preloading(self, source: Path, folder: Path) -> "Program":
        """The same program, with the functions of a C++ file in place of its libraries'."""
        library = compile_library(source, folder)
        sanitizer = self.environment["ASAN_OPTIONS"] + ":verify_asan_link_order=0"
        return replace(
            self, environment={**self.environment, "LD_PRELOAD": str(library), "ASAN_OPTIONS": sanitizer})

    def as_nobody(self, folder: Path) -> "Program":
        """Copies the program and its libfuse into a new folder, since they may be in a private home."""
        folder.mkdir()
        for word in subprocess.check_output(["ldd", self.binary], text=True).split():
            if "/libfuse3" in word:
                shutil.copy(word, folder)
        return Program(
            Path(shutil.copy(self.binary, folder)),
            {**self.environment, "LD_LIBRARY_PATH": str(folder)}, AS_NOBODY)

    def command_line(self, *arguments: object) -> list[str]:
        return [*self.prefix, str(self.binary), *map(str, arguments)]

    def run(self, *arguments: object) -> Outcome:
        return self.run_beside(self.binary, *arguments)

    def run_beside(self, *command: object) -> Outcome:
        """Runs any command as the user that this program runs as."""
        return subprocess.run(
            [*self.prefix, *map(str, command)], env=self.environment, stdin=subprocess.DEVNULL,
            capture_output=True, text=True, timeout=2 * PATIENCE_S)


def compile_library(source: Path, folder: Path) -> Path:
    library = folder / f"{source.stem}.so"
    if not library.exists():
        subprocess.run(["g++", "-std=c++20", "-O2", "-shared", "-fPIC", "-o", library, source], check=True)
    return library


def output_of(outcome: Outcome) -> str:
    assert outcome.returncode == 0, f"{outcome.args} exited with {outcome.returncode}: {outcome.stderr}"
    return outcome.stdout


def assert_refused(outcome: Outcome, naming: object) -> None:
    """A failure is exit status 1 and one line on standard error that names its cause."""
    assert outcome.returncode == 1, f"exited with {outcome.returncode}: {outcome.stderr}"
    assert len(outcome.stderr.splitlines()) == 1, f"not one line: {outcome.stderr!r}"
    assert str(naming) in outcome.stderr, f"{naming} is not named in {outcome.stderr!r}"
