"""Kafka and the cluster are lost. The Storage and the same manifests bring the topics back, and back them up again."""

from harness import manifests as m
from harness.cli import condition
from harness.cluster import Namespace
from harness.server import unique
from harness.topics import commit_group, filled_topic, ids, numbered, read, topic_config, without_offsets

BACKUP = "backup/backup"


def manifests(kafka, bucket, *, recover):
    return [
        m.event_hub(kafka.bootstrap),
        m.s3_storage(bucket),
        m.table("users", {"id": "LONG"}),
        m.backup(timeout=1, onTopicRecreated="NewGeneration"),
        m.restore(enabled=recover, consumerGroups=["billing"]),
    ]


def test_disaster_recovery(cluster, namespace, start_kafka, bucket, archive):
    old = start_kafka()
    filled_topic(old, 30, name="users", partitions=3, config={"cleanup.policy": "compact"})
    filled_topic(old, 10, name="orders")
    commit_group(old, "orders", 6, group="billing")
    before = {topic: read(old, topic) for topic in ("users", "orders")}
    lost = Namespace(unique("lost"))
    lost.create()
    try:
        lost.apply(manifests(old, bucket, recover=False))
        lost.await_status(BACKUP, phase="Streaming", topics=2, records=40)
        old.kill()
        new = start_kafka()
        assert condition(lost.wait(BACKUP, "Ready=False"), "Ready")["reason"] == "BrokerUnavailable"
        # Nothing gets the chance to tidy up.
        cluster.uninstall()
        lost.kubectl("delete", "jobs,pods", "--all", "--grace-period=0", "--force").ok()
    finally:
        lost.delete()
        cluster.install()

    namespace.apply(manifests(new, bucket, recover=True))

    assert namespace.wait("restore/restore", "Complete")["recordsRestored"] == 40
    for topic, records in before.items():
        assert without_offsets(new.java.dump(topic)) == without_offsets(records)
    assert topic_config(new, "users")["cleanup.policy"] == "compact"
    assert ids(read(new, "orders", group="billing")) == [6, 7, 8, 9]

    new.produce("orders", numbered([10]))
    namespace.await_status(BACKUP, phase="Streaming", topics=2, records=81, lag=0, gaps=[])
    namespace.wait(BACKUP, "Ready")
    namespace.wait("table/users", "Ready")
    assert {segment["generation"] for segment in archive.segments("orders")} == {1, 2}
    namespace.apply(m.restore({"orders": "orders-again"}, name="again", generations="Latest"))
    namespace.wait("restore/again", "Complete")
    assert ids(read(new, "orders-again")) == list(range(11))
