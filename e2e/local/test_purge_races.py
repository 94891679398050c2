"""A purge that is killed, doubled or overtaken, and writers that wake up after one."""

import signal
from contextlib import suppress

import pytest
from botocore.exceptions import ClientError

from harness import manifests as m
from harness.proxy import Match
from harness.purging import (
    COLUMNS,
    COMPLETION,
    MARKER,
    PART,
    Offline,
    Topic,
    commit_after_upload,
    ids,
    people,
    person,
    trace,
)
from harness.records import Record

STEPS = ["marker", "part", "completion", "commit"]


def hold(proxy, step):
    steps = {"marker": MARKER, "part": PART, "completion": COMPLETION, "commit": commit_after_upload(proxy)}
    return proxy.hold(steps[step])


def watch(proxy, archive, needle):
    """Looks for `needle` before each later request: a writer's own sweep must not be what hides a comeback."""
    sightings = []

    def look(forward):
        with suppress(ClientError):  # A version went between the listing and the read.
            sightings.extend(archive.holding(needle))
        return forward()

    proxy.intercept(Match("PUT|POST|DELETE"), look)
    return sightings


@pytest.fixture
def versioned(minio):
    return minio.create_bucket(versioned=True)


@pytest.fixture
def users(segmentry, versioned):
    users = Offline(segmentry, versioned, people(1, 2, 3))
    users.run().ok()
    return users


def assert_erased_once(users, bucket):
    assert users.left() == [1, 3]
    assert users.archive.holding(trace(2)) == []
    assert bucket.unfinished_uploads() == []
    assert [receipt["recordsPurged"] for receipt in users.receipts()] == [1]
    users.segmentry.verify(users.archive.location).ok()


@pytest.mark.parametrize("step", [PART, COMPLETION], ids=["part", "completion"])
def test_killed_before_its_commit_the_old_segment_is_intact(segmentry, users, versioned, proxy, step):
    before = users.segments()
    uri = users.request(ids(2))
    uploaded = proxy.hold(step, applied=True)
    with segmentry.start(users.manifests(users.task(), via=proxy)) as run:
        uploaded.wait()
        run.kill()

    assert (users.segments(), users.left(), users.receipts()) == (before, [1, 2, 3], [])
    segmentry.verify(users.archive.location).ok()
    assert users.purge().ok()["purge"]["processedInputFiles"] == [uri]
    assert_erased_once(users, versioned)
    assert len(versioned.versions("archive/users/segments/")) == 1


def test_killed_after_its_commit_the_next_run_deletes_the_old_segment(segmentry, users, versioned, proxy):
    users.request(ids(2))
    committed = proxy.hold(commit_after_upload(proxy), applied=True)
    with segmentry.start(users.manifests(users.task(), via=proxy)) as run:
        committed.wait()
        run.kill()

    assert users.archive.holding(trace(2))
    assert users.receipts() == []
    assert users.purge().ok()["purge"]["recordsPurged"] == 1
    assert_erased_once(users, versioned)


@pytest.mark.parametrize("applied", [False, True], ids=["lost", "landed"])
def test_an_unclear_commit_counts_once(users, versioned, proxy, applied):
    users.request(ids(2))
    unclear = proxy.fail(commit_after_upload(proxy), applied=applied)

    status = users.purge(via=proxy).ok()["purge"]

    assert (unclear.hits, status["recordsPurged"], status["lastRun"]["recordsPurged"]) == (1, 1, 1)
    assert_erased_once(users, versioned)


def test_a_doubled_purge_counts_once(segmentry, users, versioned, proxy):
    users.request(ids(2))
    commit = hold(proxy, "commit")

    with segmentry.start(users.manifests(users.task(), via=proxy)) as slow:
        commit.wait()
        users.purge().ok()
        commit.release()
        assert slow.wait().ok()["purge"]["recordsPurged"] == 1

    assert_erased_once(users, versioned)


def test_two_tasks_on_one_segment_do_not_undo_each_other(segmentry, users, proxy):
    users.request(ids(2))
    users.archive.put("others/a.csv", ids(3))
    commit = hold(proxy, "commit")

    with segmentry.start(users.manifests(users.task(), via=proxy)) as slow:
        commit.wait()
        users.run(m.purge(users.archive.uri("others/"), name="other")).ok()
        assert users.archive.holding(trace(3)) == []
        commit.release()
        slow.wait().ok()

    assert (users.left(), users.archive.holding(trace(2), trace(3))) == ([1], [])


@pytest.mark.parametrize("step", STEPS)
def test_a_refresh_frozen_mid_upload_brings_nothing_back(segmentry, users, versioned, proxy, step):
    users.define({**COLUMNS, "country": "STRING"}, inverted=["email"])
    users.request(ids(2))
    frozen = hold(proxy, step)

    with segmentry.start(users.manifests(m.refresh(), via=proxy)) as refresh:
        frozen.wait()
        users.purge().ok()
        assert users.archive.holding(trace(2)) == []
        sightings = watch(proxy, users.archive, trace(2))
        frozen.release()
        assert refresh.wait().ok()["refresh"]["staleSegments"] == 0

    assert sightings == []
    assert_erased_once(users, versioned)
    assert all("country" in row for row in users.archive.rows("users"))


def test_a_purge_overtaken_by_a_refresh_starts_from_its_result(segmentry, users, versioned, proxy):
    users.define({**COLUMNS, "country": "STRING"})
    users.request(ids(2))
    commit = hold(proxy, "commit")

    with segmentry.start(users.manifests(users.task(), via=proxy)) as purge:
        commit.wait()
        users.run(m.refresh()).ok()
        commit.release()
        purge.wait().ok()

    assert_erased_once(users, versioned)
    assert users.run().ok()["users"]["staleSegments"] == 0


@pytest.mark.parametrize("step", STEPS)
def test_a_backup_frozen_mid_upload_brings_nothing_back(segmentry, kafka, versioned, proxy, step):
    topic = Topic(segmentry, versioned, kafka)
    topic.produce(1, 2, 3)
    topic.request(ids(2))
    frozen = hold(proxy, step)

    with segmentry.start(topic.manifests(via=proxy)) as backup:
        frozen.wait()
        backup.signal(signal.SIGSTOP)
        topic.purge().ok()
        assert topic.archive.holding(trace(2)) == []
        sightings = watch(proxy, topic.archive, trace(2))
        frozen.release()
        backup.signal(signal.SIGCONT)
        backup.wait()

    assert sightings == []
    assert_erased_once(topic, versioned)


def test_a_frozen_backup_brings_nothing_back_from_a_deleted_topic(segmentry, kafka, versioned, proxy):
    topic = Topic(segmentry, versioned, kafka)
    topic.produce(1)
    topic.run().ok()
    topic.produce(2)
    topic.request(ids(2))
    frozen = hold(proxy, "marker")

    with segmentry.start(topic.manifests(via=proxy)) as backup:
        frozen.wait()
        backup.signal(signal.SIGSTOP)
        kafka.delete_topic(topic.name)
        assert topic.purge()["purge"]["processedInputFiles"]
        frozen.release()
        backup.signal(signal.SIGCONT)
        backup.wait()

    assert (topic.left(), topic.archive.holding(trace(2))) == ([1], [])


@pytest.mark.parametrize("step", ["part", "completion"])
def test_what_a_dead_writer_left_is_erased_though_no_live_segment_matches(segmentry, versioned, proxy, step):
    users = Offline(segmentry, versioned, people(1))
    users.run().ok()
    source = users.add(people(2))
    uploaded = proxy.hold(PART if step == "part" else COMPLETION, applied=True)
    with segmentry.start(users.manifests(via=proxy)) as load:
        uploaded.wait()
        load.kill()
    users.archive.delete(source)
    assert versioned.unfinished_uploads() or users.archive.holding(trace(2))
    users.request(ids(2))

    assert users.purge().ok()["purge"]["recordsPurged"] == 0

    assert (versioned.unfinished_uploads(), users.archive.holding(trace(2))) == ([], [])


def test_a_segment_that_retention_removes_meanwhile_stays_gone(segmentry, kafka, versioned, proxy):
    topic = Topic(segmentry, versioned, kafka)
    topic.produce(*(Record.of(person(n), timestamp=1_000_000_000_000) for n in (1, 2)))
    table = m.table(topic.name, COLUMNS)
    topic.run(table).ok()
    uri = topic.request(ids(2))
    commit = hold(proxy, "commit")

    with segmentry.start([topic.storage(proxy), table, m.purge(topic.directory)]) as purge:
        commit.wait()
        topic.run(table, retention={"deleteAfter": "1d"}).ok()
        assert topic.segments() == []
        commit.release()
        assert purge.wait().ok()["purge"]["processedInputFiles"] == [uri]

    assert (topic.segments(), topic.archive.holding(trace(1), trace(2))) == ([], [])
