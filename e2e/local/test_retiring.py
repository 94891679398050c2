"""Seeing what an archive holds, and taking tables and files out of it."""

import pytest

from harness import manifests as m
from harness.archive import Archive
from harness.proxy import Match
from harness.purging import Offline, Topic, ids, people, trace
from harness.records import Record
from harness.round_trip import RoundTrip
from harness.topics import read, without_offsets
from harness.waiting import eventually


@pytest.fixture
def scene(segmentry, minio, kafka):
    scene = Topic(segmentry, minio.create_bucket(versioned=True), kafka)
    scene.produce(1, 2, 3)
    scene.run(size=1).ok()
    return scene


def drop(scene, *flags):
    return scene.segmentry("drop", scene.archive.location, scene.name, *flags)


def test_usage_comes_from_metadata_alone(trip, kafka, segmentry, proxy):
    topic, times = kafka.create_topic(), [1_700_000_000_000, 1_700_000_005_000]
    kafka.produce(topic, [Record(b"x", timestamp=time) for time in times])
    stored = trip.backup(topic, size=1)["bytes"]

    usage = segmentry("usage", trip.archive.location, "-o", "json", env={"AWS_ENDPOINT_URL": proxy.endpoint}).ok()

    counts = {"table": topic, "segments": 2, "smallSegments": 2, "rows": 2, "bytes": stored}
    assert usage.json() == [{**counts, "startTime": times[0], "endTime": times[1]}]
    assert proxy.requests(Match(path=r"\.parquet")) == []
    assert segmentry("usage", trip.archive.location).ok().stdout.splitlines()[1].split()[:4] == [topic, "2", "2", "2"]


def test_drop_only_says_what_would_go_without_yes(scene):
    before = scene.contents()

    assert "3 records in 3 segments" in drop(scene).ok().stdout

    assert scene.contents() == before


def test_drop_deletes_every_version_and_keeps_the_receipts(scene, segmentry):
    scene.request(ids(2))
    scene.purge().ok()
    receipts = scene.receipts()

    drop(scene, "--yes").ok()

    assert scene.archive.holding(*map(trace, (1, 2, 3))) == []
    assert (scene.receipts(), len(receipts)) == (receipts, 1)
    assert scene.name not in segmentry("usage", scene.archive.location).stdout


def test_a_backup_after_a_drop_brings_no_erased_person_back(scene):
    scene.request(ids(2))
    scene.purge().ok()
    drop(scene, "--yes").ok()
    scene.produce(4)

    scene.run().ok()

    assert scene.left() == [4]


def test_a_backup_after_a_drop_starts_again(scene, segmentry):
    drop(scene, "--yes").ok()

    scene.run().ok()

    assert scene.left() == [1, 2, 3]
    segmentry.verify(scene.archive.location).ok()


def test_drop_is_refused_while_a_backup_streams(scene, segmentry):
    with segmentry.follow(scene.manifests(size=1)) as backup:
        scene.produce(4)
        eventually(lambda: len(scene.segments()) == 4, "the backup to stream")
        refused = drop(scene, "--yes")
        backup.terminate().ok()

    assert (refused.code, "streaming" in refused.stderr, scene.left()) == (1, True, [1, 2, 3, 4])
    drop(scene, "--yes").ok()


@pytest.mark.parametrize("merged", [False, True])
@pytest.mark.parametrize(("setting", "left"), [(None, [1, 2, 3]), ("Keep", [1, 2, 3]), ("Unload", [1, 3])])
def test_the_rows_of_a_deleted_file(segmentry, tmp_path, setting, left, merged):
    scene = Offline(segmentry, tmp_path)
    files = [scene.add(people(n)) for n in (1, 2, 3)]
    scene.table["spec"]["input"] |= {"onFileDeleted": setting} if setting else {}
    scene.run().ok()
    assert [segment["sourceFile"] for segment in scene.segments()] == files
    if merged:
        scene.run(m.merge(table="users", bucketTimePeriod="36500d")).ok()

    scene.archive.delete(files[1])
    scene.run().ok()

    assert scene.left() == left
    assert bool(scene.archive.holding(trace(2))) == (2 in left)
    segmentry.verify(scene.archive.location).ok()


def unloading(segmentry, tmp_path):
    scene = Offline(segmentry, tmp_path)
    files = [scene.add(people(n, n + 1)) for n in (10, 20, 30)]
    scene.table["spec"]["input"]["onFileDeleted"] = "Unload"
    scene.run().ok()
    return scene, files


def test_an_empty_directory_unloads_nothing(segmentry, tmp_path):
    scene, files = unloading(segmentry, tmp_path)
    for file in files:
        scene.archive.delete(file)

    result = scene.run()

    assert (result.code, "is empty" in result.stderr, len(scene.left())) == (1, True, 6)


def test_an_unloaded_file_that_returns_brings_no_erased_person_back(segmentry, tmp_path):
    scene, files = unloading(segmentry, tmp_path)
    scene.request(ids(10))
    scene.purge().ok()
    contents = {file: scene.archive.get(file) for file in files[:2]}
    for file in contents:
        scene.archive.delete(file)
    assert scene.run().ok()["users"]["rows"] == 2
    for file, content in contents.items():
        scene.archive.put(file, content)

    status = scene.run()["users"]

    assert ([file["uri"] for file in status["failedInputFiles"]], scene.left()) == (files[:1], [30, 31, 20, 21])
    scene.archive.put(files[0], contents[files[0]].split(b"\n")[1])
    scene.run().ok()
    assert scene.left() == [30, 31, 20, 21, 11]


def test_a_purge_does_not_pass_by_a_drop_that_failed(scene, segmentry, proxy):
    proxy.reject(Match("DELETE|POST", r"\.parquet|\?delete"))
    through = {"AWS_ENDPOINT_URL": proxy.endpoint}
    assert segmentry("drop", scene.archive.location, scene.name, "--yes", env=through).code == 1
    scene.request(ids(2))

    result = segmentry.run([scene.storage(), m.purge(scene.directory, storage="sink")])

    assert not result["purge"].get("processedInputFiles") or scene.archive.holding(trace(2)) == []
    drop(scene, "--yes").ok()
    assert scene.archive.holding(trace(2)) == []


def test_an_archive_moves_to_another_bucket_as_the_manual_says(scene, segmentry, minio, kafka):
    scene.request(ids(2))
    scene.purge().ok()
    bucket = minio.create_bucket()
    moved = RoundTrip(segmentry, kafka, Archive(segmentry, bucket))

    minio.mc("mirror", f"store/{scene.place.name}/archive", f"store/{bucket.name}/archive")

    segmentry.verify(moved.archive.location).ok()
    assert segmentry.receipts(moved.archive.location) == scene.receipts()
    scene.produce(4)
    assert moved.backup(scene.name)["records"] == 3
    target, _ = moved.restore(scene.name)
    assert without_offsets(read(kafka, target)) == without_offsets(moved.archive.records(scene.name))
    assert [record.payload["userId"] for record in read(kafka, target)] == [1, 3, 4]
