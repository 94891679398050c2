"""A program that follows the released docs keeps working. `cluster/test_compatibility.py` has routes and metrics."""

import json
import shutil

import jsonschema
import pytest
import yaml

from harness import manifests as m
from harness import surface
from harness.archive import Archive
from harness.cli import Segmentry
from harness.cluster import CHART, command
from harness.fixture import FIXTURES, OFFLINE, TOPIC, topic_table
from harness.minio import ACCESS_KEY, SECRET_KEY
from harness.purging import COLUMNS, Topic, ids
from harness.released import RELEASED, RULE, about, assert_kept, listed, record, stored
from harness.server import unique

SAMPLES = RELEASED / "samples"


@pytest.fixture(scope="module")
def crds(shared_minio, tmp_path_factory):
    """By kind, as the binary prints them."""
    printed = Segmentry(tmp_path_factory.mktemp("crds"), shared_minio.endpoint)("crds").ok().stdout
    return {crd["spec"]["names"]["kind"]: crd["spec"] for crd in yaml.load_all(printed, yaml.CSafeLoader)}


@pytest.fixture(scope="module")
def schemas(crds):
    """Of the version that the released manifests name."""
    return {
        kind: version["schema"]["openAPIV3Schema"]
        for kind, crd in crds.items()
        for version in crd["versions"]
        if version["name"] == "v1alpha1" and version["served"]
    }


def filled_in(paths, replacements):
    text = "---\n".join(path.read_text() for path in sorted(paths))
    for placeholder, value in replacements.items():
        assert placeholder in text
        text = text.replace(placeholder, value)
    return list(yaml.safe_load_all(text))


def test_the_kinds_keep_their_names(crds):
    today = set()
    for kind, crd in crds.items():
        names = crd["names"]
        spellings = [names["plural"], names["singular"], *names.get("shortNames", []), *names["categories"]]
        served = [f"{crd['group']}/{version['name']}" for version in crd["versions"] if version["served"]]
        today |= about(kind, [crd["scope"], *served, *(f"kubectl get {spelling}" for spelling in spellings)])

    assert_kept("kinds.txt", today)


def test_the_kinds_keep_their_fields(schemas):
    today = {(kind, line) for kind, schema in schemas.items() for line in surface.schema_fields(schema)}

    assert_kept("fields.txt", today)


def test_no_released_object_requires_another_field(schemas):
    fields = stored("fields.txt")
    today = {
        (kind, f"{path} requires {field}")
        for kind, schema in schemas.items()
        for path, field in surface.required_fields(schema)
        if (kind, f"{path} object") in fields and not path.startswith("status")
    }
    record("required-fields.txt", today)

    added = today - stored("required-fields.txt")

    assert not added, f"These are not in required-fields.txt:\n{listed(added)}{RULE}"


def test_the_schemas_accept_the_samples(schemas):
    manifests = [found for found in filled_in(SAMPLES.rglob("*.yaml"), {}) if found["apiVersion"] != "v1"]

    errors = [
        f"{manifest['kind']} {error.json_path}: {error.message}"
        for manifest in manifests
        for error in jsonschema.Draft4Validator(schemas[manifest["kind"]]).iter_errors(manifest)
    ]

    assert manifests
    assert errors == [], RULE


def test_the_samples_run(segmentry, kafka, bucket):
    topic = Topic(segmentry, bucket, kafka)
    topic.produce(1, 2, 3)
    bucket.put("imports/customers/a.csv", "customerId,country,orders\n7,FR,2\n")
    bucket.put("requests/users/a.csv", ids(2))
    ours = {
        "id: replace-me": f"id: {ACCESS_KEY}",
        "secret: replace-me": f"secret: {SECRET_KEY}",
        "kafka:9092": kafka.bootstrap,
        "http://minio:9000": bucket.endpoint,
        "backups": bucket.name,
        "topic: users": f"topic: {topic.name}",
    }

    result = segmentry.run(filled_in(SAMPLES.glob("*.yaml"), ours))

    assert result.code == 0, f"{result.stderr}{RULE}"
    assert [row["userId"] for row in segmentry.query(bucket.uri("prod"), "users")] == [1, 3], RULE
    assert (result["customers"]["rows"], result["restore"]["phase"]) == (1, "Draft"), RULE


def test_the_sasl_sample_is_accepted(segmentry, dead_address):
    # A Backup that is paused is validated, and connects to nothing.
    ours = {"kafka:9093": dead_address, "  sink: sink\n": "  sink: sink\n  enabled: false\n"}

    result = segmentry.run(filled_in(SAMPLES.glob("sasl-irsa/*.yaml"), ours))

    assert result.code == 0, f"{result.stderr}{RULE}"
    assert [result[name]["phase"] for name in ("source", "sink", "backup")] == ["Ready", "Ready", "Paused"], RULE


def test_the_chart_keeps_its_values():
    schema = json.loads((CHART / "values.schema.json").read_text())

    assert_kept("values.txt", about("values.schema.json", surface.schema_fields(schema)))


@pytest.mark.parametrize("enabled", ["false", "true"])
def test_the_released_values_render(enabled):
    options = ("userRoles", "podMonitor", "prometheusRule", "grafanaDashboard")
    switches = ",".join(f"{option}.enabled={enabled}" for option in options)

    result = command("helm", "template", CHART, "--values", RELEASED / "values.yaml", "--set", switches)

    assert result.code == 0, f"{result.stderr}{RULE}"
    assert ("kind: PodMonitor" in result.stdout) == (enabled == "true"), RULE


def test_the_alerts_keep_their_names():
    groups = yaml.safe_load((CHART / "monitoring/alerts.yaml").read_text())["groups"]
    alerts = [rule for group in groups for rule in group["rules"] if "alert" in rule]

    assert_kept("alerts.txt", {(alert["labels"]["severity"], alert["alert"]) for alert in alerts})


def test_the_commands_keep_their_arguments(segmentry):
    overall = segmentry("-h").ok().stdout
    today = about("segmentry", surface.arguments(overall))
    for name in surface.commands(overall):
        today.add(("segmentry", f"command {name}"))
        if name != "help":
            today |= about(name, surface.arguments(segmentry(name, "-h").ok().stdout))

    assert_kept("commands.txt", today)


def test_the_readers_keep_their_json(segmentry, tmp_path):
    shutil.copytree(FIXTURES / "format-1/archive", tmp_path / "archive")
    archive = Archive(segmentry, tmp_path)
    place = archive.location

    def printed(name, *args):
        return segmentry(name, place, *args, "-o", "json").json()

    outputs = {
        "segments": printed("segments"),
        "receipts": printed("receipts"),
        "query": segmentry.query(place, TOPIC),
        "query --columns": segmentry.query(
            place, TOPIC, "--columns", "_partition,_offset,_timestamp,_timestamp_type,_key,_value"
        ),
        "query --count": printed("query", TOPIC, "--count"),
    }
    # The release's indexes are used again once they are refreshed.
    segmentry.run([archive.storage, topic_table(), m.refresh(table="people")]).ok()
    outputs["query --explain"] = printed("query", TOPIC, "--explain", "--where", "userId BETWEEN 11 AND 11")
    archive.delete(archive.segments(OFFLINE)[0]["uri"])
    outputs["verify"] = printed("verify")

    assert_kept("output.txt", {(name, line) for name, output in outputs.items() for line in surface.shape(output)})


def test_run_keeps_its_json(segmentry, kafka, tmp_path):
    """A gap and two broken files fill the lists that are otherwise empty."""
    topic = Topic(segmentry, tmp_path, kafka)
    topic.produce(1)
    topic.run().ok()
    topic.produce(2, 3, 4)
    kafka.delete_records(topic.name, before=2)
    for directory in ("data", "requests"):
        topic.archive.put(f"{directory}/a.csv", ids(3))
        topic.archive.put(f"{directory}/b.csv", b"\xff\x00\xfe")
    offline = m.offline_table(topic.archive.uri("data/"), "CSV", COLUMNS, name="files")
    offline["metadata"] |= {"namespace": "default", "labels": {"team": "a"}}
    restore = m.restore({topic.name: unique("restored")})

    result = topic.run(m.table(topic.name, COLUMNS), offline, m.refresh(), restore, topic.task())

    assert_kept("run-output.txt", {(item["kind"], line) for item in result.json() for line in surface.shape(item)})
