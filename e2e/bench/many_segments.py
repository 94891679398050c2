"""What a commit and an idle task cost on MinIO, in a small table and in a large one.

A backup makes the segments, one for each record, in a directory in memory. Only `HEAD` and the pages go to MinIO: a
read of an old segment would fail the run, and a listing of the table is counted but comes back short.
"""

import json
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.measure import expect, files_in
from bench.results import Results
from bench.servers import Servers
from bench.traffic import LISTING, TIMEOUT, totals, upload
from harness import manifests as m
from harness.cli import Json
from harness.proxy import FaultProxy, Match
from harness.records import Record
from harness.waiting import eventually

FEW = 100
_PARTITIONS = 4
_COMMITS = 132
"""Enough to fill a page of the segment list, so that the mean includes writing pages."""
_QUIET_SECONDS = 3
_COMMITTED = Match("PUT", r"/HEAD(\?|$)", lambda request: request.status == 200)
_NOT_POLLING = Match(where=lambda request: not Match("GET", r"/HEAD(\?|$)")(request))


def _record(user: int) -> Record:
    return Record(value=json.dumps({"userId": user}).encode(), partition=user % _PARTITIONS)


def measure(servers: Servers, results: Results, many: int) -> None:
    for name, segments in [("few", FEW), ("many", many)]:
        print(f"Making {segments:,} segments")
        with servers.scratch_topic() as topic, FaultProxy(servers.minio.port) as proxy:
            results.put("segments", name, {"segments": segments, **_costs(servers, proxy, topic, segments)})


def _costs(servers: Servers, proxy: FaultProxy, topic: str, segments: int) -> Json:
    kafka, segmentry, bucket = servers.kafka, servers.segmentry, servers.minio.create_bucket()
    kafka.create_topic(topic, partitions=_PARTITIONS)
    kafka.produce(topic, map(_record, range(segments)))
    bucket.put("requests/a.csv", "userId\n1\n")
    table = m.table(topic, {"userId": "LONG"})
    backup = [m.event_hub(kafka.bootstrap), m.backup(topic, size=1)]
    purge = m.purge(bucket.uri("requests/"), inputStorage="requests")

    with TemporaryDirectory(dir="/dev/shm") as directory:
        archive = Path(directory)
        local = [m.directory_storage(archive), table]
        expect("segments", segmentry.run([local, backup], timeout=TIMEOUT).ok()["backup"]["segments"], segments)
        purged = segmentry.run([local, m.s3_storage(bucket, name="requests"), purge], timeout=TIMEOUT).ok()
        expect("records purged", purged["purge"]["recordsPurged"], 1)
        upload(archive, bucket, (path for path in files_in(archive) if path.suffix != ".parquet"))

    remote = [*(m.s3_storage(bucket, name=name, endpoint=proxy.endpoint) for name in ("sink", "requests")), table]
    costs = {}
    for name, task in [("purge", purge), ("refresh", m.refresh()), ("backup", backup)]:
        proxy.reset()
        expect(f"the idle {name}", segmentry.run([remote, task]).ok()[name]["phase"], "Succeeded")
        costs[name] = totals(proxy.requests())

    return costs | {"commit": _commit_cost(servers, proxy, [remote, backup], topic, segments)}


def _commit_cost(servers: Servers, proxy: FaultProxy, manifests: m.Manifests, topic: str, segments: int) -> Json:
    """The mean traffic of a running backup for one more segment."""
    producer = servers.kafka.producer({"linger.ms": 0, "log_level": 0})

    def commit(user: int) -> None:
        before, record = len(proxy.requests(_COMMITTED)), _record(user)
        producer.produce(topic, record.value, partition=user % _PARTITIONS)
        producer.flush()
        eventually(lambda: len(proxy.requests(_COMMITTED)) > before, "a commit", interval=0.01)

    def quiet() -> bool:
        before = len(proxy.requests(_NOT_POLLING))
        time.sleep(_QUIET_SECONDS)
        return len(proxy.requests(_NOT_POLLING)) == before

    proxy.reset()
    with servers.segmentry.follow(manifests) as process:
        eventually(lambda: proxy.requests(_COMMITTED), "the backup to claim its partitions")
        # Sweeps run on a timer and begin with a listing. Refusing it keeps them out of the count.
        proxy.reject(LISTING)
        eventually(quiet, "the backup to finish starting", timeout=600)
        earlier = len(proxy.requests())
        for user in range(segments, segments + _COMMITS):
            commit(user)
        requests = [request for request in proxy.requests()[earlier:] if not LISTING(request)]
        status = process.terminate().ok()["users"]
    expect("rows after the commits", status["rows"], segments - 1 + _COMMITS)
    return {name: total / _COMMITS for name, total in totals(requests).items()}
