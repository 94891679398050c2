"""A merge beside a purge and a restore, on MinIO."""

from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

from harness import manifests as m
from harness.load import Load, holders
from harness.proxy import Match
from harness.purging import Offline, Topic, email, ids, people, trace
from harness.server import unique
from harness.topics import read
from harness.waiting import eventually

ONE_PERIOD = {"bucketTimePeriod": "36500d"}
SEGMENT_WRITE = Match("PUT", r"\.parquet")
SEGMENT_READ = Match("GET", r"\.parquet")


@pytest.fixture
def bucket(minio):
    return minio.create_bucket(versioned=True)


@pytest.fixture
def scene(segmentry, bucket):
    scene = Offline(segmentry, bucket, *(people(n) for n in range(8)))
    scene.run().ok()
    scene.request(ids(3))
    return scene


def assert_erased(scene):
    assert scene.left() == [0, 1, 2, 4, 5, 6, 7]
    assert scene.archive.holding(trace(3)) == []
    scene.segmentry.verify(scene.archive.location).ok()


def test_a_merge_that_read_before_a_purge_brings_nobody_back(scene, segmentry, proxy):
    upload = proxy.hold(SEGMENT_WRITE)
    with segmentry.start(scene.manifests(m.merge(table="users", **ONE_PERIOD), via=proxy)) as merge:
        upload.wait()
        assert scene.purge().ok()["purge"]["recordsPurged"] == 1
        upload.release()
        merge.wait().ok()

    assert_erased(scene)
    assert len(scene.segments()) == 1


def test_a_purge_finds_what_was_merged_behind_its_back(scene, segmentry, proxy):
    reads = proxy.hold(SEGMENT_READ, times=None)
    with segmentry.start(scene.manifests(scene.task(), via=proxy)) as purge:
        reads.wait()
        assert scene.run(m.merge(table="users", **ONE_PERIOD)).ok()["merge"]["lastRun"]["segmentsMerged"] == 8
        reads.release()
        assert purge.wait().ok()["purge"]["recordsPurged"] == 1

    assert_erased(scene)


def test_a_restore_goes_on_by_offset_when_its_segments_are_merged(segmentry, bucket, kafka, proxy):
    scene, target = Topic(segmentry, bucket, kafka), unique("restored")
    scene.produce(*range(40))
    scene.run(size=1).ok()
    later = proxy.hold(SEGMENT_READ, times=None)
    with segmentry.start([scene.hub, scene.storage(proxy), m.restore({scene.name: target})]) as restore:
        later.wait()
        scene.run(m.merge(**ONE_PERIOD)).ok()
        later.release()
        status = restore.wait().ok()["restore"]

    assert (status["recordsRestored"], status["recordsPurged"]) == (40, 0)
    assert [record.payload["userId"] for record in read(kafka, target)] == list(range(40))


def test_merges_and_purges_under_load_leave_no_version_of_the_erased(segmentry, bucket, kafka):
    scene, erased, done = Topic(segmentry, bucket, kafka, partitions=3), range(1, 6), Event()

    def run(task, name):
        return segmentry.run(scene.manifests(task, enabled=False)).ok()[name]

    def keep_merging():
        merged = 0
        while not done.is_set():
            merged += run(m.merge(**ONE_PERIOD), "merge")["lastRun"]["segmentsMerged"]
        return merged

    with segmentry.follow(scene.manifests(timeout=1)) as backup, ThreadPoolExecutor() as pool:
        with Load(kafka, scene.name) as load:
            eventually(lambda: len(segmentry("segments", scene.archive.location).stdout.splitlines()) > 9, "segments")
            merging = pool.submit(keep_merging)
            try:
                for user in erased:
                    load.replace(user)
                    uri = scene.request(f"email\n{email(user)}\n", f"{user}.csv")
                    assert uri in run(scene.task(), "purge")["processedInputFiles"]
                    assert holders(bucket, trace(user)) == []
            finally:
                done.set()
        assert merging.result() > 0
        backup.terminate().ok()

    scene.run().ok()
    assert scene.records() == [r for r in kafka.java.dump(scene.name) if r.payload["userId"] not in erased]
    assert holders(bucket, *map(trace, erased)) == []
    segmentry.verify(scene.archive.location).ok()
