"""What kubectl shows of the resources, and what becomes of bad ones."""

import re

import pytest

from harness import manifests as m
from harness.cli import condition
from harness.cluster import KINDS, RELEASE
from harness.records import Record
from harness.settings import REPO
from harness.waiting import eventually


def undescribed(schema, path):
    for name, field in schema.get("properties", {}).items():
        if not field.get("description", "").strip():
            yield f"{path}.{name}"
        yield from undescribed(field, f"{path}.{name}")
    for nested in (schema.get("items"), schema.get("additionalProperties")):
        if isinstance(nested, dict):
            yield from undescribed(nested, f"{path}[]")


def listed(namespace, resource):
    """The row that `kubectl get` prints, by column. An empty cell leaves only its position to go by."""
    header, row = namespace.kubectl("get", resource).ok().stdout.splitlines()
    columns = list(re.finditer(r"\S+(?: \S+)*", header))
    ends = [column.start() for column in columns[1:]] + [None]
    return {column[0]: row[column.start() : end].strip() for column, end in zip(columns, ends, strict=True)}


def await_message(namespace, resource, text):
    def explained():
        status = namespace.status(resource)
        assert text in (status.get("message") or ""), status
        return status

    return eventually(explained, f"{resource} to name {text}", timeout=180, interval=0.5)


@pytest.mark.parametrize("kind", KINDS)
def test_every_field_is_described(namespace, kind):
    [version] = namespace.get(f"crd/{kind.lower()}s.segmentry.io")["spec"]["versions"]
    fields = version["schema"]["openAPIV3Schema"]["properties"]

    assert fields["spec"]["properties"]
    assert [path for part in ("spec", "status") for path in undescribed(fields[part], part)] == []


def test_explain_reaches_a_nested_field(namespace):
    def explain():
        return namespace.kubectl("explain", "backup.spec.segmentRolloverTriggers.size").ok().stdout

    # The API server publishes a CRD's schema a moment after it serves the kind.
    assert "MiB" in eventually(explain, "the schema to be published")


def test_the_samples_are_accepted(namespace):
    accepted = namespace.kubectl("apply", "--dry-run=server", "-f", REPO / "config/samples", "-o", "json").ok().json()

    assert {item["kind"] for item in accepted["items"]} == {*KINDS, "Secret"}


def test_the_operator_cannot_read_secrets(cluster, namespace):
    account = f"--as=system:serviceaccount:{cluster.operator.name}:{RELEASE}"

    def may(verb, kind):
        return namespace.kubectl("auth", "can-i", verb, kind, account).stdout.strip()

    assert may("create", "jobs") == "yes"
    assert [may(verb, "secrets") for verb in ("get", "list", "watch")] == ["no"] * 3


@pytest.mark.parametrize(
    ("manifest", "named"),
    [
        pytest.param(m.backup("a", segmentRolloverTrigger={"size": "1 MiB"}), "segmentRolloverTrigger", id="misspelt"),
        pytest.param(m.backup("a", size="ten"), "segmentRolloverTriggers.size", id="size-in-words"),
        pytest.param(m.backup("a", timeout=-1), "timeoutSeconds", id="timeout-negative"),
        pytest.param(m.backup("a", terminationGracePeriodSeconds=2**40), "terminationGrace", id="grace-too-long"),
        pytest.param(m.backup("a", sink=None), "sink", id="required-left-out"),
        pytest.param(m.resource("Storage", "sink"), "s3", id="storage-of-no-kind"),
        pytest.param(m.table(None, {"a": "INT"}), "topic", id="table-of-nothing"),
        pytest.param(m.purge(), "inputDirURI", id="purge-of-nothing"),
    ],
)
def test_refused_when_applied(namespace, manifest, named):
    result = namespace.try_apply(manifest)

    assert result.code == 1
    assert named in result.stderr
    assert namespace.items(manifest["kind"]) == []


def test_a_missing_storage_then_secret_is_explained_until_it_arrives(namespace, kafka, bucket):
    topic = kafka.create_topic()
    kafka.produce(topic, [Record.of({"userId": n}) for n in range(5)])
    secret, storage = m.s3_storage(bucket, name="late")

    namespace.apply([m.event_hub(kafka.bootstrap), m.backup(topic, sink="late", timeout=1)])
    status = await_message(namespace, "backup/backup", "late")
    assert (status["phase"], condition(status, "Ready")["status"]) == ("Pending", "False")
    assert namespace.items("jobs") == []

    namespace.apply(storage)
    status = await_message(namespace, "backup/backup", secret["metadata"]["name"])
    assert condition(status, "Ready")["status"] == "False"

    namespace.apply(secret)
    namespace.await_status("backup/backup", phase="Streaming", records=5)
    assert len(bucket.rows("archive/")) == 5


def test_an_unreachable_broker_is_explained(namespace, bucket, dead_address):
    namespace.apply([m.event_hub(dead_address), m.s3_storage(bucket), m.backup("users")])

    status = await_message(namespace, "backup/backup", dead_address)

    assert condition(status, "Ready")["status"] == "False"


def test_get_shows_progress(namespace, kafka, bucket):
    topic = kafka.create_topic()
    kafka.produce(topic, [Record.of({"userId": n}) for n in range(5)])
    bucket.put("requests/a.csv", "userId\n3\n")
    table = m.table(topic, {"userId": "LONG"}, inverted=["userId"])

    def shows(resource, **expected):
        def matches():
            row = listed(namespace, resource)
            assert {column: row.get(column) for column in expected} == expected, row
            return row["AGE"]

        eventually(matches, f"the columns of {resource}", timeout=180, interval=0.5)

    namespace.apply([m.event_hub(kafka.bootstrap), m.s3_storage(bucket), table, m.backup(topic, timeout=2)])
    shows("backup/backup", PHASE="Streaming", RECORDS="5", SEGMENTS="1", LAG="0")
    shows("table/users", PHASE="Ready", TOPIC=topic, ROWS="5", STALE="1")
    namespace.apply(m.refresh())
    shows("refreshsegmenttask/refresh", PHASE="Succeeded", REFRESHED="1")
    namespace.apply(m.purge(bucket.uri("requests/")))
    shows("segmentpurgetask/purge", PHASE="Succeeded", PROCESSED="1", PURGED="1")
    assert kafka.bootstrap in listed(namespace, "eventhub/source")["LOCATION"]
    assert bucket.name in listed(namespace, "storage/sink")["LOCATION"]
