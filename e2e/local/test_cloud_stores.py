"""The cases that every kind of Storage must pass, and those that only Azure Blob and Google Cloud Storage have."""

import random
from base64 import b64encode
from contextlib import ExitStack
from dataclasses import replace
from urllib.parse import quote, unquote

import pytest
from azure.core.exceptions import ResourceNotFoundError
from botocore.exceptions import ClientError

from harness import manifests as m
from harness.archive import Archive
from harness.azurite import AzureArchive, Azurite
from harness.gcs import GcsArchive, GcsMock, ServiceAccount
from harness.proxy import FaultProxy, Match
from harness.purging import COLUMNS, MARKER, failure, ids, json_lines, people, person, trace
from harness.records import Record
from harness.round_trip import RoundTrip
from harness.topics import read, without_offsets
from harness.waiting import eventually

MISSING = (FileNotFoundError, ClientError, ResourceNotFoundError, KeyError)
PLACEHOLDER = Match("PUT", "/segments/", lambda request: request.request_bytes == 0)
CONTENT = Match("PUT", "/segments/", lambda request: request.request_bytes > 0)


@pytest.fixture(scope="module")
def azurite(tmp_path_factory):
    with Azurite(tmp_path_factory.mktemp("azurite")) as server:
        yield server


@pytest.fixture(scope="module")
def gcs_mock():
    with GcsMock() as server:
        yield server


@pytest.fixture
def azure(segmentry, azurite):
    return AzureArchive(segmentry, azurite)


@pytest.fixture
def gcs(segmentry, gcs_mock):
    return GcsArchive(segmentry, gcs_mock)


@pytest.fixture
def directory(segmentry, tmp_path):
    return Archive(segmentry, tmp_path)


@pytest.fixture
def s3(archive):
    return archive


@pytest.fixture(params=["directory", "s3", "azure", "gcs"])
def store(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["azure", "gcs"])
def cloud(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def relay(cloud):
    with FaultProxy(cloud.port) as server:
        yield server


def users(archive, *ids, **more_columns):
    """The OFFLINE Table `users`. Any ids are written as its one input file."""
    if ids:
        archive.put("data/a.json", json_lines(people(*ids)))
    return m.offline_table(archive.uri("data/"), "JSON", {**COLUMNS, **more_columns})


def erase(archive, *users, **spec):
    """The task `purge` with one request file, and that file's URI."""
    return m.purge(archive.uri("requests/"), **spec), archive.put("requests/a.csv", ids(*users))


def address(uri):
    """The harness reads a file URI as a URL."""
    return quote(uri, safe=":/") if uri.startswith("file:") else uri


def left(archive):
    return [record.payload["userId"] for record in archive.records("users")]


def leftovers(archive, table="users"):
    """Segments that are not live, placeholders and upload markers."""
    live = {segment["uri"] for segment in archive.segments(table)}
    return [uri for uri in archive.objects() if ("/segments/" in uri or "/uploads/" in uri) and uri not in live]


def test_backup_purge_refresh_and_restore(segmentry, kafka, store):
    trip, topic, noise = RoundTrip(segmentry, kafka, store), kafka.create_topic(partitions=2), random.Random(1)
    # The padding makes several row groups, which are read by range.
    payloads = [person(n, country=f"c{n}", padding=noise.randbytes(30_000).hex()) for n in range(80)]
    kafka.produce(topic, [Record.of(payload, partition=n % 2) for n, payload in enumerate(payloads)])
    trip.run(m.backup(topic), m.table(topic, COLUMNS)).ok()
    assert store.records(topic) == read(kafka, topic)
    assert len(store.holding(trace(7))) == 1

    task, uri = erase(store, 7)
    table = m.table(topic, {**COLUMNS, "country": "STRING"})
    result = trip.run(m.backup(topic), table, task, m.refresh()).ok()

    kept = [record for record in read(kafka, topic) if record.payload["userId"] != 7]
    assert (result["purge"]["processedInputFiles"], result["purge"]["recordsPurged"]) == ([uri], 1)
    assert (store.holding(trace(7)), leftovers(store, topic)) == ([], [])
    assert [row["country"] for row in store.rows(topic)] == [record.payload["country"] for record in kept]
    assert segmentry.count(store.location, topic, "--where", "country = 'c8'") == 1
    target, _ = trip.restore(topic)
    assert without_offsets(read(kafka, target)) == without_offsets(kept)
    segmentry.verify(store.location).ok()


def test_request_files_with_odd_names_are_read_and_deleted(segmentry, store):
    names = ["a b+c.csv", "100%25.csv", "why?#.csv", "ünï/[x]{y}~&=.csv"]
    uris = [store.uri(f"requests/{name}") for name in names]
    for n, uri in enumerate(uris):
        store.put(address(uri), ids(n))
    task = m.purge(store.uri("requests/"), deleteProcessedFiles=True)

    status = segmentry.run([store.storage, users(store, 0, 1, 2, 3, 4), task]).ok()["purge"]

    assert (status["recordsPurged"], left(store)) == (4, [4])
    assert sorted(receipt["file"] for receipt in segmentry.receipts(store.location)) == sorted(uris)
    for uri in uris:
        with pytest.raises(MISSING):
            store.get(address(uri))


def test_racing_writers_lose_no_commit(segmentry, store):
    table = users(store, 0, 1, 2, 3)
    segmentry.run([store.storage, table]).ok()
    tasks = [m.purge(name=f"purge-{n}", where=f"userId = {n}") for n in range(3)]

    with ExitStack() as stack:
        for run in [stack.enter_context(segmentry.start([store.storage, table, task])) for task in tasks]:
            run.wait().ok()

    assert (left(store), store.holding(*map(trace, range(3)))) == ([3], [])
    assert [receipt["recordsPurged"] for receipt in segmentry.receipts(store.location)] == [1, 1, 1]


def test_verify_names_a_segment_that_is_cut_short_or_missing(segmentry, store):
    segmentry.run([store.storage, users(store, 1)]).ok()
    [uri] = [segment["uri"] for segment in store.segments("users")]

    for damage in (lambda: store.put(uri, store.get(uri)[:100]), lambda: store.delete(uri)):
        damage()
        result = segmentry.verify(store.location)
        assert (result.code, uri.rpartition("/")[2] in result.output) == (1, True)


@pytest.mark.parametrize("step", [MARKER, CONTENT], ids=["marker", "content"])
def test_a_paused_upload_never_lands_after_a_purge(segmentry, cloud, relay, step):
    segmentry.run([cloud.storage, users(cloud, 1, 2, 3)]).ok()
    table, (task, _) = users(cloud, country="STRING"), erase(cloud, 2)
    paused = relay.hold(step)

    with segmentry.start([cloud.storage_with(via=relay), table, m.refresh()]) as refresh:
        paused.wait()
        segmentry.run([cloud.storage, table, task]).ok()
        # The writer's own clean-up must not be what hides a comeback.
        relay.reject(Match("DELETE", "/segments/"))
        paused.release()
        refresh.wait().ok()

    assert (left(cloud), cloud.holding(trace(2))) == ([1, 3], [])
    assert [request.status for request in relay.requests(CONTENT)].count(412) == (step is CONTENT)


def test_an_upload_that_finishes_as_it_is_cancelled_is_still_erased(segmentry, cloud, relay):
    segmentry.run([cloud.storage, users(cloud, 1, 2, 3)]).ok()
    table, (task, _) = users(cloud, country="STRING"), erase(cloud, 2)
    storage, upload = cloud.storage_with(via=relay), relay.hold(CONTENT)

    with segmentry.start([storage, table, m.refresh()]) as refresh:
        upload.wait()
        refresh.kill()
    [stalled] = relay.requests(CONTENT)
    cancellation = relay.hold(replace(PLACEHOLDER, path=stalled.path))
    with segmentry.start([storage, table, task]) as purge:
        cancellation.wait()
        upload.release()
        eventually(lambda: stalled.status in (200, 201), "the upload to land")
        assert cloud.holding(trace(2))
        cancellation.release()
        purge.wait().ok()

    assert (left(cloud), cloud.holding(trace(2)), leftovers(cloud)) == ([1, 3], [], [])


def test_cancelling_a_finished_upload_keeps_its_segment(segmentry, cloud, relay):
    relay.reject(Match("DELETE", "/uploads/"))
    table = users(cloud, 1, 2)
    segmentry.run([cloud.storage_with(via=relay), table]).ok()
    assert [uri.rpartition(".")[2] for uri in leftovers(cloud)] == ["marker"]

    segmentry.run([cloud.storage, table, erase(cloud, 9)[0]]).ok()

    assert (left(cloud), leftovers(cloud)) == ([1, 2], [])


def test_retries_that_lose_to_their_own_first_try_leave_one_segment(segmentry, cloud, relay):
    commit = Match("PUT", "/HEAD$", lambda _: bool(relay.requests(CONTENT)))
    steps = (PLACEHOLDER, CONTENT, commit, Match("DELETE", "/uploads/"))
    faults = [relay.fail(step, status=503, applied=True) for step in steps]

    segmentry.run([cloud.storage_with(via=relay), users(cloud, 1, 2)]).ok()

    assert [fault.hits for fault in faults] == [1, 1, 1, 1]
    assert len({request.path for request in relay.requests(Match("PUT", "/segments/"))}) == 1
    assert (left(cloud), leftovers(cloud)) == ([1, 2], [])


def test_a_request_file_that_is_replaced_just_before_its_deletion_stays(segmentry, cloud, relay):
    task, uri = erase(cloud, 1, deleteProcessedFiles=True)
    deletion = relay.hold(Match("DELETE", "/requests/"))

    with segmentry.start([cloud.storage_with(via=relay), users(cloud, 1, 2, 3), task]) as purge:
        deletion.wait()
        cloud.put(uri, ids(2))
        deletion.release()
        purge.wait().ok()

    assert cloud.get(uri) == ids(2).encode()


def test_folder_markers_are_not_input_files(segmentry, cloud):
    for marker in ("requests/", "requests/old/"):
        cloud.put(marker, b"")
    task, uri = erase(cloud, 1)

    status = segmentry.run([cloud.storage, users(cloud, 1, 2), task]).ok()["purge"]

    assert status["processedInputFiles"] == [uri]


def test_no_file_is_processed_until_deletes_are_declared_permanent(segmentry, cloud):
    table, (task, uri) = users(cloud, 1, 2), erase(cloud, 2)

    refused = segmentry.run([cloud.storage_with(permanentDeletes=None), table, task])

    assert "permanentDeletes: true" in failure(refused, uri)
    assert (left(cloud), segmentry.receipts(cloud.location)) == ([1], [])
    assert segmentry.run([cloud.storage, table, task]).ok()["purge"]["processedInputFiles"] == [uri]
    assert cloud.keys("archive/~") == []


def test_versioning_is_noticed_whatever_is_declared(segmentry, gcs):
    gcs.bucket.versioned = True
    task, uri = erase(gcs, 2)

    assert "turn versioning off" in failure(segmentry.run([gcs.storage, users(gcs, 1, 2), task]), uri)
    assert gcs.holding(trace(2))


def test_soft_delete_on_google_is_noticed_whatever_is_declared(segmentry, gcs):
    gcs.bucket.soft_delete_seconds = 604_800
    task, uri = erase(gcs, 2)

    assert "has soft delete on" in failure(segmentry.run([gcs.storage, users(gcs, 1, 2), task]), uri)


@pytest.mark.parametrize("kind", ["gcs", "azure"])
def test_no_metadata_service_is_asked_when_that_is_disabled(request, segmentry, dead_address, kind):
    """Each service's address is set to one of this test's, in case it is asked all the same."""
    cloud = request.getfixturevalue(kind)
    storage = cloud.storage_with(**{"serviceAccountKeyFrom" if kind == "gcs" else "accessKeyFrom": None})
    without_keys = {name: None for name in segmentry.environment if name.startswith(("GOOGLE_", "AZURE_"))}
    local = dict.fromkeys(["GCE_METADATA_HOST", "GCE_METADATA_ROOT", "GCE_METADATA_IP"], dead_address)
    local |= dict.fromkeys(["IDENTITY_ENDPOINT", "AZURE_MSI_ENDPOINT"], f"http://{dead_address}")

    result = segmentry.run([storage, users(cloud, 1)], env=without_keys | local)

    assert (result.code, "disableInstanceMetadata" in result.output) == (1, True)


def test_soft_delete_on_azure_is_noticed_whatever_is_declared(segmentry, azure):
    def soften(forward):
        answer, header = forward(), "x-ms-delete-type-permanent"
        return replace(answer, headers=[(k, "false" if k == header else v) for k, v in answer.headers])

    task, uri = erase(azure, 2)
    with FaultProxy(azure.port) as relay:
        relay.intercept(Match("DELETE"), soften)
        result = segmentry.run([azure.storage_with(via=relay), users(azure, 1, 2), task])

    assert "has soft delete on" in failure(result, uri)


def test_a_sas_token_erases_snapshots_too_and_is_never_shown(segmentry, azure):
    def run(token, *more):
        storage = azure.storage_with(key=token, accessKeyFrom=None, sasTokenFrom=m.secret_ref("cloud", "key"))
        result = segmentry.run([storage, table, more], env={"SEGMENTRY_LOG": "debug"})
        assert not any(form in result.output for form in ("sig=", unquote(token.partition("sig=")[2])))
        return result

    table = users(azure, 1, 2)
    assert "AuthorizationPermissionMismatch" in run(azure.sas("rl")).output
    run(f"?{azure.sas('rcwdl')}\r\n").ok()
    [segment] = azure.segments("users")
    azure.container.get_blob_client(azure.key(segment["uri"])).create_snapshot()
    assert len(azure.holding(trace(2))) == 2

    run(azure.sas("rcwdl"), erase(azure, 2)[0]).ok()

    assert (left(azure), azure.holding(trace(2))) == ([1], [])


def test_a_key_file_saved_on_windows_works(segmentry, gcs):
    segmentry.run([gcs.storage_with(key="\ufeff" + gcs.key_file.replace("\n", "\r\n")), users(gcs, 1)]).ok()

    assert left(gcs) == [1]


@pytest.mark.parametrize(
    ("kind", "change", "expected"),
    [
        ("azure", {"key": b64encode(b"hush" * 8).decode()}, "AuthorizationFailure"),
        ("azure", {"key": "AccountName=a;AccountKey=hush"}, "azure.accessKeyFrom"),
        ("azure", {"container": "missing"}, "ContainerNotFound"),
        ("azure", {"container": "a/b"}, "azure.container"),
        ("azure", {"account": "a.b"}, "azure.account"),
        ("azure", {"sasTokenFrom": m.secret_ref("cloud", "key")}, "only one of accessKeyFrom and sasTokenFrom"),
        ("azure", {"key": "hush", "accessKeyFrom": None, "sasTokenFrom": m.secret_ref("cloud", "key")}, "sasTokenFrom"),
        ("gcs", {"key": ServiceAccount().key_file}, "AuthenticationRequired"),
        ("gcs", {"key": '"hush"'}, "gcs.serviceAccountKeyFrom"),
        ("gcs", {"bucket": "missing"}, "NoSuchBucket"),
        ("gcs", {"bucket": "gs://a"}, "gcs.bucket"),
        ("gcs", {"prefix": "a/../b"}, "gcs.prefix"),
        ("gcs", {"endpoint": "http://127.0.0.1:no port"}, "endpoint"),
    ],
    ids=lambda value: value if isinstance(value, str) else "-".join(value),
)
def test_a_wrong_setting_is_named_and_no_secret_is_shown(request, segmentry, kind, change, expected):
    cloud = request.getfixturevalue(kind)

    result = segmentry.run([cloud.storage_with(**change), users(cloud, 1)])

    assert result.code != 0
    assert expected in result.output
    assert not any(secret in result.output for secret in ("hush", "aHVzaG", "PRIVATE KEY", "panicked"))
    assert cloud.objects() == []
