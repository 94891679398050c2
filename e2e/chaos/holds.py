"""Stops each worker in the middle of its work, by holding a request to the store, so that no fault comes too late."""

import re
from collections.abc import Sequence

from harness.proxy import FaultProxy, Match, Request, Rule


class Holds:
    """The Restore and the drill have a proxy of their own, since only their reads are to be held."""

    def __init__(self, writers: FaultProxy, readers: FaultProxy) -> None:
        self.writers, self.readers = writers, readers
        self._rules: Sequence[tuple[FaultProxy, Rule]] = ()

    def reset(self) -> None:
        self.writers.reset()
        self.readers.reset()

    def begin(self, upload_step: Match) -> None:
        self.reset()
        # Partition 0 gets through, so that the target has records and an open transaction.
        copy = Match("GET", r"/segments/[1-9]", lambda request: request.status is None and self._is_copying(request))
        matches = ((self.writers, upload_step), (self.readers, copy))
        self._rules = [(proxy, proxy.hold(match, times=None)) for proxy, match in matches]

    def _is_copying(self, request: Request) -> bool:
        """A Restore first sizes up every segment, and then reads HEAD again."""
        paths = (earlier.path for earlier in self.readers.requests() if earlier.client == request.client)
        return bool(re.search(r"\.parquet.*/HEAD", " ".join(paths)))

    def clients(self) -> set[str]:
        """The addresses of the pods that are held."""
        requests = (request for proxy, rule in self._rules for request in proxy.requests(rule.match))
        return {request.client for request in requests if request.status is None}

    def release(self) -> None:
        for _, rule in self._rules:
            rule.release()
