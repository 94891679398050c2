"""Whatever a producer wrote, Kafka's Java consumer sees the same records in the source and the restored topic."""

import random

import pytest

from harness.records import Record
from harness.topics import ids, numbered, read, without_offsets
from harness.waiting import eventually
from harness.wire import produce_raw, produce_without_tail

YEAR_1975, YEAR_2001, YEAR_2002, YEAR_2096 = 160 * 10**9, 10**12, 102 * 10**10, 4 * 10**12


def round_trip(trip, topic):
    """Returns the topic's records, once the archive and a restored topic are seen to hold just those."""
    status = trip.backup(topic)
    target, restored = trip.restore(topic)
    source = trip.kafka.java.dump(topic)
    assert trip.archive.records(topic) == source
    assert without_offsets(trip.kafka.java.dump(target)) == without_offsets(source)
    assert (status["records"], restored["recordsRestored"]) == (len(source), len(source))
    assert (status["phase"], status["lag"], status["gaps"], status["inexactRecords"]) == ("Succeeded", 0, [], 0)
    return source


def test_every_producer_codec(trip, kafka):
    codecs = ["none", "gzip", "snappy", "lz4", "zstd"]
    topic = kafka.create_topic(partitions=3)
    for codec in codecs:
        kafka.java.produce(topic, numbered(range(300), partitions=3, headers=[("codec", codec.encode())]), codec=codec)

    assert len(round_trip(trip, topic)) == 300 * len(codecs)


def test_nulls_empties_and_headers(trip, kafka):
    topic = kafka.create_topic()
    records = [
        Record(b"v", key=b"k"),
        Record(None, key=b"k"),
        Record(b"", key=b""),
        Record(None, key=None),
        Record(b"v", headers=[("null", None), ("empty", b""), ("", b"no name")]),
        Record(b"v", headers=[("a", b"1"), ("b", b"2"), ("a", b"3")]),
        Record(bytes(range(256)), key=b"\xff\0", headers=[("größe", b"\0\xff"), ("a\0b", b"1"), ("\0", None)]),
    ]
    kafka.java.produce(topic, records)

    source = round_trip(trip, topic)

    assert [(r.key, r.value, r.headers) for r in source] == [(r.key, r.value, r.headers) for r in records]


def test_commit_abort_commit_and_the_log_ends_on_a_marker(trip, kafka):
    topic = kafka.create_topic(partitions=3)
    first, aborted, last = (numbered(range(start, start + 4), partitions=2) for start in (0, 10, 20))
    # Partition 2 gets nothing but an aborted record and its marker.
    aborted.append(Record(b"aborted", partition=2))
    kafka.java.produce(topic, ["begin", *first, "commit", "begin", *aborted, "abort", "begin", *last, "commit"])
    eventually(lambda: kafka.end_offsets(topic) == [9, 9, 2], "the markers")

    assert ids(round_trip(trip, topic)) == [0, 2, 20, 22, 1, 3, 21, 23]


def test_an_open_transaction_is_archived_only_once_it_commits(trip, kafka):
    topic = kafka.create_topic()
    kafka.produce(topic, numbered([0]))
    producer = kafka.producer({"transactional.id": topic})
    producer.init_transactions()
    producer.begin_transaction()
    producer.produce(topic, b'{"id": 1}')
    producer.flush()
    kafka.produce(topic, numbered([2]))

    trip.backup(topic)
    assert ids(trip.archive.records(topic)) == [0]

    producer.commit_transaction()
    eventually(lambda: len(read(kafka, topic)) == 3, "the marker")
    trip.backup(topic)
    assert ids(trip.archive.records(topic)) == [0, 1, 2]


def test_a_compacted_topic(trip, kafka):
    config = {"cleanup.policy": "compact", "segment.ms": "1000", "min.cleanable.dirty.ratio": "0"}
    topic = kafka.create_topic(config=config)
    keys = [b"first", *(b"%d" % (n % 5) for n in range(50))]
    kafka.produce(topic, [Record(b"%d" % n, key=key, timestamp=YEAR_2001) for n, key in enumerate(keys)])
    # A much later timestamp rolls the log, which lets the cleaner at the rest.
    kafka.produce(topic, [Record(None, key=b"last", timestamp=YEAR_2002)])
    eventually(lambda: len(read(kafka, topic)) == 7, "compaction")

    assert [record.offset for record in round_trip(trip, topic)] == [0, 46, 47, 48, 49, 50, 51]


def test_a_last_batch_that_lacks_its_tail(trip, kafka):
    topic = kafka.create_topic()
    produce_without_tail(kafka, topic, numbered(range(3), timestamp=YEAR_2001), missing=2)
    assert kafka.end_offsets(topic) == [5]

    for _ in range(2):
        status = trip.backup(topic)
        assert (status["records"], status["lag"], status["gaps"]) == (3, 0, [])

    kafka.produce(topic, numbered([5]))
    assert trip.backup(topic)["gaps"] == []
    assert [record.offset for record in trip.archive.records(topic)] == [0, 1, 2, 5]


def test_a_7_mb_record(trip, kafka):
    topic = kafka.create_topic(config={"max.message.bytes": "8000000"})
    kafka.java.produce(topic, [Record(b"before"), Record(random.Random(7).randbytes(7_000_000)), Record(b"after")])

    assert [len(record.value) for record in round_trip(trip, topic)] == [6, 7_000_000, 5]


def test_one_batch_with_timestamps_decades_apart_and_out_of_order(trip, kafka):
    topic = kafka.create_topic()
    # The first and the last both lie outside the window, on the same side.
    times = [YEAR_2096, YEAR_2001, YEAR_1975, YEAR_2002, YEAR_2001 + 1, YEAR_2096 - 1]
    produce_raw(kafka, topic, [Record.of({"id": n}, timestamp=time) for n, time in enumerate(times)])

    assert [record.timestamp for record in round_trip(trip, topic)] == times

    window = {"fromDateTime": "2001-01-01T00:00:00Z", "toDateTime": "2003-01-01T00:00:00Z"}
    target, _ = trip.restore(topic, filters={"time": {"absolute": window}})
    assert ids(read(kafka, target)) == [1, 3, 4]


def test_timestamps_that_the_broker_gave_come_back(trip, kafka):
    topic = kafka.create_topic(config={"message.timestamp.type": "LogAppendTime"})
    kafka.produce(topic, numbered(range(3), timestamp=YEAR_2001))

    trip.backup(topic)
    target, _ = trip.restore(topic)

    assert [record.timestamp_type for record in trip.archive.records(topic)] == [1] * 3
    assert without_offsets(read(kafka, target)) == without_offsets(read(kafka, topic))


def test_header_names_that_are_not_utf_8(trip, kafka):
    topic = kafka.create_topic()
    headers = (("\udcff\udcfe", b"1"), ("cut \udcc3", None), ("\0\udc80", b""))
    produce_raw(kafka, topic, [Record(b"v", headers=headers, timestamp=YEAR_2001)])

    trip.backup(topic)
    target, _ = trip.restore(topic)
    # No client reads such names back, so the restored topic is read through a second archive table.
    trip.backup(target)

    assert [record.headers for record in trip.archive.records(topic)] == [headers]
    assert [record.headers for record in trip.archive.records(target)] == [headers]


@pytest.mark.parametrize("timestamp", [0, -1], ids=["zero", "absent"])
def test_timestamps_with_a_meaning_to_the_client(trip, kafka, timestamp):
    topic = kafka.create_topic()
    produce_raw(kafka, topic, [Record(b"odd", timestamp=timestamp), Record(b"usual", timestamp=YEAR_2001)])

    backup = trip.backup(topic)
    target, restore = trip.restore(topic)

    assert [record.timestamp for record in trip.archive.records(topic)] == [timestamp, YEAR_2001]
    assert [record.timestamp for record in read(kafka, target)] == [timestamp, YEAR_2001]
    assert (backup["inexactRecords"], restore["inexactRecords"]) == (0, 0)
