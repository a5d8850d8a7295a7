"""Usage: lock_agent.py FILE posix|ofd|flock. The process behind a Locker: one answer to each line."""

import errno
import fcntl
import os
import signal
import struct
import sys

STRUCT_FLOCK = struct.Struct("hhqqi4x")
RANGE_MODES = {"shared": fcntl.F_RDLCK, "exclusive": fcntl.F_WRLCK, "unlocked": fcntl.F_UNLCK}
FLOCK_MODES = {"shared": fcntl.LOCK_SH, "exclusive": fcntl.LOCK_EX, "unlocked": fcntl.LOCK_UN}
TRY_COMMANDS = {"posix": fcntl.F_SETLK, "ofd": fcntl.F_OFD_SETLK}
WAIT_COMMANDS = {"posix": fcntl.F_SETLKW, "ofd": fcntl.F_OFD_SETLKW}


class Agent:
    def __init__(self, path: str, kind: str) -> None:
        self.path = path
        self.kind = kind
        self.descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o644)

    def run(self, words: list[str]) -> str:
        match words:
            case ["try", mode, start, length]:
                self.lock(mode, int(start), int(length), wait=False)
            case ["wait"]:
                print("waiting", flush=True)
                self.lock("exclusive", 0, 0, wait=True)
            case ["conflict"]:
                found = fcntl.fcntl(self.descriptor, fcntl.F_GETLK, request("exclusive", 0, 0))
                return " ".join(map(str, STRUCT_FLOCK.unpack(found)[2:]))
            case ["close"]:
                os.close(self.descriptor)
            case ["open-and-close"]:
                os.close(os.open(self.path, os.O_RDONLY))
            case _:
                raise ValueError(f"not a command: {words}")
        return "ok"

    def lock(self, mode: str, start: int, length: int, wait: bool) -> None:
        if self.kind == "flock":
            fcntl.flock(self.descriptor, FLOCK_MODES[mode] | (0 if wait else fcntl.LOCK_NB))
        else:
            command = (WAIT_COMMANDS if wait else TRY_COMMANDS)[self.kind]
            fcntl.fcntl(self.descriptor, command, request(mode, start, length))


def request(mode: str, start: int, length: int) -> bytes:
    return STRUCT_FLOCK.pack(RANGE_MODES[mode], os.SEEK_SET, start, length, 0)


def refuse_to_retry(*_: object) -> None:
    """Python repeats an interrupted call unless the signal's handler raises."""
    raise InterruptedError(errno.EINTR, "interrupted")


def main() -> None:
    signal.signal(signal.SIGUSR1, refuse_to_retry)
    agent = Agent(*sys.argv[1:])
    print("ok", flush=True)
    for line in sys.stdin:
        try:
            print(agent.run(line.split()), flush=True)
        except OSError as error:
            print(errno.errorcode[error.errno], flush=True)


if __name__ == "__main__":
    main()
