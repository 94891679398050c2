"""The results file. A run replaces the entries that it measures, and saves after each."""

import json
import os
import platform
import re
from datetime import UTC, datetime
from pathlib import Path

from bench.cache import binary_digest
from harness.cli import Json


def _machine() -> str:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else platform.machine()}, {memory:.0f} GiB"


class Results:
    def __init__(self, path: Path, events: int) -> None:
        self.path = path
        self._run = datetime.now(UTC).isoformat(timespec="seconds")
        self.data: Json = json.loads(path.read_text()) if path.exists() else {"events": events, "machine": _machine()}
        if (self.data["events"], self.data["machine"]) != (events, _machine()):
            raise SystemExit(f"{path} is for another workload or machine: remove it, or name another with --results")

    def put(self, section: str, name: str, entry: Json) -> None:
        self.data.setdefault(section, {})[name] = {"run": self._run, "binary": binary_digest(), **entry}
        staged = self.path.with_name(f"{self.path.name}.part")
        staged.write_text(json.dumps(self.data, indent=1) + "\n")
        staged.replace(self.path)
