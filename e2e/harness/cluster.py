"""Drives the cluster in KUBECONFIG with helm and kubectl alone."""

import hashlib
import io
import json
import os
import shlex
import subprocess
import tarfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from harness.cli import Json, Result
from harness.manifests import Manifests, flatten
from harness.server import unique
from harness.settings import BINARY, REPO
from harness.waiting import eventually

CHART = REPO / "charts/segmentry"
RELEASE = "segmentry"
OPERATOR_NAMESPACE = "segmentry-e2e"
KINDS = (
    "EventHub",
    "Storage",
    "Backup",
    "Table",
    "RefreshSegmentTask",
    "SegmentPurgeTask",
    "MergeRollupTask",
    "Restore",
    "RestoreDrill",
)
NEXT = "-next"
"""The image is also there with this after its tag, for an upgrade to change to."""


def command(*args: str | Path, stdin: str = "", timeout: float = 400) -> Result:
    done = subprocess.run(args, input=stdin, capture_output=True, text=True, timeout=timeout)
    return Result(done.returncode, done.stdout, done.stderr)


def add_tag(archive: Path, name: str) -> None:
    """Of two entries with one name the later counts, so the layers need not be copied."""
    with tarfile.open(archive) as tar:
        [manifest] = json.load(tar.extractfile("manifest.json") or io.BytesIO())
    data = json.dumps([{**manifest, "RepoTags": [*manifest["RepoTags"], name]}]).encode()
    entry = tarfile.TarInfo("manifest.json")
    entry.size = len(data)
    with tarfile.open(archive, "a") as tar:
        tar.addfile(entry, io.BytesIO(data))


def provide_image(directory: Path) -> str:
    """The image in SEGMENTRY_E2E_IMAGE, or else one built from the local binary and loaded into the cluster."""
    return os.environ.get("SEGMENTRY_E2E_IMAGE") or load_image(directory, BINARY)


def load_image(directory: Path, binary: Path) -> str:
    # The tag follows the binary, so a cluster that outlives a build never runs a stale one.
    with binary.open("rb") as file:
        image = f"localhost/segmentry:e2e-{hashlib.file_digest(file, 'sha256').hexdigest()[:12]}"
    archive = directory / "image.tar"
    command("env", f"SEGMENTRY_BIN={binary}", REPO / "e2e/testbed/image", image, archive).ok()
    add_tag(archive, image + NEXT)
    command(*shlex.split(os.environ.get("SEGMENTRY_E2E_LOAD", "kind load image-archive")), archive).ok()
    archive.unlink()
    return image


def send_signal(pod: Json, signal: str) -> None:
    """Signals a pod's process from the node. kubectl cannot: even a forced deletion sends SIGTERM first."""
    ctr = shlex.split(os.environ.get("SEGMENTRY_E2E_CTR", "docker exec kind-control-plane ctr"))
    [container] = pod["status"]["containerStatuses"]
    task = container["containerID"].removeprefix("containerd://")
    command(*ctr, "--namespace=k8s.io", "tasks", "kill", f"--signal={signal}", task).ok()


def is_ready(pod: Json) -> bool:
    conditions = {item["type"]: item["status"] for item in pod["status"].get("conditions", [])}
    return conditions.get("Ready") == "True" and "deletionTimestamp" not in pod["metadata"]


@dataclass(frozen=True)
class Namespace:
    """Resources are named as kubectl names them: `backup/nightly`."""

    name: str

    def kubectl(self, *args: str | Path, stdin: str = "") -> Result:
        return command("kubectl", "--namespace", self.name, *args, stdin=stdin)

    def create(self) -> None:
        """Every pod in it must pass the restricted Pod Security level."""
        labels = {"pod-security.kubernetes.io/enforce": "restricted"}
        self.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": self.name, "labels": labels}})

    def delete(self) -> None:
        self.kubectl("delete", "namespace", self.name, "--wait=false").ok()

    def try_apply(self, manifests: Manifests, *args: str) -> Result:
        return self.kubectl("apply", "-f", "-", *args, stdin="\n".join(map(json.dumps, flatten(manifests))))

    def apply(self, manifests: Manifests) -> None:
        self.try_apply(manifests).ok()

    def patch(self, resource: str, **spec: object) -> None:
        self.kubectl("patch", resource, "--type=merge", "--patch", json.dumps({"spec": spec})).ok()

    def trigger(self, resource: str, value: str) -> None:
        self.kubectl("annotate", "--overwrite", resource, f"segmentry.io/trigger={value}").ok()

    def get(self, resource: str) -> Json:
        return dict(self.kubectl("get", resource, "-o", "json").ok().json())

    def items(self, kind: str, selector: str = "") -> list[Json]:
        return list(self.kubectl("get", kind, "--selector", selector, "-o", "json").ok().json()["items"])

    def status(self, resource: str) -> Json:
        return dict(self.get(resource).get("status", {}))

    def pods(self, kind: str, name: str) -> list[Json]:
        """The worker pods of one resource, such as ("Backup", "nightly")."""
        return self.items("pods", f"segmentry.io/kind={kind},segmentry.io/name={name}")

    def running(self, kind: str, name: str) -> list[Json]:
        return [pod for pod in self.pods(kind, name) if pod["status"]["phase"] == "Running"]

    def events(self, kind: str, name: str) -> list[tuple[str, str, str]]:
        """The type, reason and note of one resource's Events, oldest first. A repeat is listed each time."""
        found = [event for event in self.items("events.events.k8s.io") if event["regarding"]["kind"] == kind]
        return [
            (event["type"], event["reason"], event.get("note", ""))
            for event in sorted(found, key=lambda event: event["eventTime"] or "")
            if event["regarding"]["name"] == name
            for _ in range((event.get("series") or {}).get("count", 1))
        ]

    def await_runs(self, resource: str, *, succeeded: int = 0, failed: int = 0) -> Json:
        """Waits until exactly these runs have ended and no other is going. Returns the status."""

        def reached() -> Json:
            status = self.status(resource)
            totals = status.get("runTotals", {})
            assert (totals.get("succeeded"), totals.get("failed")) == (succeeded, failed), status
            assert "completionTime" in status["run"], status
            return status

        return eventually(reached, f"the runs of {resource}", timeout=180, interval=0.5)

    def wait(self, resource: str, condition: str, *, timeout: int = 180) -> Json:
        """`kubectl wait` for a condition. Returns the status."""
        self.kubectl("wait", resource, f"--for=condition={condition}", f"--timeout={timeout}s").ok()
        return self.status(resource)

    def await_status(self, resource: str, *, timeout: float = 180, **expected: object) -> Json:
        """Waits until status describes the current spec and has the `expected` values, and returns it."""

        def reached() -> Json:
            found = self.get(resource)
            status: Json = found.get("status", {})
            assert status.get("observedGeneration") == found["metadata"]["generation"], status
            assert {field: status.get(field) for field in expected} == expected, status
            return status

        return eventually(reached, f"{resource} to show {expected}", timeout=timeout, interval=0.5)

    def logs(self, tail: int = -1) -> str:
        pods = self.kubectl("get", "pods", "-o", "name").stdout.split()
        return "\n".join(f"--- {pod}\n{self.kubectl('logs', pod, f'--tail={tail}').output}" for pod in pods)

    def dump(self) -> str:
        """What someone needs to see to understand a failure."""
        kinds = ",".join(f"{kind.lower()}s.segmentry.io" for kind in KINDS)
        sections = [
            self.kubectl("get", kinds, "-o", "yaml").output,
            self.kubectl("get", "jobs,pods", "-o", "wide").output,
            self.kubectl("events").output,
            self.logs(tail=100),
        ]
        return "\n".join(sections)


@contextmanager
def new_namespace() -> Iterator[Namespace]:
    namespace = Namespace(unique("e2e"))
    namespace.create()
    try:
        yield namespace
    finally:
        namespace.delete()


@dataclass(frozen=True)
class Cluster:
    image: str
    operator: Namespace = Namespace(OPERATOR_NAMESPACE)

    def helm(self, *args: str | Path) -> Result:
        return command("helm", "--namespace", self.operator.name, *args)

    def install(self, *args: str, chart: Path = CHART) -> None:
        """Installs the chart, or upgrades it to the default values plus `args`."""
        self.operator.create()
        repository, tag = self.image.rsplit(":", 1)
        image = f"--set-string=image.repository={repository},image.tag={tag}"
        values = [image, "--set=disableInstanceMetadata=true"]
        self.helm("upgrade", "--install", RELEASE, chart, *values, "--reset-values", "--wait", *args).ok()
        self.replicas()

    def uninstall(self) -> None:
        self.helm("uninstall", RELEASE, "--ignore-not-found").ok()

    def replicas(self) -> list[Json]:
        """The operator's pods, once all are ready and no old one is left."""

        def settled() -> list[Json]:
            wanted = self.operator.get(f"deployment/{RELEASE}")["spec"]["replicas"]
            pods = self.operator.items("pods", "app.kubernetes.io/component=operator")
            assert [is_ready(pod) for pod in pods] == [True] * wanted, [pod["status"] for pod in pods]
            return pods

        return eventually(settled, "the operator's pods", timeout=180, interval=0.5)

    def leader(self) -> str:
        """The name of the pod that holds the Lease, or "" if none does."""
        return "".join(lease["spec"].get("holderIdentity", "") for lease in self.operator.items("leases"))

    def crash_leader(self) -> list[Json]:
        """Ends the leader with no chance to hand over its Lease. Returns the other replicas."""
        pods = {pod["metadata"]["name"]: pod for pod in self.replicas()}
        [leader] = eventually(lambda: pods.keys() & {self.leader()}, "a leader")
        send_signal(pods.pop(leader), "SIGSTOP")
        self.operator.kubectl("delete", "pod", leader, "--grace-period=0", "--force").ok()
        assert self.leader() == leader, "the Lease was handed over, so this was no crash"
        return list(pods.values())
