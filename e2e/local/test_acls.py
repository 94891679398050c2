"""The ACLs that docs/backup.md and docs/restore.md list are enough, and status names one that is missing."""

import re

import pytest

from harness import manifests as m
from harness.acls import Acl, AuthorizingKafka
from harness.archive import Archive
from harness.round_trip import RoundTrip, failure, holds
from harness.server import unique
from harness.topics import commit_group, filled_topic, ids, read, topic_config

OWN = "segmentry-restore-*"

# Kafka grants Describe with Read or Write, and DescribeConfigs with AlterConfigs. So each case names what to take away.
BACKUP = {
    "Describe on the topic": ["Describe", "Read"],
    "Read on the topic": ["Read"],
    "DescribeConfigs on the topic": ["DescribeConfigs"],
}
RESTORE = {
    "Describe on the topic": ("target", ["Describe", "Read", "Write"]),
    "Write on the topic": ("target", ["Write"]),
    "Read on the topic": ("target", ["Read"]),
    "DescribeConfigs on the topic": ("existing target", ["DescribeConfigs"]),
    "Create on the topic": ("target", ["Create"]),
    "AlterConfigs on the topic": ("target", ["AlterConfigs"]),
    "Write on the transactional id": ("own", ["Write"]),
    "Read on the group": ("own", ["Read"]),
    "Describe on the group": ("own", ["Describe", "Read"]),
}


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    with AuthorizingKafka(tmp_path_factory.mktemp("guarded")) as server:
        yield server


@pytest.fixture
def archive(segmentry, tmp_path):
    return Archive(segmentry, tmp_path)


@pytest.fixture
def run_with(segmentry, guarded, archive):
    return lambda acls, resource: segmentry.run([guarded.hub(acls), archive.storage, resource], timeout=90)


@pytest.fixture
def source(guarded):
    """A topic of four records, and a group that has read two."""
    topic = filled_topic(guarded, 4, config={"retention.bytes": "123456789"})
    return topic, commit_group(guarded, topic, 2)


@pytest.fixture
def archived(segmentry, guarded, archive, source):
    RoundTrip(segmentry, guarded, archive).backup(source[0])
    return source


def allow(resource, name, *operations):
    return [Acl(operation, resource, name) for operation in operations]


def backup_acls(topic, group):
    return allow("topic", topic, "Describe", "Read", "DescribeConfigs") + allow("group", group, "Describe")


def restore_acls(target, group, *, creates=True):
    return [
        *allow("topic", target, "Write", "Read", "Describe", "DescribeConfigs"),
        *(allow("topic", target, "Create", "AlterConfigs") if creates else []),
        *allow("transactional id", OWN, "Write", "Describe"),
        *allow("group", OWN, "Read", "Describe"),
        *allow("group", group, "Read"),
    ]


def without(acls, need, name, operations):
    resource = need.split(" on the ")[1]
    left = [acl for acl in acls if (acl.resource, acl.name) != (resource, name) or acl.operation not in operations]
    assert len(left) == len(acls) - len(operations)
    return left


def assert_names(status, need):
    """Where Describe is missing, so is an operation that implies it, and naming that one is as good."""
    said = "\n".join(item.get("message") or "" for item in (status, *status["conditions"]))
    assert re.search("needs " + need.replace("Describe on", "(Describe|Read|Write) on"), said), said


def test_the_documented_acls_are_enough(run_with, guarded, source):
    topic, group = source
    created, existing = unique("restored"), guarded.create_topic()

    status = run_with(backup_acls(topic, group), m.backup(topic)).ok()["backup"]
    assert (status["records"], holds(status, "MetadataNotSaved")) == (4, False)

    for target in (created, existing):
        restore = m.restore({topic: target}, name=target, consumerGroups=[group])
        run_with(restore_acls(target, group, creates=target == created), restore).ok()
        assert ids(read(guarded, target)) == [0, 1, 2, 3]
        assert ids(read(guarded, target, group=group)) == [2, 3]
    assert topic_config(guarded, created)["retention.bytes"] == "123456789"


@pytest.mark.parametrize("need", BACKUP)
def test_a_backup_names_the_missing_acl(run_with, source, need):
    topic, group = source

    result = run_with(without(backup_acls(topic, group), need, topic, BACKUP[need]), m.backup(topic))

    if need.startswith("DescribeConfigs"):
        assert (result["backup"]["records"], holds(result["backup"], "MetadataNotSaved")) == (4, True)
    else:
        failure(result, "backup")
    assert_names(result["backup"], need)


def test_a_group_that_a_backup_may_not_describe_fails_the_restore_that_asks_for_it(run_with, source):
    """Kafka leaves such a group out of its listing, so the Backup cannot know of it."""
    topic, group = source
    target = unique("restored")
    run_with(without(backup_acls(topic, group), "Describe on the group", group, ["Describe"]), m.backup(topic)).ok()

    result = run_with(restore_acls(target, group), m.restore({topic: target}, consumerGroups=[group]))

    assert group in failure(result, "restore")["message"]


@pytest.mark.parametrize("need", RESTORE)
def test_a_restore_names_the_missing_acl(run_with, guarded, archived, need):
    topic, group = archived
    subject, operations = RESTORE[need]
    creates = subject != "existing target"
    target = unique("restored") if creates else guarded.create_topic()
    acls = without(restore_acls(target, group, creates=creates), need, OWN if subject == "own" else target, operations)

    result = run_with(acls, m.restore({topic: target}, consumerGroups=[group]))

    assert_names(failure(result, "restore"), need)


def test_a_restore_names_the_missing_acl_of_a_group_that_it_moves(run_with, archived):
    topic, group = archived
    target, need = unique("restored"), "Read on the group"

    result = run_with(
        without(restore_acls(target, group), need, group, ["Read"]), m.restore({topic: target}, consumerGroups=[group])
    )

    assert_names(failure(result, "restore"), f"{need} `{group}`")
