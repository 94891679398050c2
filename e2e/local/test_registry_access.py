"""A schema registry behind a private authority, a token, mutual TLS or a context. It is a mock."""

import json
from urllib.parse import unquote

import pytest

from harness import manifests as m
from harness.certificates import issue
from harness.https import serve_https
from harness.purging import Topic, failure
from harness.records import Record

SCHEMA = {"type": "record", "name": "User", "fields": [{"name": "id", "type": "long"}]}


@pytest.mark.parametrize("guard", ["token", "mutual TLS", "context"])
def test_the_schema_is_fetched(segmentry, kafka, archive, tmp_path, guard):
    topic = kafka.create_topic()
    kafka.produce(topic, [Record(b"\0\0\0\0\7\x0a")])
    authority = issue(tmp_path, "authority")
    client = issue(tmp_path, "client", authority)
    values = {"ca": authority.pem.read_text(), "pem": client.pem.read_text(), "key": client.key.read_text()}
    ways_in = {
        "token": {"bearerTokenFrom": "token"},
        "mutual TLS": {"clientCertificateFrom": "pem", "clientKeyFrom": "key"},
        "context": {},
    }
    fields = {
        name: m.secret_ref("registry", key) for name, key in {"caCertificateFrom": "ca", **ways_in[guard]}.items()
    }

    def answer(call):
        if guard == "token" and call.headers["Authorization"] != "Bearer sesame":
            return 401, {"error_code": 401}
        if call.target != "/schemas/ids/7" + (f"?subject={topic}-value" if guard == "context" else ""):
            return 404, {"error_code": 40403}
        return 200, {"schema": json.dumps(SCHEMA)}

    with serve_https(answer, issue(tmp_path, "server", authority), authority if guard == "mutual TLS" else None) as url:
        hub = m.event_hub(kafka.bootstrap, schemaRegistry={"url": url, **fields})
        secret = m.secret("registry", {**values, "token": "sesame\n"})
        segmentry.run([secret, hub, archive.storage, m.backup(topic)]).ok()

    assert segmentry.query(archive.location, topic, "--columns", "id") == [{"id": 5}]


def hub_with(kafka, url, authority):
    trust = {"caCertificateFrom": m.secret_ref("registry", "ca")}
    return [
        m.secret("registry", {"ca": authority.pem.read_text()}),
        m.event_hub(kafka.bootstrap, schemaRegistry={"url": url, **trust}),
    ]


def test_an_id_and_its_references_are_those_of_the_topics_context(segmentry, kafka, archive, tmp_path):
    topic = kafka.create_topic()
    kafka.produce(topic, [Record(b"\0\0\0\0\7\x0a")])
    outer = {"type": "record", "name": "Order", "fields": [{"name": "user", "type": "User"}]}
    unrelated = {"schema": json.dumps({**SCHEMA, "fields": [{"name": "amount", "type": "long"}]})}
    answers = {
        "/contexts": [".", ".other", ".team"],
        f"/subjects/:.team:{topic}-value/versions": [1],
        f"/schemas/ids/7?subject=:.team:{topic}-value": {
            "schema": json.dumps(outer),
            "references": [{"name": "User", "subject": "user", "version": 1}],
        },
        "/subjects/:.team:user/versions/1?deleted=true": {"schema": json.dumps(SCHEMA)},
        "/schemas/ids/7": unrelated,
        "/subjects/user/versions/1?deleted=true": unrelated,
    }

    def answer(call):
        return (200, answers[unquote(call.target)]) if unquote(call.target) in answers else (404, {})

    authority = issue(tmp_path, "authority")
    with serve_https(answer, issue(tmp_path, "server", authority), None) as url:
        segmentry.run([*hub_with(kafka, url, authority), archive.storage, m.backup(topic)]).ok()

    assert segmentry.query(archive.location, topic, "--columns", "user.id") == [{"user.id": 5}]


def test_a_request_by_an_encrypted_field_has_no_receipt(segmentry, kafka, tmp_path):
    scene = Topic(segmentry, tmp_path, kafka)
    scene.produce(Record(b"\0\0\0\0\7\x0a\x10Y2lwaGVy"))
    fields = [{"name": "id", "type": "long"}, {"name": "email", "type": "string", "confluent:tags": ["PII"]}]
    schema = {
        "schema": json.dumps({**SCHEMA, "fields": fields}),
        "ruleSet": {"domainRules": [{"name": "pii", "kind": "TRANSFORM", "type": "ENCRYPT", "tags": ["PII"]}]},
    }

    def answer(call):
        return (200, schema) if call.target == "/schemas/ids/7" else (404, {})

    authority = issue(tmp_path, "authority")
    with serve_https(answer, issue(tmp_path, "server", authority), None) as url:
        manifests = [*hub_with(kafka, url, authority), scene.storage(), m.backup(scene.name), scene.task()]
        by_email = scene.request("email\nann@example.org\n")
        assert "encrypt the field `email`" in failure(segmentry.run(manifests), by_email)
        assert (scene.receipts(), len(scene.records())) == ([], 1)
        query = segmentry("query", scene.archive.location, scene.name, "--where", "email = 'ann@example.org'")
        assert (query.code, "encrypt the field `email`" in query.stderr) == (1, True)

        scene.request("id\n5\n")
        assert segmentry.run(manifests).ok()["purge"]["recordsPurged"] == 1
