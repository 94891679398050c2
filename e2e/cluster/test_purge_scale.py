"""A million keys and 50,000 files, in a pod with 512 MiB of memory."""

import io
import json
import tarfile

import pytest

from harness.purging import Offline, email, ids, people

TASK = "segmentpurgetask/purge"
KEYS = 1_000_000
FILES = 50_000


def put_all(bucket, files):
    """MinIO unpacks a tar file that is marked so, which saves a request for each object."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as tar:
        for key, text in files:
            entry = tarfile.TarInfo(key)
            entry.size, entry.mtime = len(text), 1_700_000_000
            tar.addfile(entry, io.BytesIO(text.encode()))
    bucket.client.put_object(
        Bucket=bucket.name, Key="all.tar", Body=packed.getvalue(), Metadata={"snowball-auto-extract": "true"}
    )


@pytest.mark.timeout(1200)
def test_a_million_keys_and_fifty_thousand_files(namespace, segmentry, bucket):
    kept = [FILES + KEYS, -1]
    users = Offline(segmentry, bucket, people(0, FILES - 2, FILES, FILES + KEYS - 1, *kept))
    put_all(bucket, ((f"requests/{n // 1000}/{n}.csv", ids(n)) for n in range(FILES - 1)))
    users.request("email\n" + "".join(f"{email(FILES + n)}\n" for n in range(KEYS)), "million.csv")
    namespace.apply(users.manifests())
    namespace.await_status("table/users", phase="Ready", rows=6)

    namespace.apply(users.task(resources={"limits": {"memory": "512Mi"}}))
    status = namespace.await_status(TASK, timeout=1000, phase="Succeeded", totalProcessedInputFiles=FILES)

    assert (users.left(), status["recordsPurged"]) == (kept, 4)
    assert len(status["processedInputFiles"]) == 200
    assert len(json.dumps(status)) < 64 * 1024
    # A pod that ran out of memory would be replaced, and its successor might finish the job.
    jobs = namespace.items("jobs", "segmentry.io/kind=SegmentPurgeTask")
    assert jobs
    for job in jobs:
        assert job["spec"]["template"]["spec"]["containers"][0]["resources"]["limits"]["memory"] == "512Mi"
        assert not job["status"].get("failed")
    pods = namespace.pods("SegmentPurgeTask", "purge")
    assert {container["restartCount"] for pod in pods for container in pod["status"]["containerStatuses"]} == {0}
