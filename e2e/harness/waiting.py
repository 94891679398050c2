"""Polling, so that no test depends on how fast the machine is."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def eventually(probe: Callable[[], T | None], what: str = "", *, timeout: float = 60, interval: float = 0.2) -> T:
    """Returns the first true result of `probe`. An AssertionError from it means "not yet"."""
    deadline = time.monotonic() + timeout
    while True:
        last: object
        try:
            if result := probe():
                return result
            last = result
        except AssertionError as error:
            last = error
        if time.monotonic() > deadline:
            raise AssertionError(f"gave up after {timeout} s waiting for {what or probe}; last saw: {last}")
        time.sleep(interval)
