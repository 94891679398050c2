"""`find`, a redaction and a trace search, each beside the work that it is measured against."""

import json
import os
import shutil
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path
from typing import Any

import duckdb
import pyarrow.parquet as pq

from bench.cache import HOME, emptied
from bench.measure import Sample, expect, timed
from bench.ours import Ours
from bench.results import Results
from bench.servers import Servers
from bench.workload import TABLE, Workload
from bench.works import MIB, WORKS
from harness import manifests as m
from harness.cli import Json, Result
from harness.settings import BINARY

_REDACTED = ["firstName", "lastName", "email", "ip"]


class _Rights:
    def __init__(self, servers: Servers, workload: Workload) -> None:
        self._segmentry, self._workload = servers.segmentry, workload
        self._base = Ours(servers, workload).base(WORKS["purge-1"])
        self._archive = HOME / "run" / "archive"

    def fresh(self) -> None:
        assert self._base
        shutil.copytree(self._base, emptied(self._archive.parent) / self._archive.name)

    def _timed(self, *args: str | Path) -> tuple[Sample, Result]:
        return timed([BINARY, *args], self._segmentry.environment, self._archive.parent)

    def _task(self, request: Path, *more: m.Manifests, **spec: Any) -> tuple[Sample, Json]:
        given = [m.directory_storage(self._archive), more, m.purge(f"file://{request.parent}/", **spec)]
        sample, result = self._timed("run", "-f", self._segmentry.write(given), "-o", "json")
        return sample, result["purge"]

    def _files(self) -> list[str]:
        return sorted(map(str, (self._archive / TABLE).rglob("*.parquet")))

    def _count(self, condition: str) -> int:
        return int(duckdb.read_parquet(self._files()).filter(condition).count("*").fetchall()[0][0])

    def find(self) -> Sample:
        work = WORKS["purge-1"]
        sample, result = self._timed("find", self._archive, "--request", self._workload.request(work), "-o", "json")
        expect("records found", result.json()[0]["records"], self._workload.rows_for(work))
        return sample

    def purge(self, name: str) -> Sample:
        sample, status = self._task(self._workload.request(WORKS[name]), storage="sink")
        expect("records purged", status["recordsPurged"], self._workload.rows_for(WORKS[name]))
        return sample

    def redact(self) -> Sample:
        work, redact = WORKS["purge-100"], [{"topic": TABLE, "paths": _REDACTED}]
        sample, status = self._task(self._workload.request(work), storage="sink", redact=redact)
        rows = self._workload.rows_for(work)
        expect("records redacted", (status["recordsRedacted"], self._count("email = 'null'")), (rows, rows))
        return sample

    def trace(self, *, everywhere: bool) -> Sample:
        """For an e-mail address: in a table that has the request's field, or in one that lacks it."""
        [(address,)] = duckdb.read_parquet(self._files()).limit(1).select("email").fetchall()
        request = emptied(HOME / "run" / "requests") / "a.csv"
        if everywhere:
            request.write_text(f"country\n{address}\n")
        else:
            request.write_text(f"contact\n{address}\n")
            people = emptied(HOME / "run" / "people")
            (people / "a.json").write_text(json.dumps({"contact": address}))
            loaded = m.offline_table(f"file://{people}/", "JSON", {"contact": "STRING"})
            self._segmentry.run([m.directory_storage(self._archive), loaded]).ok()
        spec = {"storage": "sink", "onTrace": "Report", "traceAllTables": everywhere}
        sample, status = self._task(request, **spec)
        expect("traces", status["lastRun"]["tracesFound"], self._count(f"email = '{address}'"))
        return sample

    def verify_and_decompress(self) -> Sample:
        """pyarrow decompresses the payloads, a file on each core."""
        sample, _ = self._timed("verify", self._archive)

        def decompress(path: str) -> int:
            file = pq.ParquetFile(path)
            return sum(
                file.read_row_group(n, ["_value"], use_threads=False).num_rows for n in range(file.num_row_groups)
            )

        start = time.perf_counter()
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            expect("rows decompressed", sum(pool.map(decompress, self._files())), self._workload.events)
        sample.seconds += time.perf_counter() - start
        return sample


def measure(servers: Servers, results: Results, repeats: int) -> None:
    rights = _Rights(servers, Workload(results.data["events"]))
    works: dict[str, Callable[[], Sample]] = {
        "find-1": rights.find,
        "purge-1": lambda: rights.purge("purge-1"),
        "redact-100": rights.redact,
        "purge-100": lambda: rights.purge("purge-100"),
        "trace-all": lambda: rights.trace(everywhere=True),
        "trace-default": lambda: rights.trace(everywhere=False),
        "verify": rights.verify_and_decompress,
    }
    samples: dict[str, list[Json]] = {name: [] for name in works}
    # They take turns, so that a slow spell of the machine falls on all alike.
    for _ in range(repeats):
        for name, work in works.items():
            rights.fresh()
            sample = work()
            print(
                f"{name:15} {sample.seconds:8.3f} s {sample.cpu_seconds:7.2f} CPU s {sample.peak_bytes / MIB:6.0f} MiB"
            )
            samples[name].append(asdict(sample))
    for name, taken in samples.items():
        results.put("rights", name, {"samples": taken})
