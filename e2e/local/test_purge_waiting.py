"""A request covers every record that was in Kafka when it was first seen, archived or not."""

import shutil
import signal

import pytest

from harness import manifests as m
from harness.archive import Archive
from harness.cli import condition
from harness.purging import COLUMNS, Topic, ids, person, trace
from harness.records import Record
from harness.server import unique
from harness.waiting import eventually

EVERY_SECOND = "* * * * * ?"


@pytest.fixture
def topic(segmentry, kafka, tmp_path):
    """Persons 1 and 2 are archived already."""
    topic = Topic(segmentry, tmp_path, kafka)
    topic.produce(1, 2)
    topic.run().ok()
    return topic


def covered(topic):
    [receipt] = topic.receipts()
    return [item["endOffset"] for item in receipt["tables"][0]["offsets"]]


def assert_waiting(result, uri):
    status = result["purge"]
    assert (result.code, status["phase"]) == (1, "Running"), status
    assert (status["processingInputFiles"], status["processedInputFiles"]) == ([uri], [])
    complete = condition(status, "Complete")
    assert (complete["status"], complete["reason"]) == ("False", "WaitingForBackup")


def test_records_in_an_open_segment_are_covered(segmentry, topic):
    with segmentry.follow(topic.manifests(topic.task(schedule=EVERY_SECOND))) as follow:
        topic.produce(2, 3)
        # Renamed into place, so that no run reads half of it.
        uri = topic.request(ids(2), "a.csv.part").replace("a.csv.part", "a.csv")
        (topic.place / "requests/a.csv.part").rename(topic.place / "requests/a.csv")
        eventually(topic.receipts, "a receipt")
        assert (topic.left(), covered(topic)) == ([1, 3], [4])
        topic.produce(2)
        status = follow.terminate().ok()["purge"]

    assert (status["processedInputFiles"], status["recordsPurged"]) == ([uri], 2)


def test_a_backup_that_is_shut_out_starts_again_for_its_purge(segmentry, topic):
    with segmentry.follow(topic.manifests(topic.task(schedule=EVERY_SECOND), timeout=1)) as follow:
        topic.produce(3)
        eventually(lambda: topic.left() == [1, 2, 3], "the Backup to stream")
        follow.signal(signal.SIGSTOP)
        topic.produce(2)
        topic.run().ok()
        topic.produce(2, 4)
        uri = topic.request(ids(2))
        follow.signal(signal.SIGCONT)
        eventually(topic.receipts, "a receipt", timeout=120)
        status = follow.terminate().ok()["purge"]

    assert (status["processedInputFiles"], topic.left()) == ([uri], [1, 3, 4])


def test_a_backup_that_streams_elsewhere_has_time_to_answer(segmentry, topic):
    with segmentry.follow(topic.manifests(timeout=1)) as elsewhere:
        topic.produce(3)
        eventually(lambda: topic.left() == [1, 2, 3], "the Backup to stream")
        elsewhere.signal(signal.SIGSTOP)
        topic.produce(2)
        uri = topic.request(ids(2))
        with segmentry.start(topic.manifests(topic.task(), enabled=False)) as purge:
            eventually(lambda: topic.left() == [1, 3], "what is archived to be erased")
            elsewhere.signal(signal.SIGCONT)
            status = purge.wait().ok()["purge"]

    assert (status["processedInputFiles"], status["recordsPurged"]) == ([uri], 2)


@pytest.mark.parametrize("ending", ["commit_transaction", "abort_transaction"])
def test_records_in_and_behind_an_open_transaction_are_covered(segmentry, kafka, topic, ending):
    producer = kafka.producer({"transactional.id": unique("producer")})
    producer.init_transactions(60)
    producer.begin_transaction()
    producer.produce(topic.name, Record.of(person(2)).value)
    producer.flush(60)
    topic.produce(2, 3)
    topic.request(ids(2))

    with segmentry.follow(topic.manifests(topic.task(schedule=EVERY_SECOND))) as follow:
        eventually(lambda: topic.left() == [1], "what is archived to be erased at once")
        # The backup looks for tickets every 2 s, so by now it has had its chance to answer too early.
        with pytest.raises(AssertionError, match="gave up"):
            eventually(topic.receipts, timeout=4)
        getattr(producer, ending)(60)
        eventually(topic.receipts, "a receipt")
        follow.terminate().ok()

    assert (topic.left(), topic.archive.holding(trace(2))) == ([1, 3], [])
    assert covered(topic)[0] >= 5


@pytest.mark.parametrize("paused", ["backup", "stream"])
def test_a_paused_backup_keeps_the_file_processing(topic, paused):
    topic.produce(2, 3)
    uri = topic.request(ids(2))
    pause = {"enabled": False} if paused == "backup" else {"streams": [{"topic": topic.name, "enabled": False}]}

    assert_waiting(topic.run(topic.task(), **pause), uri)
    assert (topic.left(), topic.receipts()) == ([1], [])

    status = topic.purge().ok()["purge"]
    assert (status["processedInputFiles"], status["processingInputFiles"]) == ([uri], [])
    assert (topic.left(), topic.archive.holding(trace(2)), covered(topic)) == ([1, 3], [], [4])
    assert status["recordsPurged"] == topic.receipts()[0]["recordsPurged"] == 2


def test_a_failing_backup_keeps_a_tables_file_processing(topic, kafka):
    kafka.delete_topic(topic.name)
    kafka.create_topic(topic.name)
    topic.produce(2)
    uri = topic.request(ids(2))

    result = topic.run(m.table(topic.name, COLUMNS), m.purge(topic.directory))

    assert result["backup"]["phase"] == "Failed"
    assert_waiting(result, uri)
    assert topic.left() == [1]


def test_without_a_backup_the_receipt_covers_what_is_archived(segmentry, topic):
    topic.produce(2, 3)
    topic.request(ids(2))

    segmentry.run([topic.storage(), m.table(topic.name, COLUMNS), m.purge(topic.directory)]).ok()

    assert (topic.left(), covered(topic)) == ([1], [2])


def test_a_file_that_is_overwritten_while_waiting_is_not_certified_for_its_old_content(topic):
    topic.produce(2, 3)
    uri = topic.request(ids(2))
    assert_waiting(topic.run(topic.task(), enabled=False), uri)
    topic.request(ids(3))

    status = topic.purge().ok()["purge"]

    assert (status["processedInputFiles"], status["processingInputFiles"]) == ([uri], [])
    assert (topic.left(), len(topic.receipts())) == ([1, 2], 1)


def test_a_topic_that_is_created_again_while_a_file_waits_holds_nothing_up(topic, kafka):
    topic.produce(2, 3)
    uri = topic.request(ids(2))
    assert_waiting(topic.run(topic.task(), enabled=False), uri)
    kafka.delete_topic(topic.name)
    kafka.create_topic(topic.name)
    topic.produce(4)
    restore = m.restore({topic.name: unique("restored")}, generations="All")

    result = topic.run(topic.task(), restore, onTopicRecreated="NewGeneration").ok()

    assert (result["purge"]["processedInputFiles"], result["restore"]["recordsRestored"]) == ([uri], 2)


def test_a_copy_of_a_bucket_is_purged_without_the_backup_that_was_streaming(segmentry, topic, tmp_path_factory):
    copy = tmp_path_factory.mktemp("copy")
    with segmentry.follow(topic.manifests(timeout=1)):
        topic.produce(2, 3)
        eventually(lambda: topic.left() == [1, 2, 2, 3], "the records to be archived")
    shutil.copytree(topic.place / "archive", copy / "archive")
    uri = topic.request(ids(2))
    archive = Archive(segmentry, copy)

    result = segmentry.run([archive.storage, m.table(topic.name, COLUMNS), m.purge(topic.directory)]).ok()

    assert (result["purge"]["processedInputFiles"], archive.holding(trace(2))) == ([uri], [])
