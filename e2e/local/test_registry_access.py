"""A schema registry behind a private authority, a token, mutual TLS or a context. It is a mock."""

import json

import pytest

from harness import manifests as m
from harness.certificates import issue
from harness.https import serve_https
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
