"""What the released binary can still do once today's has been at a table."""

import pytest

from harness import manifests as m
from harness.purging import Topic, ids
from harness.released_cli import REFUSAL
from harness.round_trip import RoundTrip, failure
from harness.server import unique


@pytest.fixture
def topic(old, bucket, kafka):
    """Archived by the old binary, which its methods also run."""
    topic = Topic(old, bucket, kafka)
    topic.produce(1, 2, 3)
    topic.run().ok()
    return topic


def upgrade(new, topic):
    topic.produce(4)
    topic.request(ids(2))
    assert new.run(topic.manifests(topic.task())).ok()["purge"]["recordsPurged"] == 1


def test_it_goes_on_after_the_new_one_has_only_read(topic, new, kafka):
    before = topic.contents()

    for name in ("segments", "query", "verify", "receipts"):
        new(name, topic.archive.location, topic.name).ok()
    RoundTrip(new, kafka, topic.archive).restore(topic.name)

    assert topic.contents() == before
    topic.produce(4)
    topic.run().ok()
    assert topic.left() == [1, 2, 3, 4]


def test_it_refuses_an_upgraded_table_by_name(topic, old, new, kafka):
    upgrade(new, topic)
    before, target = topic.contents(), unique("restored")
    commands = [["segments"], ["query"], ["verify"], ["receipts"], ["recover", "--backup", "backup"]]

    restore = RoundTrip(old, kafka, topic.archive).run(m.restore({topic.name: target}))
    results = [topic.run(), *(old(name, topic.archive.location, topic.name, *args) for name, *args in commands)]

    assert [result.code for result in results] == [1] * len(results)
    for message in (failure(restore, "restore")["message"], *(result.output for result in results)):
        assert REFUSAL in message
        assert topic.name in message
    assert target not in kafka.topics()
    assert topic.contents() == before


def test_it_goes_on_from_a_copy_made_before_the_upgrade(topic, old, new, bucket):
    """The way back in CHANGELOG.md."""
    for key in bucket.keys("archive/"):
        bucket.put(key.replace("archive/", "copy/", 1), bucket.get(key))
    upgrade(new, topic)

    old.run([topic.hub, m.s3_storage(bucket, prefix="copy"), m.backup(topic.name), topic.task()]).ok()

    assert [row["userId"] for row in old.query(bucket.uri("copy"), topic.name, "--columns", "userId")] == [1, 3, 4]
    old.verify(bucket.uri("copy")).ok()
