"""`run` exits 1 on a bad manifest, and says what is wrong with it."""

import pytest

from harness import manifests as m
from harness.minio import SECRET_KEY
from harness.records import Record


@pytest.fixture
def topic(kafka):
    name = kafka.create_topic()
    kafka.produce(name, [Record(b"one")])
    return name


@pytest.mark.parametrize(
    ("spec", "named"),
    [
        ({"segmentRolloverTrigger": {"size": "1 MiB"}}, "segmentRolloverTrigger"),
        ({"segmentRolloverTriggers": {"timeoutSecs": 5}}, "timeoutSecs"),
        ({"size": "ten"}, "ten"),
        ({"size": 0}, "size"),
        ({"timeout": -1}, "timeoutSeconds"),
        ({"source": None}, "source"),
    ],
    ids=["misspelt", "misspelt-nested", "size-in-words", "size-zero", "timeout-negative", "required-left-out"],
)
def test_a_bad_field_is_named(segmentry, kafka, archive, topic, spec, named):
    path = segmentry.write([m.event_hub(kafka.bootstrap), archive.storage, m.backup(topic, **spec)])

    result = segmentry("run", "-f", path)

    assert result.code == 1
    assert named in result.output.replace(str(path), "")
    assert archive.objects() == []


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("kind: [unclosed", "bad.yaml"),
        ("apiVersion: segmentry.io/v1alpha1\nkind: Bakup\nmetadata: {name: a}\nspec: {}\n", "Bakup"),
        (None, "bad.yaml"),
    ],
    ids=["not-yaml", "unknown-kind", "no-file"],
)
def test_an_unusable_file_is_named(segmentry, tmp_path, text, named):
    path = tmp_path / "bad.yaml"
    if text:
        path.write_text(text)

    result = segmentry("run", "-f", path)

    assert result.code == 1
    assert named in result.output


def test_a_missing_storage_fails_only_what_needs_it(segmentry, kafka, archive, topic):
    orphan = m.backup(topic, name="orphan", sink="nowhere")

    result = segmentry.run([m.event_hub(kafka.bootstrap), archive.storage, orphan, m.backup(topic)])

    assert result.code == 1
    assert "nowhere" in result["orphan"]["message"]
    assert [record.value for record in archive.records(topic)] == [b"one"]


def test_a_missing_secret_is_named(segmentry, kafka, bucket, topic):
    secret, storage = m.s3_storage(bucket)

    result = segmentry.run([m.event_hub(kafka.bootstrap), storage, m.backup(topic)])

    assert result.code == 1
    assert secret["metadata"]["name"] in result["backup"]["message"]
    # The environment holds working keys, which must not stand in for the Secret.
    assert bucket.keys() == []


def test_a_wrong_key_fails_without_being_shown(segmentry, kafka, bucket, topic):
    secret, storage = m.s3_storage(bucket)
    secret["stringData"]["secret"] = wrong = SECRET_KEY.upper()

    result = segmentry.run([m.event_hub(kafka.bootstrap), secret, storage, m.backup(topic)])

    assert (result.code, result["backup"]["phase"]) == (1, "Failed")
    assert bucket.name in result["backup"]["message"]
    assert wrong not in result.output


def test_an_unreachable_broker_is_named(segmentry, archive, dead_address):
    result = segmentry.run([m.event_hub(dead_address), archive.storage, m.backup("users")])

    assert (result.code, result["backup"]["phase"]) == (1, "Failed")
    assert dead_address in result["backup"]["message"]
