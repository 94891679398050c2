"""The fixtures of both suites. Servers start on first use and last for the whole run."""

import os
import signal
import socket
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pytest

from harness.archive import Archive
from harness.bucket import Bucket
from harness.cli import Segmentry
from harness.cluster import Cluster, Namespace, provide_image
from harness.estate import Estate
from harness.installation import installed
from harness.kafka import Kafka
from harness.kafka_cluster import KafkaCluster
from harness.minio import Minio
from harness.producers import MockRegistry, Stream
from harness.proxy import FaultProxy
from harness.round_trip import RoundTrip
from harness.server import unique
from harness.settings import HOST


def pytest_configure() -> None:
    # No test may reach a real AWS account through the caller's settings.
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        del os.environ[name]
    os.environ.update(
        AWS_EC2_METADATA_DISABLED="true", AWS_CONFIG_FILE=os.devnull, AWS_SHARED_CREDENTIALS_FILE=os.devnull
    )
    # Like Ctrl-C, SIGTERM must unwind the fixtures, or their servers would outlive the run.
    signal.signal(signal.SIGTERM, signal.default_int_handler)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    fixtures = getattr(item, "funcargs", {})
    if report.failed and report.when != "teardown" and "namespace" in fixtures:
        report.sections.append(("namespace", fixtures["namespace"].dump()))
        report.sections.append(("operator", fixtures["cluster"].operator.logs(tail=100)))
    return report


@pytest.fixture(scope="session")
def shared_kafka(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Kafka]:
    with Kafka(tmp_path_factory.mktemp("kafka")) as server:
        yield server


@pytest.fixture
def kafka(shared_kafka: Kafka) -> Kafka:
    """The shared broker, started again if an earlier test left it stopped."""
    shared_kafka.start()
    return shared_kafka


@pytest.fixture
def start_kafka(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Callable[..., Kafka]]:
    """Starts brokers for this test alone. Takes the keyword arguments of `Kafka`."""
    with ExitStack() as stack:

        def start(**options: Any) -> Kafka:
            return stack.enter_context(Kafka(tmp_path_factory.mktemp("kafka"), **options))

        yield start


@pytest.fixture(scope="module")
def shared_brokers(tmp_path_factory: pytest.TempPathFactory) -> Iterator[KafkaCluster]:
    with KafkaCluster(tmp_path_factory.mktemp("brokers")) as servers:
        yield servers


@pytest.fixture
def brokers(shared_brokers: KafkaCluster) -> KafkaCluster:
    """The module's three brokers, all running and in sync whatever an earlier test did."""
    shared_brokers.heal()
    return shared_brokers


@pytest.fixture
def dead_address() -> Iterator[str]:
    """A host:port that refuses connections. It stays bound, so no server can take it meanwhile."""
    with socket.socket() as reserved:
        reserved.bind((HOST, 0))
        yield f"{HOST}:{reserved.getsockname()[1]}"


@pytest.fixture(scope="session")
def shared_minio(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Minio]:
    with Minio(tmp_path_factory.mktemp("minio")) as server:
        yield server


@pytest.fixture
def minio(shared_minio: Minio) -> Minio:
    """The shared store, started again if an earlier test left it stopped."""
    shared_minio.start()
    return shared_minio


@pytest.fixture
def bucket(minio: Minio) -> Bucket:
    return minio.create_bucket()


@pytest.fixture
def proxy(minio: Minio) -> Iterator[FaultProxy]:
    """Use it with `s3_storage(bucket, endpoint=proxy.endpoint)`."""
    with FaultProxy(minio.port) as server:
        yield server


@pytest.fixture
def segmentry(minio: Minio, tmp_path_factory: pytest.TempPathFactory) -> Segmentry:
    return Segmentry(tmp_path_factory.mktemp("segmentry"), minio.endpoint)


@pytest.fixture
def archive(segmentry: Segmentry, bucket: Bucket) -> Archive:
    """An archive in `bucket`."""
    return Archive(segmentry, bucket)


@pytest.fixture(params=["s3", "directory"])
def any_archive(request: pytest.FixtureRequest, segmentry: Segmentry, bucket: Bucket, tmp_path: Path) -> Archive:
    """Runs the test once on each kind of Storage."""
    return Archive(segmentry, bucket if request.param == "s3" else tmp_path)


@pytest.fixture
def trip(segmentry: Segmentry, kafka: Kafka, archive: Archive) -> RoundTrip:
    """Backups and Restores between `kafka` and `archive`."""
    return RoundTrip(segmentry, kafka, archive)


@pytest.fixture
def stream(segmentry: Segmentry, kafka: Kafka, tmp_path: Path) -> Iterator[Stream]:
    """A new topic to archive and purge, with a mock of a schema registry."""
    with MockRegistry() as registry:
        yield Stream(segmentry, tmp_path, kafka, registry)


@pytest.fixture(scope="session")
def cluster(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Cluster]:
    """The cluster in KUBECONFIG, with the chart installed."""
    with installed(lambda: provide_image(tmp_path_factory.mktemp("image"))) as cluster:
        yield cluster


@pytest.fixture
def namespace(cluster: Cluster) -> Iterator[Namespace]:
    """A new namespace. If the test fails, its resources, events and logs are in the report."""
    namespace = Namespace(unique("e2e"))
    namespace.create()
    yield namespace
    namespace.delete()


@pytest.fixture
def estate(segmentry: Segmentry, bucket: Bucket, kafka: Kafka) -> Iterator[Estate]:
    with MockRegistry() as registry:
        yield Estate(segmentry, bucket, kafka, registry)
