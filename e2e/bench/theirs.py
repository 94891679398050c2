"""The peers' side of each work, through the drivers in peers/."""

import json
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

import duckdb

from bench.cache import HOME, SOURCE, Kept, digest, emptied, install
from bench.measure import Sample, expect, size_of, timed, warm
from bench.servers import Servers
from bench.workload import Workload, definition
from bench.works import DELTA, DUCKDB, OSO, PINOT, WORKS, Work

_DRIVERS = {
    OSO: ["peers/oso/Cargo.lock", "peers/oso/src/main.rs"],
    PINOT: ["peers/pinot/pom.xml", "peers/pinot/PinotPeer.java"],
    DELTA: ["requirements.txt", "peers/lake.py"],
}
_OPENED_TO_PINOT = ["java.nio", "sun.nio.ch", "java.lang", "java.lang.reflect", "java.util", "jdk.internal.misc"]
_RUN = HOME / "run"
_OUT = _RUN / "out"


class Theirs:
    def __init__(self, servers: Servers, workload: Workload) -> None:
        self._servers, self._workload = servers, workload

    def run(self, peer: str, work: Work) -> Sample:
        sample = {OSO: self._oso, PINOT: self._pinot, DELTA: self._lake, DUCKDB: self._lake}[peer](peer, work)
        expect(f"{work.name}: rows of {peer}", sample.rows, self._workload.rows_for(work))
        if work.name in ("backup", "load"):
            self._kept(peer).offer(_OUT)
        return sample

    def _kept(self, peer: str) -> Kept:
        pins = digest(self._workload.pins, [(SOURCE / path).read_text() for path in _DRIVERS[peer]])
        return Kept(self._workload.home / peer.lower(), pins)

    def _input(self, peer: str, work: Work) -> Path:
        """What the work reads, in the page cache. Leaves the run's directory empty."""
        if work.kind == "load":
            directory = self._workload.parts
        else:
            if not self._kept(peer).valid:
                print(f"Making the data of {peer}")
                self.run(peer, WORKS["backup" if peer == OSO else "load"])
            directory = self._kept(peer).directory
        emptied(_RUN)
        warm(directory)
        return directory

    def _timed(self, command: Sequence[str | Path]) -> Sample:
        return timed(command, self._servers.segmentry.environment, _RUN)[0]

    def _self_timed(self, command: Sequence[str | Path]) -> Sample:
        """The driver's own clock leaves out the start of its runtime, which a long-lived service pays once."""
        sample, result = timed(command, self._servers.segmentry.environment, _RUN)
        report = json.loads(result.stdout.splitlines()[-1])
        sample.rows, sample.seconds = report["rows"], report["seconds"]
        return sample

    def _oso(self, peer: str, work: Work) -> Sample:
        install(SOURCE / "install", "oso")
        servers, topic = self._servers, self._workload.topic
        kafka = {"bootstrap_servers": [servers.kafka.bootstrap], "topics": {"include": [topic]}}

        def run(directory: Path, **settings: object) -> Sample:
            storage = {"backend": "filesystem", "path": str(directory)}
            config = {"mode": work.kind, "backup_id": "bench", "metrics": {"enabled": False}, "storage": storage}
            (_RUN / "oso.yaml").write_text(json.dumps(config | settings))
            return self._timed([HOME / "oso-target/release/oso", work.kind, _RUN / "oso.yaml"])

        if work.kind == "restore":
            archive = self._input(peer, work)
            with servers.scratch_topic() as target:
                options = {"create_topics": True, "default_replication_factor": 1, "topic_mapping": {topic: target}}
                sample = run(archive, target=kafka, restore=options)
                sample.rows = servers.count_records(target)
            return sample

        servers.topic_of(self._workload)
        emptied(_RUN)
        # By default it adds headers to each record, which would make its archive larger.
        options = {"start_offset": "earliest", "stop_at_current_offsets": True, "include_offset_headers": False}
        level = {"compression_level": work.zstd_level} if work.zstd_level else {}
        sample = run(emptied(_OUT), source=kafka, backup={"compression": "zstd", **options, **level})
        [archived] = json.loads((_OUT / "bench/manifest.json").read_text())["topics"]
        segments = [segment for partition in archived["partitions"] for segment in partition["segments"]]
        sample.rows, sample.stored_bytes = sum(segment["record_count"] for segment in segments), size_of(_OUT)
        return sample

    def _pinot(self, peer: str, work: Work) -> Sample:
        install(SOURCE.parent / "testbed/install", "servers")
        install(SOURCE / "install", "pinot")
        source = self._input(peer, work)
        files = [_RUN / "schema.json", _RUN / "table.json"]
        for file, content in zip(files, definition(work.definition), strict=True):
            file.write_text(json.dumps(content))
        opens = [f"--add-opens=java.base/{package}=ALL-UNNAMED" for package in _OPENED_TO_PINOT]
        java = ["java", "-Xmx8g", "-XX:+UseParallelGC", *opens, "-cp", f"{HOME}/pinot-driver:{HOME}/pinot/*"]
        request = [self._workload.request(work)] if work.kind == "purge" else []
        sample = self._self_timed([*java, "PinotPeer", work.kind, *files, source, _OUT, *request])
        # A purge writes only the segments that it changes.
        untouched = [segment for segment in source.iterdir() if request and not (_OUT / segment.name).exists()]
        sample.stored_bytes = sum(map(size_of, [_OUT, *untouched]))
        return sample

    def _lake(self, peer: str, work: Work) -> Sample:
        source = self._input(DELTA, work)
        driver: list[str | Path] = [sys.executable, SOURCE / "peers/lake.py"]
        if work.kind == "load":
            sample = self._self_timed([*driver, "load", source, _OUT])
        else:
            shutil.copytree(source, _OUT)
            sample = self._self_timed([*driver, peer, self._workload.request(work), _OUT])
        stored = duckdb.read_parquet(f"{_OUT}/*.parquet").aggregate("count(*)").fetchall()
        expect(f"{work.name}: rows in the files of {peer}", stored, [(self._workload.rows_after(work),)])
        sample.stored_bytes = size_of(_OUT)
        return sample
