"""A pytest plugin. With --pause SECONDS each test pauses before each of its lines, as on a busy host.

A test that must get from one line to another before one of the daemon's timers runs out then fails at once.
"""

import sys
import time
from types import FrameType
from typing import Any

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--pause", metavar="SECONDS", type=float, required=True)


def pytest_pyfunc_call(pyfuncitem: pytest.Function) -> None:
    pause_s = pyfuncitem.config.getoption("pause")
    # Only the first time, so that a loop does not take hours.
    seen: set[int] = set()

    def trace(frame: FrameType, event: str, _: Any) -> Any:
        if frame.f_code.co_filename != str(pyfuncitem.path):
            return None
        if event == "line" and frame.f_lineno not in seen:
            seen.add(frame.f_lineno)
            time.sleep(pause_s)
        return trace

    sys.settrace(trace)


def pytest_runtest_teardown() -> None:
    sys.settrace(None)
