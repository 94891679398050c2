"""What goes wrong in a round, and how it is mended once the work is done."""

import json
import time
from collections.abc import Callable, Iterable
from functools import partial
from random import Random

from chaos.rounds import KINDS
from chaos.scene import PATIENCE, SPOOL, Scene
from harness.cluster import send_signal
from harness.kafka_cluster import OFFSETS_TOPIC
from harness.purging import person
from harness.records import Record
from harness.waiting import eventually

ROUNDS = 4
"""In how many every fault strikes once. No fewer than the brokers' faults, of which a round can bear one."""
BUSYBOX = "localhost/pause:1"
"""The one-node cluster's sandbox image."""

Fault = Callable[[Scene], object]


def kill_worker(worker: str, scene: Scene) -> None:
    [pod] = scene.held_pods(worker)
    send_signal(pod, "SIGKILL")


def freeze_worker(worker: str, scene: Scene) -> None:
    """It wakes once its replacement has done the work, still holding the records that were erased meanwhile."""
    [pod] = scene.held_pods(worker)
    send_signal(pod, "SIGSTOP")
    scene.frozen.append(pod)
    # Without these labels its Job starts another pod, and nothing kills this one.
    labels = ("batch.kubernetes.io/controller-uid-", "segmentry.io/name-")
    scene.namespace.kubectl("label", "pod", pod["metadata"]["name"], *labels).ok()


def fill_spool(scene: Scene) -> None:
    [pod] = scene.held_pods("backup")
    namespace, name = scene.namespace, pod["metadata"]["name"]
    script = f"/busybox dd if=/dev/zero of={SPOOL}/ballast bs=1M; /busybox sleep 20; /busybox rm {SPOOL}/ballast"
    user = json.dumps({"securityContext": {"runAsUser": 65532}})
    container = f"--container=ballast-{scene.rounds[-1].name}"
    options = (f"--image={BUSYBOX}", container, "--profile=restricted", "--custom=/dev/stdin")
    namespace.kubectl("debug", name, *options, "--", "/busybox", "sh", "-c", script, stdin=user).ok()

    def is_full() -> bool:
        """The Backup may go on with what it has, or give up, and then its pod is deleted."""
        log = namespace.kubectl("logs", name, container).output
        assert "No space left" in log or "NotFound" in log, log
        return True

    eventually(is_full, "a full disk")
    # The spool reuses the space that it has, so only a burst makes it ask for more.
    burst = (person(-1, n=time.time_ns(), filler=scene.random.randbytes(1000).hex()) for _ in range(200))
    scene.brokers.produce(scene.topic, (Record.of(payload, partition=0) for payload in burst))


def throttle_store(scene: Scene) -> None:
    for proxy in (scene.holds.writers, scene.holds.readers):
        proxy.throttle(0.1)


def kill_store(scene: Scene) -> None:
    scene.holds.release()
    time.sleep(scene.random.uniform(0, 0.3))
    scene.minio.kill()
    time.sleep(scene.random.uniform(2, 8))
    scene.minio.start()


def leader(scene: Scene, topic: str) -> int:
    return eventually(lambda: scene.brokers.leader(topic), f"a leader of {topic}")


def kill_leader(scene: Scene, topic: str) -> None:
    scene.brokers.kill(leader(scene, topic), wait=False)


def kill_every_broker(scene: Scene) -> None:
    for broker in scene.brokers.ids:
        scene.brokers.kill(broker, wait=False)
    scene.holds.release()
    scene.brokers.start(*scene.brokers.ids)


# A single broker stays down until the round's work is done.
BROKER_FAULTS: dict[str, Fault] = {
    "kill a partition's leader": lambda scene: kill_leader(scene, scene.topic),
    "kill the transactions' coordinator": lambda scene: kill_leader(scene, "__transaction_state"),
    "stop the groups' coordinator": lambda scene: scene.brokers.stop(leader(scene, OFFSETS_TOPIC)),
    "kill every broker": kill_every_broker,
}
OTHER_FAULTS: dict[str, Fault] = {
    "fill the spool": fill_spool,
    "kill the leading operator": lambda scene: scene.cluster.crash_leader(),
    "throttle the store": throttle_store,
    "kill the store": kill_store,
}
FAULTS: dict[str, Fault] = {
    **{f"kill the {worker}": partial(kill_worker, worker) for worker in KINDS},
    **{f"freeze the {worker}": partial(freeze_worker, worker) for worker in KINDS},
    **OTHER_FAULTS,
    **BROKER_FAULTS,
}
"""In the order in which those of one round strike: the ones that need held pods come first."""


def deal(random: Random) -> list[list[str]]:
    """Shares all faults out among `ROUNDS` rounds, so that no pod has two at once."""

    def shuffled(names: Iterable[str]) -> list[str]:
        return sorted(names, key=lambda _: random.random())

    while True:
        workers, outages = shuffled(KINDS), shuffled(BROKER_FAULTS) + shuffled(OTHER_FAULTS)
        hands = [
            {
                *(f"kill the {worker}" for worker in workers[n::ROUNDS]),
                *(f"freeze the {worker}" for worker in workers[(n + 1) % ROUNDS :: ROUNDS]),
                *outages[n::ROUNDS],
            }
            for n in range(ROUNDS)
        ]
        if not any("fill the spool" in hand and hand & {"kill the backup", "freeze the backup"} for hand in hands):
            return [[name for name in FAULTS if name in hand] for hand in hands]


def mend(scene: Scene) -> None:
    """Ends any throttling, wakes the frozen pods and lets them end, and brings the brokers back."""
    scene.holds.reset()
    for pod in scene.frozen:
        send_signal(pod, "SIGCONT")
    scene.brokers.heal()
    while scene.frozen:
        await_end(scene, f"pod/{scene.frozen.pop()['metadata']['name']}")


def await_end(scene: Scene, pod: str) -> None:
    eventually(lambda: scene.namespace.status(pod)["phase"] != "Running", f"{pod} to end", timeout=PATIENCE, interval=1)
