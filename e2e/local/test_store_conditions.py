"""Stores as companies run them: a narrow policy, a private CA, throttling, KMS, a proxy and borrowed credentials."""

import json
import re

import pytest

from harness import manifests as m
from harness.archive import PREFIX, Archive
from harness.minio import ACCESS_KEY, SECRET_KEY, Minio
from harness.proxy import FaultProxy, Match
from harness.purging import COLUMNS, Offline, ids, people, person, trace
from harness.records import Record
from harness.server import unique
from harness.settings import REPO
from harness.topics import filled_topic, read
from harness.tunnel import tunnel_to

KMS_KEY = "archive-key"
NO_KEYS = {"AWS_ACCESS_KEY_ID": None, "AWS_SECRET_ACCESS_KEY": None}


@pytest.fixture(scope="module")
def tls_minio(tmp_path_factory):
    with Minio(tmp_path_factory.mktemp("minio"), tls=True) as server:
        yield server


def documented_policy(bucket):
    """The page's policy, with this archive in place of its example."""
    section = (REPO / "docs/storage.md").read_text().split("## A minimal IAM policy")[1]
    text = re.search(r"```json\n(.*?)```", section, re.DOTALL)[1]
    return json.loads(
        text.replace(":::backups/prod/", f":::backups/{PREFIX}/").replace(":::backups", f":::{bucket.name}")
    )


def storage(bucket, *, keys=None, authority=None, endpoint=None, **s3):
    secret, resource = m.s3_storage(bucket, prefix=PREFIX, endpoint=endpoint)
    if keys:
        secret["stringData"] = {"id": keys[0], "secret": keys[1]}
    if authority:
        secret["stringData"]["ca.pem"] = authority.read_text()
        s3["caCertificateFrom"] = m.secret_ref(secret["metadata"]["name"], "ca.pem")
    resource["spec"]["s3"].update(s3)
    return [secret, resource]


def exercise(segmentry, kafka, bucket, sink, env=None):
    """Backs up, purges, refreshes, verifies and restores. Only the commands get `env`."""
    topic, target, location = kafka.create_topic(), unique("restored"), bucket.uri(PREFIX)
    kafka.produce(topic, map(Record.of, people(1, 2, 3)))
    base = [m.event_hub(kafka.bootstrap), sink]
    assert segmentry.run([base, m.backup(topic)]).ok()["backup"]["records"] == 3

    # The policy covers only the archive's prefix.
    request = bucket.put(f"{PREFIX}/requests/a.csv", ids(2))
    purge = m.purge(bucket.uri(f"{PREFIX}/requests/"), backup="backup")
    assert segmentry.run([base, m.backup(topic), purge]).ok()["purge"]["processedInputFiles"] == [request]
    assert bucket.holding(trace(2)) == []

    status = segmentry.run([base, m.table(topic, COLUMNS), m.refresh()]).ok()["refresh"]
    assert status["lastRun"]["segmentsRefreshed"] == 1

    segmentry("verify", location, env=env).ok()
    assert len(segmentry("receipts", location, "-o", "json", env=env).ok().json()) == 1
    segmentry.run([base, m.restore({topic: target})]).ok()
    assert [record.payload for record in read(kafka, target)] == people(1, 3)


@pytest.mark.parametrize("versioned", [False, True], ids=["unversioned", "versioned"])
def test_everything_works_under_the_documented_policy_and_a_private_ca(segmentry, kafka, tls_minio, versioned):
    bucket = tls_minio.create_bucket(versioned=versioned)
    keys = tls_minio.create_user(documented_policy(bucket))
    env = {
        "AWS_ENDPOINT_URL": tls_minio.endpoint,
        "AWS_CA_BUNDLE": str(tls_minio.authority),
        "AWS_ACCESS_KEY_ID": keys[0],
        "AWS_SECRET_ACCESS_KEY": keys[1],
    }

    exercise(segmentry, kafka, bucket, storage(bucket, keys=keys, authority=tls_minio.authority), env)

    assert bucket.unfinished_uploads() == []


def test_without_the_ca_the_failure_speaks_of_the_certificate(segmentry, kafka, tls_minio):
    bucket = tls_minio.create_bucket()

    run = segmentry.run([m.event_hub(kafka.bootstrap), storage(bucket), m.backup(filled_topic(kafka, 1))], timeout=90)
    command = segmentry("verify", bucket.uri(PREFIX), env={"AWS_ENDPOINT_URL": tls_minio.endpoint}, timeout=90)

    for result in (run, command):
        assert result.code > 0
        assert "certificate" in result.output.lower(), result.output
    assert bucket.keys() == []


@pytest.mark.parametrize("work", ["purge", "refresh", "verify"])
def test_work_finishes_while_the_store_throttles(segmentry, bucket, proxy, work):
    scene = Offline(segmentry, bucket, *([person(0), person(user, city="Oslo")] for user in range(1, 9)))
    scene.run().ok()
    proxy.throttle(0.3, latency=0.02)

    if work == "purge":
        request = scene.request(ids(0))
        assert scene.purge(via=proxy).ok()["purge"]["processedInputFiles"] == [request]
        assert (sorted(scene.left()), len(scene.receipts())) == (list(range(1, 9)), 1)
        assert scene.archive.holding(trace(0)) == []
    elif work == "refresh":
        scene.define({**COLUMNS, "city": "STRING"})
        assert scene.run(m.refresh(), via=proxy).ok()["refresh"]["lastRun"]["segmentsFailed"] == 0
        assert [row["city"] for row in scene.archive.rows(scene.name)].count("Oslo") == 8
    else:
        for _ in range(3):
            segmentry("verify", scene.archive.location, env={"AWS_ENDPOINT_URL": proxy.endpoint}).ok()

    assert any(request.status == 503 for request in proxy.requests())
    segmentry.verify(scene.archive.location).ok()


def test_the_kms_key_is_on_every_write_and_the_storage_class_on_segments_alone(segmentry, kafka, tmp_path):
    with Minio(tmp_path, kms_key=KMS_KEY) as minio, FaultProxy(minio.port) as proxy:
        bucket = minio.create_bucket()
        sink = storage(bucket, endpoint=proxy.endpoint, kmsKeyId=KMS_KEY, storageClass="REDUCED_REDUNDANCY")
        exercise(segmentry, kafka, bucket, sink, {"AWS_ENDPOINT_URL": minio.endpoint})
        # A part takes both from the request that began its upload, and S3 refuses one that repeats them.
        parts = proxy.requests(Match("PUT", "partNumber="))
        writes = proxy.requests(Match("PUT", "^(?!.*partNumber=)")) + proxy.requests(Match("POST", r"[?&]uploads\b"))

    assert {"/segments/" in write.path for write in writes} == {True, False}
    for write in writes:
        assert write.headers["x-amz-server-side-encryption"] == "aws:kms", write.path
        assert write.headers["x-amz-server-side-encryption-aws-kms-key-id"] == KMS_KEY, write.path
        expected = "REDUCED_REDUNDANCY" if "/segments/" in write.path else None
        assert write.headers["x-amz-storage-class"] == expected, write.path
    assert not any("x-amz-server-side-encryption" in part.headers for part in parts)


def test_https_proxy_is_used(segmentry, kafka, tls_minio, dead_address):
    bucket, endpoint = tls_minio.create_bucket(), f"https://{dead_address}"
    sink = storage(bucket, authority=tls_minio.authority, endpoint=endpoint)

    # Nothing answers at the endpoint, so only the proxy leads to the store.
    with tunnel_to(tls_minio.port) as tunnel:
        env = {"HTTPS_PROXY": tunnel.url}
        manifests = [m.event_hub(kafka.bootstrap), sink, m.backup(filled_topic(kafka, 3))]
        status = segmentry.run(manifests, env=env, timeout=90).ok()["backup"]
        env |= {"AWS_ENDPOINT_URL": endpoint, "AWS_CA_BUNDLE": str(tls_minio.authority)}
        segmentry("verify", bucket.uri(PREFIX), env=env, timeout=90).ok()

    assert (status["records"], len(bucket.rows())) == (3, 3)
    assert set(tunnel.targets) == {dead_address}


def test_credentials_come_from_a_credential_process(segmentry, kafka, bucket, tmp_path):
    keys, config = tmp_path / "keys.json", tmp_path / "config"
    keys.write_text(json.dumps({"Version": 1, "AccessKeyId": ACCESS_KEY, "SecretAccessKey": SECRET_KEY}))
    config.write_text(f"[default]\ncredential_process = cat {keys}\n")
    env = {**NO_KEYS, "AWS_CONFIG_FILE": str(config)}
    sink = m.resource("Storage", "sink", s3={"bucket": bucket.name, "prefix": PREFIX, "endpoint": bucket.endpoint})
    topic = filled_topic(kafka, 3)

    segmentry.run([m.event_hub(kafka.bootstrap), sink, m.backup(topic)], env=env, timeout=90).ok()

    segmentry("verify", bucket.uri(PREFIX), env=env, timeout=90).ok()
    assert len(Archive(segmentry, bucket).records(topic)) == 3
