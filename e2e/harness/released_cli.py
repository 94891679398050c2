"""Runs the binary of the last release, which `upgrade/build-released` builds."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness.cli import Environment, Process, Segmentry
from harness.settings import CACHE

RELEASED_BINARY = Path(os.environ.get("SEGMENTRY_RELEASED_BIN") or CACHE / "released/segmentry").absolute()
REFUSAL = "has format version 2, and this release reads up to 1; upgrade Segmentry"
"""What it says of a table that today's binary has committed to."""


class ReleasedSegmentry(Segmentry):
    def __init__(self, directory: Path, s3_endpoint: str) -> None:
        if not RELEASED_BINARY.is_file():
            raise FileNotFoundError(
                f"{RELEASED_BINARY} is missing: run `make test-upgrade`, or set SEGMENTRY_RELEASED_BIN"
            )
        super().__init__(directory, s3_endpoint)

    @contextmanager
    def spawn(self, *args: str | Path, env: Environment | None = None) -> Iterator[Process]:
        environment = {name: value for name, value in {**self.environment, **(env or {})}.items() if value is not None}
        stem = self._directory / str(next(self._serial))
        process = Process([str(RELEASED_BINARY), *map(str, args)], environment, stem)
        try:
            yield process
        finally:
            process.close()
