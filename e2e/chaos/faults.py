"""Each fault strikes while uploads are held. It yields while the workers recover, and then ends what it began."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial

from chaos.scene import KINDS, PATIENCE, SPOOL, Scene
from harness.cluster import send_signal
from harness.purging import person
from harness.records import Record
from harness.server import Server
from harness.waiting import eventually

BUSYBOX = "localhost/pause:1"
"""The one-node cluster's sandbox image."""


@contextmanager
def kill_worker(worker: str, scene: Scene) -> Iterator[None]:
    send_signal(scene.pod(worker), "SIGKILL")
    scene.release()
    yield


@contextmanager
def pause_worker(worker: str, scene: Scene) -> Iterator[None]:
    """It wakes once its replacement has done the work, still holding the records that were erased meanwhile."""
    pod, namespace = scene.pod(worker), scene.namespace
    name = f"pod/{pod['metadata']['name']}"
    send_signal(pod, "SIGSTOP")
    # Without these labels its Job starts another pod, and nothing kills this one.
    namespace.kubectl("label", name, "batch.kubernetes.io/controller-uid-", "segmentry.io/name-").ok()
    scene.release()
    yield
    send_signal(pod, "SIGCONT")
    eventually(lambda: namespace.status(name)["phase"] != "Running", f"{name} to end", timeout=PATIENCE, interval=1)
    namespace.kubectl("delete", name, "--wait=false").ok()


@contextmanager
def kill_operator(scene: Scene) -> Iterator[None]:
    scene.cluster.crash_leader()
    scene.release()
    yield


@contextmanager
def kill_server(server: Server, scene: Scene) -> Iterator[None]:
    scene.release()
    time.sleep(scene.random.uniform(0, 0.3))
    server.kill()
    time.sleep(scene.random.uniform(2, 8))
    server.start()
    yield


@contextmanager
def fill_spool(scene: Scene) -> Iterator[None]:
    namespace, name = scene.namespace, scene.pod("backup")["metadata"]["name"]

    def refusals() -> int:
        return sum("No space left on device" in note for *_, note in namespace.events("Backup", "backup"))

    earlier = refusals()
    ballast = ["/busybox", "dd", "if=/dev/zero", f"of={SPOOL}/ballast", "bs=1M", "count=64"]
    namespace.kubectl("debug", name, f"--image={BUSYBOX}", "--profile=restricted", "--", *ballast).ok()

    # The spool reuses the space that it has, so only a burst makes it ask for more.
    def overflowed() -> bool:
        burst = (Record.of(person(-1, filler=f"{time.time_ns()}-{n}-" * 100), partition=0) for n in range(500))
        scene.kafka.produce(scene.topic, burst)
        time.sleep(3)
        return refusals() > earlier

    eventually(overflowed, "the Backup to say that its spool is full")
    scene.release()
    yield


FAULTS: dict[str, Callable[[Scene], AbstractContextManager[None]]] = {
    **{f"kill the {worker} pod": partial(kill_worker, worker) for worker in KINDS},
    **{f"pause the {worker} pod past its replacement": partial(pause_worker, worker) for worker in KINDS},
    "kill the leading operator": kill_operator,
    "kill Kafka": lambda scene: kill_server(scene.kafka, scene),
    "kill MinIO": lambda scene: kill_server(scene.minio, scene),
    "fill the spool disk": fill_spool,
}
