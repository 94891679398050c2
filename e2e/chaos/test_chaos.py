"""One fault after another under load; then a Restore must give back what Kafka has, less what was erased.

Every fault strikes once, and then more do until SEGMENTRY_CHAOS_SECONDS have passed. SEGMENTRY_CHAOS_SEED picks their
order, their delays and the users to erase. How the pods interleave is up to the machine.
"""

import os
import time
from collections import Counter
from random import Random

import pytest

from chaos.faults import FAULTS
from chaos.scene import Scene
from harness.load import Load
from harness.topics import without_offsets

SECONDS = int(os.environ.get("SEGMENTRY_CHAOS_SECONDS", "180"))
SEED = int(os.environ.get("SEGMENTRY_CHAOS_SEED", "1"))


def draw_faults(random):
    deadline = time.monotonic() + SECONDS
    yield from random.sample(list(FAULTS), len(FAULTS))
    while time.monotonic() < deadline:
        yield random.choice(list(FAULTS))


@pytest.mark.timeout(SECONDS + 1500)
def test_no_record_is_lost_duplicated_or_resurrected(cluster, namespace, segmentry, kafka, minio, proxy):
    bucket, topic = minio.create_bucket(versioned=True), kafka.create_topic(partitions=3)
    survived = 0
    print(f"\nseed {SEED}")
    with Load(kafka, topic, users=20) as load:
        scene = Scene(cluster, namespace, kafka, minio, proxy, bucket, topic, load, Random(SEED))
        scene.apply()
        for name in draw_faults(Random(SEED)):
            request = scene.begin_work()
            print(f"{name:<45}", end="", flush=True)
            struck = time.monotonic()
            with FAULTS[name](scene):
                scene.await_recovery(request)
                print(f"recovered in {time.monotonic() - struck:.0f} s")
            scene.look_for_remains()
            survived += 1

    # The last request makes the backup commit the rest of the topic.
    scene.await_recovery(scene.request_erasure())
    scene.look_for_remains()
    produced, restored = kafka.java.dump(topic), scene.restore()

    kept = [record for record in produced if record.payload["userId"] not in scene.erased]
    wanted, found, known = (Counter(without_offsets(records)) for records in (kept, restored, produced))
    harm = {
        "lost": (wanted - found).total(),
        "duplicated": (found - known).total(),
        "resurrected": sum(record.payload["userId"] in scene.erased for record in restored) + len(scene.remains),
    }
    print(f"faults survived: {survived}")
    print(f"records: {len(produced)} produced, {len(produced) - len(kept)} erased, {len(restored)} restored")
    print(", ".join(f"{kind}: {count}" for kind, count in harm.items()))
    assert harm == dict.fromkeys(harm, 0), scene.remains
    assert without_offsets(restored) == without_offsets(kept)
    assert namespace.status("purge/purge")["recordsPurged"] == len(produced) - len(kept)
    segmentry.verify(bucket.uri("archive")).ok()
