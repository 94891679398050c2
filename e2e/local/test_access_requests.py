"""`find` and `export`: what a purge would erase, from the archive alone."""

import json
import os
import pty
import subprocess

import pytest

from harness.purging import Offline, email, json_lines, people
from harness.records import Record
from harness.settings import BINARY


@pytest.fixture
def ask(tmp_path):
    def ask(scene, command, data, *args, task=None, name="request.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(data)
        more = ["--task", scene.segmentry.write(task)] if task else []
        return scene.segmentry(command, scene.archive.location, "--request", path, *more, *args)

    return ask


def lines(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_what_is_exported_is_what_a_purge_erases(estate, ask):
    estate.run().ok()
    before, data = estate.contents(), f"userId,email\n1002,{email(1002)}\n"

    found = ask(estate, "find", data, "-o", "json", task=estate.task()).ok().json()
    exported = lines(ask(estate, "export", data, task=estate.task()).ok())

    assert estate.contents() == before
    assert estate.by_label(found, "records") == dict.fromkeys(estate.tables, 1)
    assert {"table": estate.topics["logs"], "records": 1, "undecodableRecords": 0, "missingFields": ["userId"]} in found
    assert estate.by_label(exported, "value") == {
        "clicks": {"userId": 1002},
        "orders": {"customer": {"mail": email(1002).upper()}},
        "payments": {"userId": 1002, "total": 5},
        "logs": f"[INFO] mail to <{email(1002)}>, cc ann.{email(1002)}",
        "users": {"userId": 1002, "email": email(1002)},
    }
    click = estate.archive.records(estate.topics["clicks"])[1]
    envelope = {"generation": 1, "partition": 0, "offset": 1, "timestamp": click.timestamp, "key": "k"}
    headers = [{"key": "via", "value": "web"}]
    assert {"table": estate.topics["clicks"], **envelope, "value": {"userId": 1002}, "headers": headers} in exported

    estate.request(data)
    estate.purge().ok()
    assert estate.offsets() == {label: [0, 2] for label in estate.tables}
    assert ask(estate, "export", data, task=estate.task()).ok().stdout == ""


def test_with_no_task_it_says_where_else_the_person_is(estate, ask):
    estate.run().ok()

    result = ask(estate, "find", f"email\n{email(1002)}\n").ok()

    assert ["users", "1", "0"] in [line.split() for line in result.stdout.splitlines()]
    assert f"`{estate.topics['logs']}` has traces of the person at `_value` (1)" in result.stderr


def test_the_target_of_the_task_holds(estate, ask):
    estate.run().ok()
    task = estate.task(storage=None, table="users", fieldMappings=None)

    assert [line["table"] for line in lines(ask(estate, "export", "userId\n1002\n", task=task).ok())] == ["users"]


def test_records_come_in_order_and_the_name_gives_the_format(segmentry, tmp_path, ask):
    users = Offline(segmentry, tmp_path, people(1, 2, 1), people(3), people(2, 1))
    users.run().ok()

    result = ask(users, "export", json_lines([{"userId": 1}, {"userId": 3}]), name="a.JSONL").ok()

    assert ([line["offset"] for line in lines(result)], result.stderr) == ([0, 2, 3, 5], "")


def test_a_folder_narrows_an_export_as_it_does_a_purge(segmentry, tmp_path, ask):
    users = Offline(segmentry, tmp_path, [{"userId": 1, "tenant": tenant} for tenant in "ab"])
    users.run().ok()

    [line] = lines(ask(users, "export", "userId\n1\n", name="tenant=b/a.csv").ok())

    assert line["value"]["tenant"] == "b"


@pytest.mark.parametrize(("data", "warns"), [("p.id\n7\n", True), ("to\nb\n", True), ("owner\n7\n", False)])
def test_a_match_in_a_list_warns_of_other_people(stream, ask, data, warns):
    stream.values({"owner": 7, "p": [{"id": 6}, {"id": 7}], "to": ["a", "b"]})
    stream.run().ok()

    result = ask(stream, "export", data).ok()

    assert (len(lines(result)), "other people" in result.stderr) == (1, warns)


def test_undecodable_records_are_counted_and_fail_an_export(stream, ask):
    stream.produce(7, Record(b'{"userId": 7'))
    stream.run().ok()

    [found] = ask(stream, "find", "userId\n7\n", "-o", "json").ok().json()
    exported = ask(stream, "export", "userId\n7\n")

    assert (found["records"], found["undecodableRecords"]) == (1, 1)
    assert (exported.code, len(lines(exported)), "incomplete" in exported.stderr) == (1, 1, True)
    ask(stream, "export", "userId\n7\n", task=stream.task(onUndecodable="Report")).ok()


@pytest.mark.parametrize("command", ["find", "export"])
@pytest.mark.parametrize(
    ("data", "named"), [("userIdd\n1\n", "is it `userId`?"), ("", "it is empty"), ("1\n2\n", "header")]
)
def test_a_bad_request_is_no_empty_answer(segmentry, tmp_path, ask, command, data, named):
    users = Offline(segmentry, tmp_path, people(1))
    users.run().ok()

    result = ask(users, command, data)

    assert (result.code, result.stdout) == (1, "")
    assert named in result.stderr


def test_a_terminal_shows_progress_while_the_records_go_to_a_pipe(segmentry, tmp_path):
    users = Offline(segmentry, tmp_path, people(1, 2))
    users.run().ok()
    screen, terminal = pty.openpty()

    done = subprocess.run(
        [BINARY, "export", users.archive.location, "--request", "-"],
        input=b"userId\n1\n",
        stdout=subprocess.PIPE,
        stderr=terminal,
        env=segmentry.environment | {"TERM": "xterm"},
        check=True,
    )

    assert json.loads(done.stdout)["value"]["userId"] == 1
    os.close(terminal)
    assert b"/1 records" in os.read(screen, 1 << 16)
    os.close(screen)


@pytest.mark.parametrize("command", ["find", "export"])
def test_a_skipped_row_is_said(segmentry, tmp_path, ask, command):
    table = Offline(segmentry, tmp_path, people(1, 2))
    table.run().ok()

    result = ask(table, command, f"userId,email\n1,\n2,{email(2)}\n").ok()

    assert "1 rows of" in result.stderr
    assert "were skipped" in result.stderr
