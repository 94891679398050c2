"""Kafka, the registry and the cluster are lost. The manual's steps bring all back from the bucket."""

import re
import shlex

import yaml

from harness import manifests as m
from harness import shop
from harness.cli import condition
from harness.cluster import Namespace
from harness.confluent import Confluent
from harness.server import unique
from harness.settings import REPO
from harness.topics import commit_group, filled_topic, read, topic_config, without_offsets

BACKUP = "backup/backup"
STEPS = (REPO / "docs/restore.md").read_text().split("## Disaster recovery")[1].split("\n## ")[0]


def manifests(kafka, registry, bucket):
    return [
        m.event_hub(kafka.bootstrap, schemaRegistry={"url": registry.url}),
        m.s3_storage(bucket),
        m.table("users", {"id": "LONG"}),
        m.backup(timeout=1, onTopicRecreated="NewGeneration"),
    ]


def test_disaster_recovery(cluster, namespace, start_kafka, bucket, archive, segmentry):
    old, lost = start_kafka(), Namespace(unique("lost"))
    with Confluent() as old_registry:
        filled_topic(old, 30, name="users", partitions=3, config={"cleanup.policy": "compact"})
        old.produce(old.create_topic("orders"), shop.orders(old_registry.client(), "orders", range(10)))
        old.produce(old.create_topic("payments"), shop.payments(old_registry.client(), "payments", range(100, 105)))
        commit_group(old, "orders", 4, group="billing")
        commit_group(old, "payments", 3, group="billing")
        before = {topic: read(old, topic) for topic in ("users", "orders", "payments")}
        lost.create()
        try:
            lost.apply(manifests(old, old_registry, bucket))
            lost.await_status(BACKUP, phase="Streaming", topics=3, records=45)
            old.kill()
            new = start_kafka()
            assert condition(lost.wait(BACKUP, "Ready=False"), "Ready")["reason"] == "BrokerUnavailable"
            # Nothing gets the chance to tidy up.
            cluster.uninstall()
            lost.kubectl("delete", "jobs,pods", "--all", "--grace-period=0", "--force").ok()
        finally:
            lost.delete()
            cluster.install()

    with Confluent() as registry:
        segmentry.verify(archive.location).ok()
        namespace.apply(manifests(new, registry, bucket))
        namespace.apply(yaml.safe_load(re.findall(r"```yaml\n(.*?)```", STEPS, re.DOTALL)[0]))
        namespace.kubectl(*shlex.split(re.findall(r"`kubectl (wait .*?)`", STEPS)[0])).ok()

        for topic, records in before.items():
            assert without_offsets(new.java.dump(topic)) == without_offsets(records)
        assert topic_config(new, "users")["cleanup.policy"] == "compact"
        assert (registry.subjects, registry.modes) == (old_registry.subjects, {None: "READWRITE"})
        unread = [record.value for record in read(new, "orders", group="billing")]
        assert shop.read_avro(registry.client(), "orders", unread) == [shop.order(number) for number in range(4, 10)]
        assert shop.read_payments(registry.client(), "payments", read(new, "payments", group="billing")) == [103, 104]

        new.produce("orders", shop.orders(registry.client(), "orders", [10]))
        namespace.await_status(BACKUP, phase="Streaming", topics=3, records=91, lag=0, gaps=[])
        namespace.wait(BACKUP, "Ready")
        namespace.wait("table/users", "Ready")
        assert {segment["generation"] for segment in archive.segments("orders")} == {1, 2}
        namespace.apply(m.restore({"orders": "orders-again"}, name="again", generations="Latest"))
        namespace.wait("restore/again", "Complete")
        assert without_offsets(read(new, "orders-again")) == without_offsets(read(new, "orders"))
