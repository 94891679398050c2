"""Today's binary starts while the released one is in the middle of a backup and of a purge."""

import signal
import threading
from collections import Counter
from contextlib import ExitStack
from urllib.parse import urlparse

import pytest
from botocore.exceptions import ClientError

from harness import manifests as m
from harness.archive import PREFIX
from harness.bucket import read_parquet
from harness.load import Load, holders
from harness.proxy import FaultProxy, Match
from harness.purging import COLUMNS, COMPLETION, PART, Topic, ids, trace
from harness.released_cli import REFUSAL
from harness.round_trip import RoundTrip
from harness.topics import without_offsets
from harness.waiting import eventually

COMMIT = Match("PUT", r"/HEAD(\?|$)")
STEPS = {"part": PART, "completion": COMPLETION, "commit": COMMIT}
ERASED = 7
SEGMENTS_BEFORE_THE_PURGE, REWRITTEN_BY_THE_OLD = 12, 3


class Takeover:
    """Each process has a proxy of its own. One more, behind them all, notes the format of each commit that lands."""

    def __init__(self, old, new, kafka, minio, stack):
        self.old, self.new, self.kafka, self.stack = old, new, kafka, stack
        self.bucket = minio.create_bucket(versioned=True)
        self.topic = Topic(new, self.bucket, kafka, partitions=2)
        self.table = m.table(self.topic.name, COLUMNS)
        self.purge = m.purge(self.topic.directory)
        self.formats = []
        self.held = []
        self.frozen = []
        self._one_commit = threading.Lock()
        self._witness = stack.enter_context(FaultProxy(minio.port))
        self._witness.intercept(COMMIT, self._note_commit)

    def _note_commit(self, forward):
        with self._one_commit:
            response = forward()
            if response and response.status == 200:
                self.formats.append(int(self.bucket.get(f"{PREFIX}/{self.topic.name}/HEAD").split()[1]))
            return response

    def proxy(self):
        return self.stack.enter_context(FaultProxy(urlparse(self._witness.endpoint).port))

    def start(self, process):
        return self.stack.enter_context(process)

    def tainted(self):
        """How many records of the erased user each live segment has, as pyarrow reads it."""
        segments = self.topic.segments()
        try:
            tables = [read_parquet(self.bucket.get(segment["uri"])) for segment in segments]
        except ClientError:
            # The purge may have replaced a segment since it was listed.
            if self.topic.segments() == segments:
                raise
            return self.tainted()
        return [count for table in tables if (count := table["userId"].to_pylist().count(ERASED))]

    def freeze(self, process, request):
        request.wait()
        process.signal(signal.SIGSTOP)
        self.held.append(request)
        self.frozen.append(process)

    def wake(self):
        for request in self.held:
            request.release()
        for process in self.frozen:
            process.signal(signal.SIGCONT)

    def start_old_backup(self):
        proxy = self.proxy()
        backup = self.start(self.old.follow(self.topic.manifests(self.table, via=proxy, timeout=1)))
        eventually(lambda: len(self.tainted()) >= SEGMENTS_BEFORE_THE_PURGE, "the old backup's segments", interval=1)
        return backup, proxy

    def start_old_purge(self, step):
        """Returns once it has replaced a few segments, and no more. With a `step`, it is frozen there."""
        proxy, before = self.proxy(), len(self.tainted())
        later = Match(PART.method, PART.path, lambda _: len(proxy.requests(PART)) > REWRITTEN_BY_THE_OLD)
        gate = proxy.hold(later, times=None)
        purge = self.start(self.old.start([self.topic.storage(proxy), self.table, self.purge]))
        gate.wait()
        eventually(lambda: len(self.tainted()) == before - REWRITTEN_BY_THE_OLD, "the old purge's first segments")
        if step is None:
            self.held.append(gate)
        elif step == "part":
            self.freeze(purge, gate)
        else:
            request = proxy.hold(STEPS[step], times=None)
            gate.release()
            self.freeze(purge, request)
        assert len(self.tainted()) == before - REWRITTEN_BY_THE_OLD > 0
        assert self.topic.receipts() == []
        return purge


@pytest.fixture
def takeover(old, new, kafka, minio):
    with ExitStack() as stack:
        yield Takeover(old, new, kafka, minio, stack)


def hold_upload(proxy, step):
    """Holds a step of a backup's next upload. Not every commit is an upload's, but the one after a completion is."""
    done = len(proxy.requests(COMPLETION))
    after_upload = Match(COMMIT.method, COMMIT.path, lambda _: len(proxy.requests(COMPLETION)) > done)
    return proxy.hold(after_upload if step == "commit" else STEPS[step], times=None)


def uploaded_parts(bucket, topic):
    """The old backup may exit between opening an upload and marking it. That one stays, and has no bytes."""
    uploads = bucket.client.list_multipart_uploads(Bucket=bucket.name).get("Uploads", [])
    # MinIO lists the uploads of other buckets too.
    own = ({"Key": one["Key"], "UploadId": one["UploadId"]} for one in uploads if topic.name in one["Key"])
    return [part for one in own for part in bucket.client.list_parts(Bucket=bucket.name, **one).get("Parts", [])]


def positions(topic):
    return {(record.partition, record.offset) for record in topic.records()}


def assert_shut_out(process, name):
    result = process.wait(60)
    assert (result.code, result[name]["phase"]) == (1, "Failed"), result.output
    assert REFUSAL in result[name]["message"]
    return result[name]


@pytest.mark.parametrize(
    ("step", "wakes_after"),
    [
        pytest.param(None, "first commit", id="never frozen"),
        *((step, moment) for step in STEPS for moment in ("first commit", "receipt")),
    ],
)
def test_the_old_are_shut_out_and_the_new_finishes(takeover, new, kafka, step, wakes_after):
    topic, bucket = takeover.topic, takeover.bucket
    purge_adopts = step is not None and wakes_after == "first commit"
    with Load(kafka, topic.name) as load:
        old_backup, proxy = takeover.start_old_backup()
        if step:
            # Frozen first, so that its upload holds records that are about to be erased.
            takeover.freeze(old_backup, hold_upload(proxy, step))
        load.replace(ERASED)
        erased = [record for record in kafka.java.dump(topic.name) if record.payload["userId"] == ERASED]
        if not step:
            eventually(lambda: sum(takeover.tainted()) == len(erased), "the user's last record")
        archived = positions(topic)
        # The new backup has no timeout, so what the old one left of each partition becomes one segment.
        behind = {record.partition for record in erased if (record.partition, record.offset) not in archived}
        assert bool(behind) == bool(step)
        to_rewrite = len(takeover.tainted()) + len(behind)
        request = topic.request(ids(ERASED))
        old_purge = takeover.start_old_purge(step)
        assert (old_backup.running, old_purge.running, set(takeover.formats)) == (True, True, {1})

        proxy = takeover.proxy()
        uploads = proxy.hold(PART, times=None)
        # So the new purge finds what the old backup finishes uploading, and takes it on under the new backup's feet.
        intake = proxy.hold(Match("GET", "requests"), times=None)
        successor = takeover.start(new.follow(topic.manifests(takeover.table, takeover.purge, via=proxy)))
        eventually(lambda: 2 in takeover.formats, "the first commit of format 2")
        if wakes_after == "receipt":
            intake.release()
            uploads.release()
            eventually(topic.receipts, "the receipt")
        takeover.wake()
        stopped = assert_shut_out(old_backup, "backup")
        assert_shut_out(old_purge, "purge")
        assert stopped["recordsRead"] > stopped["records"], "the old backup held no uncommitted record"
        intake.release()
        if purge_adopts:
            eventually(lambda: positions(topic) - archived, "the old backup's last upload to be taken on")
        uploads.release()
        [receipt] = eventually(topic.receipts, "the receipt")
        assert holders(bucket, trace(ERASED)) == []

    assert successor.terminate().ok()["purge"]["processedInputFiles"] == [request]
    topic.run(takeover.table).ok()

    assert takeover.formats == sorted(takeover.formats), "the old binary committed after the new one"
    assert (receipt["file"], receipt["recordsPurged"]) == (request, len(erased))
    # What the old backup had uploaded and not committed is taken on as it is: a segment more, in either partition.
    [table] = receipt["tables"]
    assert 0 <= table["segmentsRewritten"] - to_rewrite <= (2 if step == "commit" or purge_adopts else 0)
    assert uploaded_parts(bucket, topic) == []
    assert topic.archive.holding(trace(ERASED)) == []
    new.verify(topic.archive.location).ok()
    kept = [record for record in kafka.java.dump(topic.name) if record.payload["userId"] != ERASED]
    assert Counter(record.value for record in kept) == Counter(value for user, value in load.sent if user != ERASED)
    assert topic.records() == kept
    restored, _ = RoundTrip(new, kafka, topic.archive).restore(topic.name)
    assert without_offsets(kafka.java.dump(restored)) == without_offsets(kept)
