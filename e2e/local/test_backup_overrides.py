"""Settings by topic, and the warning that small segments pile up."""

import pyarrow as pa
import pyarrow.parquet as pq

from harness import manifests as m
from harness.cli import condition
from harness.records import Record
from harness.round_trip import holds
from harness.topics import days_ago, filled_topic, ids


def override(*topics, **settings):
    return {"topicSelectors": {"matchers": [{"name": {"literal": topic}} for topic in topics]}, **settings}


def aged_topic(kafka):
    topic = kafka.create_topic()
    kafka.produce(topic, [Record.of({"id": n}, timestamp=days_ago(age)) for n, age in enumerate((90, 40, 0))])
    return topic


def test_the_first_override_that_matches_replaces_the_fields_that_it_has(trip, kafka):
    first, second, plain = topics = [filled_topic(kafka, 3) for _ in range(3)]
    overrides = [
        override(first, segmentRolloverTriggers={"size": 1}),
        override(first, second, compression={"algorithm": "gzip"}),
    ]

    trip.backup(*topics, compression={"algorithm": "zstd"}, overrides=overrides)

    def codecs(topic):
        files = (pq.ParquetFile(pa.BufferReader(trip.archive.get(one["uri"]))) for one in trip.archive.segments(topic))
        return [file.metadata.row_group(0).column(0).compression for file in files]

    assert (codecs(first), codecs(second), codecs(plain)) == (["ZSTD"] * 3, ["GZIP"], ["ZSTD"])


def test_retention_by_topic(trip, kafka):
    audit, plain = aged_topic(kafka), aged_topic(kafka)
    trip.backup(audit, plain, size=1)

    overrides = [override(audit, retention={"deleteAfter": "60d"})]
    trip.backup(audit, plain, retention={"deleteAfter": "30d"}, overrides=overrides)

    assert (ids(trip.archive.records(audit)), ids(trip.archive.records(plain))) == ([1, 2], [2])


def test_a_bad_override_is_named(trip, kafka):
    topic = filled_topic(kafka, 1)

    result = trip.run(m.backup(topic, overrides=[override(topic), override(topic, retention={"deleteAfter": "x"})]))

    assert result.code != 0
    assert "overrides[" in result.stderr


def test_retention_goes_on_for_a_topic_that_has_left_the_selection(trip, kafka):
    left, chosen, foreign = (aged_topic(kafka) for _ in range(3))
    trip.backup(left, chosen, size=1)
    trip.run(m.backup(foreign, name="other", size=1)).ok()

    trip.backup(chosen, retention={"deleteAfter": "30d"})

    assert (ids(trip.archive.records(left)), ids(trip.archive.records(foreign))) == ([2], [0, 1, 2])


def test_small_segments_are_reported_until_a_merge_task_covers_them(trip, kafka):
    few, many = filled_topic(kafka, 3), filled_topic(kafka, 110)

    status = trip.backup(few, many, size=1)

    message = condition(status, "SmallSegments")["message"]
    assert (holds(status, "SmallSegments"), many in message, few in message) == (True, True, False)
    covered = trip.run(m.backup(few, many), m.merge(bufferTimePeriod="1h")).ok()["backup"]
    assert not holds(covered, "SmallSegments")
