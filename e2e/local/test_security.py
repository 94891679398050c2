"""Signing in to a real broker and to the store, and the client settings that are refused."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import pytest
import yaml

from harness import manifests as m
from harness.identity import Certificate, issue, sts, token_endpoint
from harness.kafka import Kafka
from harness.round_trip import failure
from harness.server import unique
from harness.settings import REPO
from harness.topics import filled_topic, ids, read

USER, PASSWORD, TOKEN = "archiver", "s3cret-of-the-test", "token-of-the-test"
ROLE = "arn:aws:iam::111122223333:role/segmentry-archive"
SECURITY = "org.apache.kafka.common.security"


@dataclass(frozen=True)
class Secured:
    kafka: Kafka
    authority: Certificate
    client: Certificate
    topic: str

    def hub(self, listener, properties=None, secrets=None):
        """An EventHub and its Secret, which also holds the authority's certificate."""
        secrets = {"ssl.ca.pem": self.authority.pem.read_text(), **(secrets or {})}
        return [
            m.secret("kafka", secrets),
            m.event_hub(
                self.kafka.address(listener),
                properties={"security.protocol": "SASL_SSL" if listener == "SASL" else "SSL", **(properties or {})},
                properties_from=[{"name": name, **m.secret_ref("kafka", name)} for name in secrets],
            ),
        ]

    def password(self, mechanism, password=PASSWORD):
        return self.hub("SASL", {"sasl.mechanism": mechanism, "sasl.username": USER}, {"sasl.password": password})

    def oidc(self, url, secret=PASSWORD):
        properties = {
            "sasl.mechanism": "OAUTHBEARER",
            "sasl.oauthbearer.method": "oidc",
            "sasl.oauthbearer.client.id": USER,
            "sasl.oauthbearer.scope": "kafka",
            "sasl.oauthbearer.token.endpoint.url": url,
        }
        return self.hub("SASL", properties, {"sasl.oauthbearer.client.secret": secret})


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    directory = tmp_path_factory.mktemp("secured")
    authority = issue(directory, "authority")
    broker, client = (issue(directory, name, authority) for name in ("broker", "client"))
    (directory / "keystore.pem").write_text(broker.key.read_text() + broker.pem.read_text())
    modules = {
        "plain": f'plain.PlainLoginModule required user_{USER}="{PASSWORD}"',
        "scram-sha-256": "scram.ScramLoginModule required",
        "scram-sha-512": "scram.ScramLoginModule required",
        "oauthbearer": 'oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker"',
    }
    settings = {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": str(directory / "keystore.pem"),
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": str(authority.pem),
        "listener.name.mtls.ssl.client.auth": "required",
        "sasl.enabled.mechanisms": ",".join(modules).upper(),
        **{f"listener.name.sasl.{name}.sasl.jaas.config": f"{SECURITY}.{line};" for name, line in modules.items()},
    }
    users = [f"--add-scram=SCRAM-SHA-{bits}=[name={USER},password={PASSWORD}]" for bits in (256, 512)]
    listeners = {"TLS": "SSL", "MTLS": "SSL", "SASL": "SASL_SSL"}
    with Kafka(directory, listeners=listeners, settings=settings, format_args=users) as kafka:
        yield Secured(kafka, authority, client, filled_topic(kafka, 3))


@pytest.fixture
def round_trip(segmentry, secured, archive):
    def run(hub):
        target = unique("restored")
        result = segmentry.run([hub, archive.storage, m.backup(secured.topic), m.restore({secured.topic: target})])
        assert PASSWORD not in result.ok().output
        assert "PRIVATE KEY" not in result.output
        assert archive.holding(PASSWORD.encode(), b"PRIVATE KEY") == []
        return ids(read(secured.kafka, target))

    return run


def test_tls(secured, round_trip):
    assert round_trip(secured.hub("TLS")) == [0, 1, 2]


def test_mutual_tls(secured, round_trip):
    keys = {"ssl.certificate.pem": secured.client.pem.read_text(), "ssl.key.pem": secured.client.key.read_text()}

    assert round_trip(secured.hub("MTLS", secrets=keys)) == [0, 1, 2]


@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"])
def test_sasl_with_a_password(secured, round_trip, mechanism):
    assert round_trip(secured.password(mechanism)) == [0, 1, 2]


def test_oauthbearer_with_an_unsecured_token(secured, round_trip):
    properties = {
        "sasl.mechanism": "OAUTHBEARER",
        "enable.sasl.oauthbearer.unsecure.jwt": "true",
        "sasl.oauthbearer.config": f"principal={USER}",
    }

    assert round_trip(secured.hub("SASL", properties)) == [0, 1, 2]


def test_oauthbearer_with_a_token_endpoint(secured, round_trip):
    with token_endpoint(USER, PASSWORD) as endpoint:
        assert round_trip(secured.oidc(endpoint.url)) == [0, 1, 2]

    assert {(form["grant_type"], form["scope"]) for form in endpoint.forms} == {("client_credentials", "kafka")}


@pytest.fixture
def web_identity(minio, tmp_path):
    """The STS mock, and the environment that EKS gives a pod, with no AWS keys in it."""
    (tmp_path / "token").write_text(TOKEN)
    with sts(minio, TOKEN) as endpoint:
        yield (
            endpoint,
            {
                "AWS_ACCESS_KEY_ID": None,
                "AWS_SECRET_ACCESS_KEY": None,
                "AWS_ROLE_ARN": ROLE,
                "AWS_WEB_IDENTITY_TOKEN_FILE": str(tmp_path / "token"),
                "AWS_ENDPOINT_URL_STS": endpoint.url,
            },
        )


def test_the_sasl_and_irsa_sample(segmentry, secured, bucket, web_identity):
    endpoint, environment = web_identity
    documents = yaml.safe_load_all((REPO / "config/samples/sasl-irsa/backup.yaml").read_text())
    sample = {document["kind"]: document for document in documents}
    authority = secured.authority.pem.read_text()
    sample["Secret"]["stringData"] = {"username": USER, "password": PASSWORD, "ca.crt": authority}
    sample["EventHub"]["spec"]["kafka"]["properties"]["bootstrap.servers"] = secured.kafka.address("SASL")
    sample["Storage"]["spec"]["s3"].update(bucket=bucket.name, endpoint=bucket.endpoint)

    result = segmentry.run(sample.values(), env=environment).ok()
    listed = segmentry("segments", bucket.uri("prod"), "-o", "json", env=environment).ok().json()

    assert {form["RoleArn"] for form in endpoint.forms} == {ROLE}
    assert TOKEN not in result.output
    # The sample names no topic, so it takes all but Kafka's own.
    public = {name for name in secured.kafka.topics() if not name.startswith("__")}
    assert {segment["table"] for segment in listed} == public
    assert len(bucket.rows(f"prod/{secured.topic}/")) == 3


def test_wrong_credentials_are_explained_and_not_shown(segmentry, secured, bucket, web_identity, tmp_path):
    wrong = "wrong-s3cret"
    (tmp_path / "token").write_text(wrong)
    keyed = m.s3_storage(bucket)
    keyless = m.resource("Storage", "sink", s3={"bucket": bucket.name, "endpoint": bucket.endpoint})
    stranger = issue(tmp_path, "stranger").pem.read_text()

    with token_endpoint(USER, PASSWORD) as endpoint, ThreadPoolExecutor(8) as pool:
        cases = [
            ("authentication", secured.password("PLAIN", wrong), keyed),
            ("authentication", secured.password("SCRAM-SHA-512", wrong), keyed),
            ("token", secured.oidc(endpoint.url, wrong), keyed),
            ("certificate", secured.hub("TLS", secrets={"ssl.ca.pem": stranger}), keyed),
            ("certificate", secured.hub("MTLS"), keyed),
            ("invalididentitytoken", secured.hub("TLS"), keyless),
        ]
        # Side by side, since each may be retried for a while before it fails.
        runs = [
            (cause, pool.submit(segmentry.run, [manifests, m.backup(secured.topic)], env=web_identity[1]))
            for cause, *manifests in cases
        ]

    messages = [(cause, failure(run.result(), "backup")["message"]) for cause, run in runs]
    assert [(cause, message) for cause, message in messages if cause not in message.lower()] == []
    assert not any(wrong in run.result().output for _, run in runs)
    assert bucket.rows() == []


@pytest.fixture(scope="module")
def topic(shared_kafka):
    shared_kafka.start()
    return filled_topic(shared_kafka, 1)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("plugin.library.paths", "./absent.so"),
        ("ssl.engine.location", "./absent.so"),
        ("ssl.providers", "absent"),
        ("sasl.kerberos.kinit.cmd", "true"),
        ("isolation.level", "read_uncommitted"),
        ("auto.offset.reset", "latest"),
        ("topic.auto.offset.reset", "latest"),
        ("enable.idempotence", "false"),
        ("acks", "0"),
        ("request.required.acks", "0"),
        ("transactional.id", "shared"),
        ("bootstrap.server", "misspelt"),
    ],
)
def test_a_property_that_is_unsafe_or_unknown_is_refused(segmentry, kafka, archive, topic, name, value):
    inline = m.event_hub(kafka.bootstrap, properties={name: value})
    hidden = m.event_hub(kafka.bootstrap, properties_from=[{"name": name, **m.secret_ref("kafka", "value")}])

    for hub in (inline, [hidden, m.secret("kafka", {"value": value})]):
        result = segmentry.run([hub, archive.storage, m.backup(topic)])

        assert result.code == 1
        assert name in result.output
        assert archive.objects() == []
