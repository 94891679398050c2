"""Refresh of a topic's table, beside its Backup and before a Restore."""

from harness import manifests as m
from harness.archive import Archive
from harness.records import Record
from harness.tables import INT_MIN, counts
from harness.waiting import eventually

OLD = {"id": "INT"}
NEW = {"id": "INT", "city": "STRING"}


def people(numbers):
    return [Record.of({"id": n, "city": f"c{n}"}) for n in numbers]


def test_a_refresh_does_not_change_what_a_restore_produces(segmentry, kafka, tmp_path):
    archive, topic = Archive(segmentry, tmp_path), kafka.create_topic()
    odd = [Record(None, b"gone"), Record(b"\xff not JSON", b"", [("a", b"1"), ("a", None)]), Record(b"")]
    kafka.produce(topic, [*people([1, 2]), *odd])
    base = [m.event_hub(kafka.bootstrap), archive.storage]
    segmentry.run([base, m.backup(topic)]).ok()
    table = m.table(topic, NEW, config={"ingestionConfig": {"filterConfig": {"filterFunction": "id = 2"}}})

    result = segmentry.run([base, table, m.refresh(), m.restore({topic: f"{topic}-restored"})]).ok()

    assert (counts(result["refresh"]), result["refresh"]["lastRun"]["droppedRows"]) == ((1, 0, 0), 1)
    # An empty value is no tombstone: it lacks the fields, and takes their defaults.
    assert [row["city"] for row in archive.rows(topic)] == ["c1", "c2", None, None, "null"]
    assert [row["id"] for row in segmentry.query(archive.location, topic)] == [1, None, None, INT_MIN]
    assert kafka.java.dump(f"{topic}-restored") == kafka.java.dump(topic)


def test_a_running_backup_takes_the_edit_for_its_next_segments(segmentry, kafka, tmp_path):
    archive, topic = Archive(segmentry, tmp_path), kafka.create_topic()
    base = [m.event_hub(kafka.bootstrap), archive.storage]
    kafka.produce(topic, people([0]))

    def commit(number):
        kafka.produce(topic, people([number]))
        return eventually(lambda: archive.rows(topic)[number:], f"record {number}")[0]

    with segmentry.follow([base, m.backup(topic, timeout=1), m.table(topic, OLD)]) as backup:
        eventually(lambda: archive.rows(topic), "the first segment")
        status = segmentry.run([archive.storage, m.table(topic, NEW), m.refresh()]).ok()["refresh"]
        assert counts(status) == (1, 0, 0)
        # The backup learns of the edit a moment later, so a segment or two may still be built the old way.
        late = next(number for number in range(1, 20) if "city" in commit(number))
        backup.terminate().ok()

    assert archive.rows(topic)[late]["city"] == f"c{late}"
    status = segmentry.run([archive.storage, m.table(topic, NEW), m.refresh()]).ok()["refresh"]
    assert counts(status) == (late - 1, 0, 0)
    assert [row["city"] for row in archive.rows(topic)] == [f"c{n}" for n in range(late + 1)]


def test_an_open_segment_is_left_alone(segmentry, kafka, tmp_path):
    archive, topic = Archive(segmentry, tmp_path), kafka.create_topic()
    base = [m.event_hub(kafka.bootstrap), archive.storage, m.backup(topic), m.table(topic, OLD)]
    edit = [archive.storage, m.table(topic, NEW), m.refresh()]
    kafka.produce(topic, people([0]))
    segmentry.run(base).ok()
    kafka.produce(topic, people([1]))
    # Nothing shows an open segment, so a topic that rolls over at once tells when the backup is reading.
    clock = kafka.create_topic()
    kafka.produce(clock, people([0]))

    with segmentry.follow([base, m.backup(clock, name="clock", timeout=1)]) as backup:
        eventually(lambda: archive.rows(clock), "the backups to start")
        assert counts(segmentry.run(edit).ok()["refresh"]) == (1, 0, 0)
        assert len(archive.rows(topic)) == 1
        backup.terminate().ok()

    assert segmentry.run(edit).ok()["refresh"]["staleSegments"] == 0
    assert [row["city"] for row in archive.rows(topic)] == ["c0", "c1"]
