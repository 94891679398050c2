"""The last release is upgraded under load. Then every kind works through rounds of faults, and all is read back.

Every fault strikes once, and then more do until SEGMENTRY_CHAOS_SECONDS have passed. SEGMENTRY_CHAOS_SEED picks which
strike together, their delays and the users to erase. How the pods interleave is up to the machine.
"""

import os
import time
from random import Random

import pytest

from chaos.audit import Audit
from chaos.faults import FAULTS, deal, mend
from chaos.holds import Holds
from chaos.rounds import KINDS
from chaos.scene import PARTITIONS, Scene
from harness.archive import Archive
from harness.load import Load

SECONDS = int(os.environ.get("SEGMENTRY_CHAOS_SECONDS", "0"))
SEED = int(os.environ.get("SEGMENTRY_CHAOS_SEED", "1"))
RELEASED_WORKERS = ["backup", "purge", "refresh"]


def draw_rounds(random):
    deadline = time.monotonic() + SECONDS
    yield from deal(random)
    while time.monotonic() < deadline:
        yield random.choice(deal(random))


def upgrade(scene, audit, image):
    """By CHANGELOG.md: the processed request stays in place and is checked again, and the Table gets a refresh."""
    scene.start_backup()
    scene.start_held_round(RELEASED_WORKERS)
    scene.finish_round()
    audit.last_round()
    audit.matchers(1)

    scene.start_held_round(RELEASED_WORKERS)
    began = time.monotonic()
    scene.upgrade(image)
    scene.finish_round()
    print(f"{time.monotonic() - began:3.0f} s  helm upgrade")
    audit.last_round()
    audit.matchers(2)
    scene.publish()


def suffer(scene, audit, faults):
    scene.start_held_round(list(KINDS))
    began = time.monotonic()
    try:
        for fault in faults:
            FAULTS[fault](scene)
        scene.finish_round()
    finally:
        print(f"{time.monotonic() - began:3.0f} s  {', '.join(faults)}")
    mend(scene)
    audit.last_round()


@pytest.mark.timeout(SECONDS + 1500)
def test_no_record_is_lost_duplicated_or_resurrected(
    cluster, new_image, namespace, segmentry, brokers, minio, proxy, reader_proxy
):
    bucket, topic = minio.create_bucket(versioned=True), brokers.create_topic(partitions=PARTITIONS)
    holds, archive = Holds(proxy, reader_proxy), Archive(segmentry, bucket)
    print(f"\nseed {SEED}; the time from each round's faults to the end of its work:")
    with Load(brokers, topic, users=6) as load:
        scene = Scene(cluster, namespace, brokers, minio, holds, bucket, archive, topic, load, Random(SEED))
        audit = Audit(scene, segmentry)
        upgrade(scene, audit, new_image)
        for faults in draw_rounds(Random(SEED)):
            suffer(scene, audit, faults)

    scene.await_backup()
    for workers in (["refresh"], ["drill", "restore"]):
        scene.start_round(workers)
        scene.finish_round()
        audit.last_round()
    print(f"records: {audit.everything()}")
    assert audit.findings == []
