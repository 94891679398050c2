"""`segmentry status` and `trigger`, alone and as a kubectl plugin, and the Events and Jobs that runs leave."""

import os

import pytest

from harness import manifests as m
from harness.cli import Segmentry
from harness.cluster import command, new_namespace
from harness.purging import Offline, ids, people
from harness.settings import BINARY
from harness.waiting import eventually


@pytest.fixture(scope="module")
def namespace(cluster):
    with new_namespace() as namespace:
        yield namespace


@pytest.fixture(scope="module")
def users(namespace, shared_minio, tmp_path_factory):
    """A loaded Table, and tasks that run only when asked. `broken` finds a file that it cannot read."""
    bucket = shared_minio.create_bucket()
    users = Offline(Segmentry(tmp_path_factory.mktemp("segmentry"), shared_minio.endpoint), bucket, people(1, 2, 3))
    bucket.put("broken/a.csv", b"\xff\x00\xfe")
    tasks = [users.task(suspend=True), m.purge(bucket.uri("broken/"), name="broken", suspend=True)]
    namespace.apply(users.manifests(tasks, m.refresh(suspend=True)))
    namespace.await_status("table/users", phase="Ready", rows=3)
    return users


@pytest.fixture
def plugin(tmp_path, monkeypatch):
    for name in ("segmentry", "kubectl-segmentry", "kubectl_complete-segmentry"):
        (tmp_path / name).symlink_to(BINARY)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)


@pytest.fixture
def cli(namespace, users):
    return lambda *args: command(BINARY, *args, "-n", namespace.name)


def await_events(namespace, kind, name, reasons):
    def recorded():
        events = namespace.events(kind, name)
        assert sorted(event[:2] for event in events) == sorted(reasons)
        return {reason: note for _, reason, note in events}

    return eventually(recorded, f"the Events of {name}", timeout=20)


def test_status_lists_every_resource(cli, namespace):
    table = cli("status").ok().stdout.splitlines()
    rows = {cells[0].lower(): cells[1] for cells in map(str.split, table[1:]) if cells and "/" in cells[0]}
    listed = cli("status", "-o", "json").ok().json()
    everywhere = command(BINARY, "status", "-A").ok().stdout.splitlines()

    phases = {
        f"{item['kind'].lower()}/{item['metadata']['name']}": item["status"]["phase"]
        for item in namespace.items("segmentry")
    }
    assert len(phases) == 5
    assert (table[0].split(), table[-1]) == (["RESOURCE", "PHASE", "MESSAGE"], "No problems.")
    assert rows == phases
    assert {f"{item['kind'].lower()}/{item['metadata']['name']}": item["status"]["phase"] for item in listed} == phases
    assert everywhere[0].split()[0] == "NAMESPACE"
    assert [namespace.name, "table/users", "ready"] in [line.lower().split()[:3] for line in everywhere]


def test_trigger_waits_for_its_own_run_which_replaces_the_last_job(cli, namespace, users, plugin):
    jobs = []
    for user, run in [
        (1, lambda: cli("trigger", "SegmentPurgeTask/purge", "--wait")),
        (2, lambda: command("kubectl", "segmentry", "trigger", "purge/purge", "--wait", "-n", namespace.name)),
    ]:
        request = users.request(ids(user), f"{user}.csv")
        run().ok()
        status = namespace.status("purge/purge")
        assert (status["phase"], status["recordsPurged"], len(status["recentRuns"])) == ("Succeeded", user, user)
        jobs += namespace.items("jobs", "segmentry.io/name=purge")

    assert users.left() == [3]
    assert len({job["metadata"]["name"] for job in jobs}) == len(jobs) == 2
    assert [job["spec"]["ttlSecondsAfterFinished"] for job in jobs] == [3600] * 2
    eventually(lambda: len(namespace.pods("SegmentPurgeTask", "purge")) == 1, "the first run's pod to go")
    await_events(namespace, "SegmentPurgeTask", "purge", [("Normal", "RunStarted"), ("Normal", "RunSucceeded")] * 2)
    details = command("kubectl", "segmentry", "status", "purge/purge", "-n", namespace.name).ok().stdout
    assert [text for text in (request, "Complete") if text not in details] == []


def test_a_failed_run_shows_in_the_exit_code_the_events_and_status(cli, namespace):
    waited = cli("trigger", "purge/broken", "--wait")

    message = namespace.status("purge/broken")["run"]["failure"]["message"]
    assert (waited.code, message in waited.output) == (1, True), waited
    notes = await_events(namespace, "SegmentPurgeTask", "broken", [("Normal", "RunStarted"), ("Warning", "RunFailed")])
    assert message in notes["RunFailed"]
    assert "RunFailed" in namespace.kubectl("describe", "purge/broken").ok().stdout
    summary = cli("status").ok().stdout
    assert (message in summary, "No problems." in summary) == (True, False), summary
    assert "broken/a.csv" in cli("status", "purge/broken").ok().stdout
    namespace.kubectl("delete", "purge/broken").ok()


def test_trigger_takes_a_table_and_plural_kinds(cli, namespace):
    cli("trigger", "refreshsegmenttasks/refresh").ok()
    cli("trigger", "TABLE/users").ok()

    assert namespace.await_runs("refresh/refresh", succeeded=1)["run"]["trigger"] == "trigger"
    assert namespace.await_runs("table/users", succeeded=2)["run"]["trigger"] == "trigger"


@pytest.mark.parametrize(
    ("args", "named"),
    [
        (("trigger", "purge/absent"), "absent"),
        (("trigger", "storage/sink"), "Storage"),
        (("trigger", "purge"), "KIND/NAME"),
        (("status", "widget/a"), "widget"),
        (("status", "table/absent"), "absent"),
        (("status", "--context", "absent"), "absent"),
        (("status", "--kubeconfig", "absent.yaml"), "absent.yaml"),
    ],
    ids=str,
)
def test_a_mistake_is_named(cli, args, named):
    result = cli(*args)

    assert result.code in (1, 2)
    assert named in result.stderr


@pytest.mark.usefixtures("plugin")
def test_bash_and_kubectl_complete_a_command():
    press_tab = """
        source <(segmentry completions bash)
        COMP_WORDS=(segmentry tri) COMP_CWORD=1
        "$(complete -p segmentry | sed 's/.*-F \\([^ ]*\\).*/\\1/')" segmentry tri segmentry
        echo "${COMPREPLY[@]}"
    """

    assert command("bash", "-c", press_tab).ok().stdout.split() == ["trigger"]
    offered = command("kubectl", "__complete", "segmentry", "tri").ok().stdout.splitlines()
    assert [line.split("\t")[0] for line in offered if not line.startswith(":")] == ["trigger"]
