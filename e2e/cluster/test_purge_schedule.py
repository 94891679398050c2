"""When the operator runs a purge: on its schedule, on a trigger, and never twice at once."""

import calendar
import time
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from harness.cli import condition
from harness.purging import PART, Offline, ids, people
from harness.waiting import eventually

TASK = "segmentpurgetask/purge"


@pytest.fixture
def users(namespace, segmentry, bucket, proxy):
    users = Offline(segmentry, bucket, people(1, 2, 3, 4))
    namespace.apply(users.manifests(via=proxy))
    namespace.await_status("table/users", phase="Ready", rows=4)
    return users


def last_run(namespace):
    return namespace.status(TASK).get("lastRun", {})


def assert_no_new_run(namespace, seconds):
    before = last_run(namespace).get("id")
    time.sleep(seconds)
    assert last_run(namespace).get("id") == before


def test_a_schedule_runs_until_suspended_and_a_trigger_runs_regardless(namespace, users):
    first = users.request(ids(1), "a.csv")
    namespace.apply(users.task(schedule="*/2 * * * * ?"))
    status = namespace.await_status(TASK, processedInputFiles=[first])
    assert status["lastRun"]["trigger"] == "schedule"

    namespace.patch(TASK, suspend=True)
    assert "nextRunTime" not in namespace.await_status(TASK, phase="Succeeded")
    users.request(ids(2), "b.csv")
    assert_no_new_run(namespace, 5)
    assert users.left() == [2, 3, 4]

    namespace.trigger(TASK, "now")
    assert namespace.await_status(TASK, phase="Succeeded", recordsPurged=2)["lastRun"]["trigger"] == "trigger"
    users.request(ids(3), "c.csv")
    namespace.trigger(TASK, "now")
    assert_no_new_run(namespace, 2)

    namespace.patch(TASK, suspend=False)
    namespace.await_status(TASK, recordsPurged=3, totalProcessedInputFiles=3)
    assert users.left() == [4]


def test_runs_never_overlap_and_the_missed_ones_run_once(namespace, users, proxy):
    users.request(ids(1))
    upload = proxy.hold(PART)
    namespace.apply(users.task())
    upload.wait(180)
    held = last_run(namespace)["id"]

    # Three times a second apart, and then none until tomorrow.
    start = datetime.now(UTC).replace(microsecond=0) + timedelta(seconds=4)
    start += timedelta(seconds=3 if start.second > 57 else 0)
    namespace.patch(TASK, schedule=f"{start.second}-{start.second + 2} {start.minute} {start.hour} * * ?")
    while datetime.now(UTC) < start + timedelta(seconds=4):
        assert (last_run(namespace)["id"], len(namespace.pods("SegmentPurgeTask", "purge"))) == (held, 1)
        time.sleep(0.5)
    upload.release()

    runs = {held}

    def caught_up():
        status = namespace.status(TASK)
        runs.add(status["lastRun"]["id"])
        return status["lastRun"]["trigger"] == "schedule" and status["phase"] == "Succeeded" and status

    status = eventually(caught_up, "the missed run", timeout=180)
    assert_no_new_run(namespace, 3)
    assert len(runs) == 2
    assert datetime.fromisoformat(status["nextRunTime"]) == start + timedelta(days=1)
    assert users.left() == [2, 3, 4]


def nearest_weekday(day):
    """To the 15th."""
    return day.day == {5: 14, 6: 16}.get(day.replace(day=15).weekday(), 15)


SCHEDULES = {
    "quartz-sunday": ("0 30 3 ? * 1", "UTC", lambda day: day.weekday() == 6),
    "five-field-monday": ("30 3 * * 1", "UTC", lambda day: day.weekday() == 0),
    "last-day": ("0 30 3 L * ?", "UTC", lambda day: day.day == calendar.monthrange(day.year, day.month)[1]),
    "weekday": ("0 30 3 15W * ?", "UTC", nearest_weekday),
    "third-friday": ("0 30 3 ? * 6#3", "UTC", lambda day: day.weekday() == 4 and 15 <= day.day <= 21),
    "zone": ("0 30 3 * * ?", "Asia/Kathmandu", lambda _: True),
}


def test_the_next_run_follows_the_cron_dialect_and_the_time_zone(namespace, users):
    namespace.apply(users.task(name=name, schedule=cron, timeZone=zone) for name, (cron, zone, _) in SCHEDULES.items())

    def announced(name):
        _, zone, is_due = SCHEDULES[name]
        now = datetime.now(ZoneInfo(zone))
        days = (now.replace(hour=3, minute=30, second=0, microsecond=0) + timedelta(days=n) for n in range(70))
        expected = next(day for day in days if day > now and is_due(day)).astimezone(UTC)
        assert namespace.status(f"segmentpurgetask/{name}").get("nextRunTime") == f"{expected:%FT%TZ}"
        return True

    for name in SCHEDULES:
        eventually(lambda name=name: announced(name), f"the next run of {name}")


def test_faulty_settings_are_explained_and_start_no_pod(namespace, users):
    uri = users.request(ids(1))
    faults = {
        "hour": ({"schedule": "0 0 25 * * ?"}, "schedule"),
        "zone": ({"schedule": "0 0 3 * * ?", "timeZone": "Europe/Atlantis"}, "Europe/Atlantis"),
        "deleter": ({"deleteProcessedFiles": True}, "deleteProcessedFiles"),
    }
    namespace.apply(users.task(name="reader", suspend=True))
    namespace.apply(users.task(name=name, **spec) for name, (spec, _) in faults.items())

    for name, (_, named) in faults.items():
        status = namespace.await_status(f"segmentpurgetask/{name}", phase="Failed")
        assert (named in status["message"], condition(status, "Failed")["status"]) == (True, "True"), status
    assert namespace.items("jobs", "segmentry.io/kind=SegmentPurgeTask") == []
    assert users.archive.get(uri)
