"""The tasks that `taskTypeConfigsMap` gives a Table, under `run`."""

import pytest

from harness.archive import Archive
from harness.cli import condition
from harness.minio import ACCESS_KEY, SECRET_KEY
from harness.tables import Offline, columns, counts

FIELDS = columns(id="INT", name="STRING")
NO_KEYS = {"AWS_ACCESS_KEY_ID": None, "AWS_SECRET_ACCESS_KEY": None}


@pytest.fixture
def table(segmentry, tmp_path):
    table = Offline(segmentry, Archive(segmentry, tmp_path))
    table.put([{"id": n, "name": f"n{n}"} for n in range(4)])
    table.apply(columns(id="INT"))
    return table


def run(table, tasks, *args, env=None):
    return table.segmentry.run(table.manifests(FIELDS, {"task": {"taskTypeConfigsMap": tasks}}), *args, env=env)


def test_owned_tasks_run_only_when_named(table):
    table.archive.put("requests/a.csv", "id\n1\n")
    tasks = {"RefreshSegmentTask": {}, "SegmentPurgeTask": {"inputDirURI": table.archive.uri("requests/")}}

    status = run(table, tasks).ok()["users"]
    assert (status["rows"], status["staleSegments"]) == (4, 1)

    assert counts(run(table, tasks, "--task", "users-refresh").ok()["users-refresh"]) == (1, 0, 0)
    assert table.stored("name") == ["n0", "n1", "n2", "n3"]

    assert run(table, tasks, "--task", "users-purge").ok()["users-purge"]["recordsPurged"] == 1
    assert table.stored("id") == [0, 2, 3]


def test_a_task_that_the_table_does_not_own_is_an_error(table):
    result = run(table, {"RefreshSegmentTask": {}}, "--task", "users-purge")

    assert result.code != 0
    assert "users-purge" in result.stderr


def test_editing_a_task_makes_no_segment_stale(table):
    table.refresh(FIELDS)

    assert run(table, {"RefreshSegmentTask": {"schedule": "0 0 3 * * ?"}}).ok()["users"]["staleSegments"] == 0


@pytest.mark.parametrize("spell", [str, int])
def test_pinot_spellings_as_strings_and_numbers(table, spell):
    files = [table.archive.put(f"requests/{n}.csv", f"id;name\n{n};n{n}\n") for n in (1, 2)]
    tasks = {
        "RefreshSegmentTask": {"tableMaxNumTasks": spell(3), "schedule": "0 0 3 * * ?"},
        "SegmentPurgeTask": {
            "table.max.num.tasks": spell(2),
            "schedule": "0 */5 * * * ?",
            "inputDirURI": table.archive.uri("requests/"),
            "inputFormat": "CSV",
            "input.fs.className": "org.apache.pinot.spi.filesystem.LocalPinotFS",
            "recordReader.prop.delimiter": ";",
            "max.num.purge.input.files": spell(1),
            "max.total.purge.input.file.size": spell(1000),
        },
    }

    result = run(table, tasks, "--task", "users-purge").ok()

    assert condition(result["users"], "FullySupported")["status"] == "True"
    assert (result["users-purge"]["processedInputFiles"], table.stored("id")) == (files[:1], [0, 2, 3])
    assert run(table, tasks, "--task", "users-purge").ok()["users-purge"]["processedInputFiles"] == files


def test_a_file_over_the_size_limit_fails(table):
    uri = table.archive.put("requests/a.csv", "id\n1\n2\n3\n")
    purge = {"inputDirURI": table.archive.uri("requests/"), "max.total.purge.input.file.size": "5"}

    result = run(table, {"SegmentPurgeTask": purge}, "--task", "users-purge")

    assert (result.code, [file["uri"] for file in result["users-purge"]["failedInputFiles"]]) == (1, [uri])
    assert table.stored("id") == [0, 1, 2, 3]


def test_inline_keys_work_raise_a_warning_and_are_copied_nowhere(table, bucket, proxy):
    bucket.put("requests/a.csv", "id\n1\n")
    purge = {
        "inputDirURI": bucket.uri("requests/"),
        "input.fs.className": "org.apache.pinot.plugin.filesystem.S3PinotFS",
        "input.fs.prop.accessKey": ACCESS_KEY,
        "input.fs.prop.secretKey": SECRET_KEY,
        "input.fs.prop.region": "us-east-1",
        "input.fs.prop.endpoint": proxy.endpoint,
    }
    wrong = {**purge, "input.fs.prop.secretKey": "wrong-secret"}
    env = {**NO_KEYS, "SEGMENTRY_LOG": "debug"}

    refused = run(table, {"SegmentPurgeTask": wrong}, "--task", "users-purge", env=env)
    result = run(table, {"SegmentPurgeTask": purge}, "--task", "users-purge", env=env).ok()

    assert (refused.code, refused["users-purge"]["phase"]) == (1, "Failed")
    assert (table.stored("id"), bool(proxy.requests())) == ([0, 2, 3], True)
    assert condition(result["users"], "InlineCredentials")["status"] == "True"
    keys = ACCESS_KEY, SECRET_KEY, "wrong-secret"
    assert [key for key in keys if key in refused.output + result.output] == []
    assert table.archive.holding(*(key.encode() for key in keys)) == []
