"""One topic under load, archived in a versioned bucket, and the rounds of work that the faults are aimed at."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from random import Random

from chaos.holds import Holds
from chaos.release import helm_upgrade
from chaos.rounds import KINDS, Round, ends_of, users_table
from harness import manifests as m
from harness.archive import Archive
from harness.bucket import Bucket
from harness.cli import Json
from harness.cluster import Cluster, Namespace
from harness.iceberg import published
from harness.kafka_cluster import KafkaCluster
from harness.load import Load
from harness.minio import Minio
from harness.purging import COMPLETION, PART, email, json_lines, people
from harness.waiting import eventually

PARTITIONS = 2
ROLLOVER_SECONDS = 20
"""Four workers contend for every segment, so their number decides how long a round takes."""
SPOOL = "/dev/shm"
"""Each pod has its own, of 64 MiB, so filling it leaves the node's disk alone."""
PATIENCE = 240
FIRST_LOADED = 1_000_000


@dataclass
class Scene:
    cluster: Cluster
    namespace: Namespace
    brokers: KafkaCluster
    minio: Minio
    holds: Holds
    bucket: Bucket
    archive: Archive
    topic: str
    load: Load
    random: Random
    rounds: list[Round] = field(default_factory=list)
    loaded: list[int] = field(default_factory=list)
    """The users in the OFFLINE Table's files."""
    frozen: list[Json] = field(default_factory=list)
    _merged_below: dict[int, int] = field(default_factory=dict)
    """By partition, an offset that no merge has gone past."""

    def _storage(self) -> m.Manifests:
        return m.s3_storage(self.bucket, endpoint=self.holds.writers.endpoint)

    def start_backup(self) -> None:
        backup = m.backup(self.topic, timeout=ROLLOVER_SECONDS, extraEnvVars=[{"name": "TMPDIR", "value": SPOOL}])
        reader = m.s3_storage(self.bucket, name="reader", endpoint=self.holds.readers.endpoint)
        hub = m.event_hub(self.brokers.bootstrap)
        self.namespace.apply([hub, self._storage(), reader, users_table(self.topic), backup])
        eventually(
            lambda: self.namespace.status("backup/backup").get("records"), "a commit", timeout=PATIENCE, interval=1
        )
        eventually(lambda: len(ends_of(self.archive.segments(self.topic))) == PARTITIONS, "a segment of each partition")

    def upgrade(self, image: str) -> None:
        """Returns once every old pod has been told to stop."""
        helm_upgrade(self.cluster, image)

        def old_pods() -> list[str]:
            pods = (pod for pod in self._running() if pod["spec"]["containers"][0]["image"] != image)
            return [pod["metadata"]["name"] for pod in pods if "deletionTimestamp" not in pod["metadata"]]

        eventually(lambda: not old_pods(), "the old pods to be stopped", timeout=PATIENCE, interval=1)

    def publish(self) -> None:
        """Turns Iceberg on. That replaces the Backup's pod, which cannot end while its uploads are held."""

        def pods() -> set[str]:
            running = self.namespace.running("Backup", "backup")
            return {pod["metadata"]["name"] for pod in running if "deletionTimestamp" not in pod["metadata"]}

        old = eventually(pods, "the Backup's pod", timeout=PATIENCE, interval=1)
        self.namespace.apply(published(self._storage(), interval="5s"))
        eventually(lambda: pods() - old, "the Backup's next pod", timeout=PATIENCE, interval=1)

    def start_round(self, workers: Sequence[str]) -> None:
        tasks = [task for task in ("purge", "redaction") if task in workers]
        users = dict(zip(tasks, self.random.sample(self.load.users, len(tasks)), strict=True))
        round_ = Round(f"round{len(self.rounds) + 1}", self.topic, workers, self.archive.segments(self.topic), users)
        self.rounds.append(round_)
        for task, user in users.items():
            self.load.replace(user)
            self.bucket.put(f"{task}/{user}.csv", f"email\n{email(user)}\n")
        if "load" in workers:
            more = [FIRST_LOADED + len(self.loaded) + n for n in range(100)]
            self.bucket.put(f"load/{more[0]}.json", json_lines(people(*more)))
            self.loaded += more
        if "restore" in workers:
            self.namespace.kubectl("delete", "restore/restore", "--ignore-not-found").ok()
        self.namespace.apply(round_.manifests(self.bucket))

    def start_held_round(self, workers: Sequence[str]) -> None:
        """Returns once each worker is in the middle of its work, where it stays until `holds.release`."""

        def has_two_to_merge() -> bool:
            segments = self.archive.segments(self.topic)
            return (
                sum(one["firstOffset"] >= self._merged_below.get(one["partition"], 0) for one in segments) > PARTITIONS
            )

        if "merge" in workers:
            eventually(has_two_to_merge, "new segments", timeout=PATIENCE, interval=1)
        self.holds.begin(self.random.choice([PART, COMPLETION]))
        self.start_round(workers)
        self.held_pods(*workers)

    def _running(self) -> list[Json]:
        return [pod for pod in self.namespace.items("pods", "segmentry.io/name") if pod["status"]["phase"] == "Running"]

    def held_pods(self, *workers: str) -> list[Json]:
        def found() -> list[Json]:
            clients = self.holds.clients()
            pods = (pod for pod in self._running() if pod["status"].get("podIP") in clients)
            held = {pod["metadata"]["labels"]["segmentry.io/name"]: pod for pod in pods}
            assert held.keys() >= set(workers), f"only {sorted(held)}"
            return [held[worker] for worker in workers]

        return eventually(found, f"{workers} to be held", timeout=PATIENCE, interval=1)

    def finish_round(self) -> None:
        """A purge ends only once the backup has committed all that came before its request."""
        round_ = self.rounds[-1]
        self.holds.release()
        if "merge" in round_.workers:
            self._await_runs(["merge"])
            self._merged_below = ends_of(self.archive.segments(self.topic))
        round_.statuses = self._await_runs(round_.tasks)

    def _await_runs(self, tasks: Sequence[str]) -> dict[str, Json]:
        trigger = self.rounds[-1].name
        resources = ["backup/backup", *(f"{KINDS[task].lower()}/{task}" for task in tasks)]

        def has_ended(status: Json) -> bool:
            return status.get("handled", {}).get("trigger") == trigger and "completionTime" in status["run"]

        def ended() -> dict[str, Json]:
            items = self.namespace.kubectl("get", *resources, "-o", "json").ok().json()["items"]
            statuses = {item["metadata"]["name"]: item.get("status", {}) for item in items}
            going = {task: statuses[task].get("message") for task in tasks if not has_ended(statuses[task])}
            assert not going, f"{going}; the backup says: {statuses['backup'].get('message')}"
            return {task: statuses[task] for task in tasks}

        return eventually(ended, f"the runs of {trigger}", timeout=PATIENCE, interval=2)

    def await_backup(self) -> None:
        ends = dict(enumerate(self.brokers.end_offsets(self.topic)))
        eventually(
            lambda: ends_of(self.archive.segments(self.topic)) == ends, f"the backup to reach {ends}", interval=1
        )
