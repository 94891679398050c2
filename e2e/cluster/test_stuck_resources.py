"""A resource whose pod cannot start, or that cannot be read, says why and holds up no other."""

import pytest

from harness import manifests as m
from harness.cluster import command, new_namespace
from harness.operator_api import READ, operator_api, rule, token
from harness.purging import json_lines
from harness.settings import BINARY
from harness.waiting import eventually

MIB = 1024 * 1024
# Each Table's reason, and what its message must name. test_install.py has the image that cannot be pulled.
CAUSES = {
    "no-node": ("Unschedulable", "node"),
    "no-secret": ("CreateContainerConfigError", "keyless-s3"),
    "no-memory": ("OOMKilled", "resources.limits.memory"),
    "no-class": ("NoPod", "kubectl describe job"),
}


@pytest.fixture(scope="module")
def namespace(cluster, shared_minio):
    bucket = shared_minio.create_bucket()
    bucket.put("small/a.json", json_lines([{"id": "a"}]))
    bucket.put("large/a.json", json_lines([{"id": "a" * 15 * MIB}]))

    def table(name, directory="small/", **spec):
        return m.offline_table(bucket.uri(directory), "JSON", {"id": "STRING"}, name=name, **spec)

    with new_namespace() as namespace:
        namespace.apply(
            [
                m.s3_storage(bucket),
                m.s3_storage(bucket, name="keyless")[1],
                # The API server takes these two, though the operator cannot use them.
                m.refresh(name="a-numbered-volume", extraVolumes=[{"name": 5}]),
                table("a-schema-of-nonsense", schema={"dimensionFieldSpecs": "id"}),
                table("no-class", priorityClassName="absent"),
                table("no-node", nodeSelector={"pool": "absent"}),
                table("no-secret", storage="keyless"),
                table("no-memory", "large/", resources={"limits": {"memory": "24Mi"}}),
                table("users"),
                m.refresh(),
            ]
        )
        yield namespace


def await_warning(namespace, name, reason):
    def warnings():
        return [note for *found, note in namespace.events("Table", name) if found == ["Warning", reason]]

    return eventually(warnings, f"a {reason} Event", timeout=120, interval=1)


def test_a_malformed_resource_blocks_no_other(cluster, namespace):
    namespace.await_status("table/users", phase="Ready", rows=1)
    namespace.await_runs("refresh/refresh", succeeded=1)

    for resource, named in [
        ("refresh/a-numbered-volume", "expected a string"),
        ("table/a-schema-of-nonsense", "dimensionFieldSpecs"),
    ]:
        assert named in namespace.await_status(resource, phase="Failed")["message"]
    [note] = await_warning(namespace, "a-schema-of-nonsense", "Failed")
    assert "dimensionFieldSpecs" in note
    assert "a-numbered-volume" in command(BINARY, "status", "-n", namespace.name).ok().stdout
    with operator_api(cluster) as api:
        reader = api.using(token(namespace, rule(READ)))
        problems = {item["name"]: item["problem"] for item in reader.get("/overview").json()["resources"]}
        assert (problems["users"], bool(problems["a-numbered-volume"])) == (None, True)
        assert list(reader.get("/tasks/RefreshSegmentTask/taskstates").json().values()) == ["COMPLETED"]


@pytest.mark.parametrize("name", CAUSES)
def test_a_pod_that_cannot_start_is_explained(namespace, name):
    reason, named = CAUSES[name]

    assert named in await_warning(namespace, name, reason)[0]

    # A pod that runs out of memory is tried again, and meanwhile the Table is at work.
    def explained():
        status = namespace.status(f"table/{name}")
        assert named in status["message"], status
        assert reason in [condition["reason"] for condition in status["conditions"]], status
        summary = command(BINARY, "status", f"table/{name}", "-n", namespace.name).ok().stdout
        return named in summary and "No problems." not in summary

    eventually(explained, f"{name} to be explained", interval=0.5)
