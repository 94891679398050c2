"""What an uninstall leaves, and an install for named namespaces."""

import pytest

from harness import manifests as m
from harness.cluster import KINDS, RELEASE, new_namespace
from harness.operator_api import READ, operator_api, rule, token
from harness.purging import Offline, ids, people
from harness.waiting import eventually


@pytest.fixture(scope="module")
def cluster(cluster):
    """Whatever these tests do, the usual install is back after them."""
    yield cluster
    cluster.uninstall()
    cluster.install()


def test_an_uninstall_keeps_the_crds_and_the_resources(cluster, namespace, dead_address):
    namespace.apply(m.event_hub(dead_address))

    cluster.uninstall()

    assert cluster.operator.items("deployments,services") == []
    crds = [crd for crd in namespace.items("crds") if crd["spec"]["group"] == "segmentry.io"]
    kept = {crd["spec"]["names"]["kind"] for crd in crds if "deletionTimestamp" not in crd["metadata"]}
    assert kept == set(KINDS)
    assert len(namespace.items("eventhubs")) == 1


def test_one_replica_for_one_namespace(cluster, namespace, segmentry, bucket, dead_address):
    users = Offline(segmentry, bucket, people(1, 2))
    account = f"--as=system:serviceaccount:{cluster.operator.name}:{RELEASE}"
    with new_namespace() as ignored:
        ignored.apply(users.manifests(users.task()))
        namespace.apply(users.manifests(users.task(suspend=True)))

        cluster.install(f"--set=namespaces={{{namespace.name}}}", "--set=replicas=1")

        assert namespace.items("clusterroles,clusterrolebindings", f"app.kubernetes.io/instance={RELEASE}") == []
        assert ignored.kubectl("auth", "can-i", "list", "tables.segmentry.io", account).stdout.strip() == "no"
        namespace.await_status("table/users", phase="Ready", rows=2)
        users.request(ids(1))
        with operator_api(cluster) as api:
            admin = api.using(token(namespace, rule([*READ, "patch"]), everywhere=True))
            assert {item["namespace"] for item in admin.get("/overview").json()["resources"]} == {namespace.name}
            admin.schedule(taskName="purge").json()
        assert namespace.await_runs("purge/purge", succeeded=1)["recordsPurged"] == 1
        assert [item.get("status") for item in ignored.items("segmentry,jobs")] == [None] * 3
        eventually(lambda: namespace.events("SegmentPurgeTask", "purge"), "an Event")
        assert "forbidden" not in cluster.operator.logs().lower()

    # The pods above were admitted where a plain one is not.
    for place in (cluster.operator, namespace):
        assert "restricted" in place.kubectl("run", "plain", f"--image={cluster.image}", "--dry-run=server").stderr

    absent = f"{dead_address}/segmentry:absent"
    cluster.operator.kubectl("set", "env", f"deployment/{RELEASE}", f"SEGMENTRY_WORKER_IMAGE={absent}").ok()
    cluster.operator.kubectl("rollout", "status", f"deployment/{RELEASE}").ok()
    namespace.trigger("purge/purge", "again")
    eventually(lambda: absent in namespace.status("purge/purge")["message"], "the image to be named", timeout=120)

    def warned():
        reasons = {reason for _, reason, _ in namespace.events("SegmentPurgeTask", "purge")}
        return reasons & {"ErrImagePull", "ImagePullBackOff"}

    eventually(warned, "an Event about the image")
