"""Runs the `segmentry` binary as a user would."""

import json
import os
import signal
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import yaml

from harness.manifests import Manifests, flatten
from harness.minio import ACCESS_KEY, REGION, SECRET_KEY
from harness.settings import BINARY

Json = dict[str, Any]
Archive = str | Path
Environment = Mapping[str, str | None]
"""Changes to the environment. None removes a variable."""


def condition(status: Json, kind: str) -> Json:
    found: list[Json] = [item for item in status.get("conditions", []) if item["type"] == kind]
    assert found, f"no condition {kind} in {status}"
    return found[0]


@dataclass(frozen=True)
class Result:
    code: int
    stdout: str
    stderr: str

    def ok(self) -> "Result":
        assert self.code == 0, f"exit code {self.code}\n{self.stdout[-4000:]}\n{self.stderr[-4000:]}"
        return self

    def json(self) -> Any:
        assert self.stdout.strip(), f"no output; exit code {self.code}\n{self.stderr[-4000:]}"
        return json.loads(self.stdout)

    @property
    def output(self) -> str:
        return self.stdout + self.stderr

    def __getitem__(self, name: str) -> Json:
        """After `run`: the status of the resource `name`, or `Kind/name` where kinds share a name."""
        found: list[Json] = [
            item["status"]
            for item in self.json()
            if name in (item["metadata"]["name"], f"{item['kind']}/{item['metadata']['name']}")
        ]
        assert len(found) == 1, f"{len(found)} resources are called {name} in {self.stdout}"
        return found[0]


class Process:
    """A command in the background. Its output goes to files, so it never blocks on a full pipe."""

    def __init__(self, args: list[str], environment: dict[str, str], stem: Path) -> None:
        self._args = args
        self._stdout, self._stderr = stem.with_suffix(".out"), stem.with_suffix(".err")
        with self._stdout.open("wb") as stdout, self._stderr.open("wb") as stderr:
            self._process = subprocess.Popen(
                args, env=environment, cwd=stem.parent, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr
            )
        self.pid = self._process.pid

    @property
    def running(self) -> bool:
        return self._process.poll() is None

    @property
    def stderr(self) -> str:
        return self._stderr.read_text(errors="replace")

    def signal(self, number: signal.Signals) -> None:
        assert self.running, f"already exited with {self._process.returncode}:\n{self.stderr[-4000:]}"
        self._process.send_signal(number)

    def wait(self, timeout: float = 180) -> Result:
        return Result(self._process.wait(timeout), self._stdout.read_text(errors="replace"), self.stderr)

    def terminate(self) -> Result:
        self.signal(signal.SIGTERM)
        return self.wait()

    def kill(self) -> Result:
        self.signal(signal.SIGKILL)
        return self.wait()

    def close(self) -> None:
        self._process.kill()
        code = self._process.wait()
        # pytest shows this only when the test fails.
        print(f"$ segmentry {' '.join(self._args[1:])}  # exit {code}\n{self.stderr[-4000:]}", file=sys.stderr)


class Segmentry:
    """Commands see only `environment`: none of the caller's AWS or Kubernetes settings."""

    def __init__(self, directory: Path, s3_endpoint: str) -> None:
        if not BINARY.is_file():
            raise FileNotFoundError(f"{BINARY} is missing: run `make build`, or set SEGMENTRY_BIN")
        self._directory = directory
        self._serial = count()
        self.environment = {
            **{name: os.environ[name] for name in ("PATH", "SEGMENTRY_LOG", "RUST_BACKTRACE") if name in os.environ},
            "HOME": str(directory),
            "TMPDIR": str(directory),
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_ENDPOINT_URL": s3_endpoint,
            "AWS_REGION": REGION,
            "AWS_ACCESS_KEY_ID": ACCESS_KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
        }

    @contextmanager
    def spawn(self, *args: str | Path, env: Environment | None = None) -> Iterator[Process]:
        """Starts any command, and kills it on the way out if it is still running."""
        environment = {name: value for name, value in {**self.environment, **(env or {})}.items() if value is not None}
        process = Process([str(BINARY), *map(str, args)], environment, self._directory / str(next(self._serial)))
        try:
            yield process
        finally:
            process.close()

    def __call__(self, *args: str | Path, env: Environment | None = None, timeout: float = 180) -> Result:
        with self.spawn(*args, env=env) as process:
            return process.wait(timeout)

    def write(self, manifests: Manifests) -> Path:
        path = self._directory / f"{next(self._serial)}.yaml"
        # The round trip through JSON unshares objects, which YAML would write as aliases.
        path.write_text(yaml.safe_dump_all(json.loads(json.dumps(flatten(manifests))), sort_keys=False))
        return path

    def run(self, manifests: Manifests, *args: str, env: Environment | None = None, timeout: float = 180) -> Result:
        """Does not check the exit code: `run(...).ok()["backup"]` does, and gives that status."""
        return self("run", "-f", self.write(manifests), "-o", "json", *args, env=env, timeout=timeout)

    @contextmanager
    def start(self, manifests: Manifests, *args: str, env: Environment | None = None) -> Iterator[Process]:
        """`run`, in the background."""
        with self.spawn("run", "-f", self.write(manifests), "-o", "json", *args, env=env) as process:
            yield process

    @contextmanager
    def follow(self, manifests: Manifests, *args: str, env: Environment | None = None) -> Iterator[Process]:
        with self.start(manifests, "--follow", *args, env=env) as process:
            yield process

    def segments(self, archive: Archive, *table: str) -> list[Json]:
        """By table, partition and offset."""
        segments = self("segments", archive, *table, "-o", "json").ok().json()
        return sorted(segments, key=lambda segment: (segment["table"], segment["partition"], segment["firstOffset"]))

    def query(self, archive: Archive, table: str, *args: str) -> list[Json]:
        lines = self("query", archive, table, "-o", "json", *args).ok().stdout.split("\n")
        return [json.loads(line) for line in lines if line]

    def count(self, archive: Archive, table: str, *args: str) -> int:
        return int(self("query", archive, table, "--count", *args).ok().stdout)

    def verify(self, archive: Archive, *args: str) -> Result:
        return self("verify", archive, *args)

    def receipts(self, archive: Archive, *args: str) -> list[Json]:
        return list(self("receipts", archive, *args, "-o", "json").ok().json())
