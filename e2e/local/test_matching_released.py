"""What the first release concluded is not trusted. `fixtures/format-1-matching/write.py` shows what it was given."""

import shutil

import pytest

from harness import manifests as m
from harness.producers import column, offsets
from harness.purging import Scene
from harness.released_archive import ANN, FIXTURE, WINDOW, Inbox, table

BY_DATE, BY_NUMBER = "s3://inbox/dates/a.csv", "s3://inbox/dates/b.csv"


class Released(Scene):
    def __init__(self, segmentry, place, inbox, name):
        super().__init__(segmentry, place)
        self.inbox, self.name = inbox, name

    def run(self, *more, **columns):
        return self.segmentry.run([self.storage(), table(self.name, **columns), more])

    def purge(self, request=None, **spec):
        if request:
            self.inbox.files[f"{self.name}/new.csv"] = request
        return self.run(self.inbox.task(self.name, **spec))

    def status(self, result):
        return result[f"SegmentPurgeTask/{self.name}"]

    def by_file(self, field):
        return {receipt["file"]: receipt.get(field) for receipt in self.receipts(self.name)}

    def ends(self):
        return {
            file: [item["endOffset"] for item in only["offsets"]] for file, [only] in self.by_file("tables").items()
        }


@pytest.fixture
def released(segmentry, tmp_path):
    shutil.copytree(FIXTURE / "archive", tmp_path / "archive")
    with Inbox() as inbox:
        yield lambda name: Released(segmentry, tmp_path, inbox, name)


def test_old_receipts_are_marked_and_reading_them_changes_nothing(released):
    dates = released("dates")
    before = dates.contents()

    assert dates.by_file("recordsPurged") == {BY_DATE: 0, BY_NUMBER: 1}
    assert dates.by_file("matcher") == {BY_DATE: 1, BY_NUMBER: 1}
    assert dates.contents() == before


def test_an_old_receipt_is_checked_again_over_its_own_offsets(released):
    dates = released("dates")
    assert offsets(dates) == [0, 1, 3, 4, 5]
    first_times = dates.by_file("processedAt")

    dates.purge().ok()

    # 3 and 5 match the two requests, but came after their receipts.
    assert offsets(dates) == [1, 3, 4, 5]
    assert dates.by_file("matcher") == {BY_DATE: 2, BY_NUMBER: 2}
    assert dates.by_file("recordsPurged") == {BY_DATE: 1, BY_NUMBER: 1}
    assert (dates.ends(), dates.by_file("processedAt")) == ({BY_DATE: [3], BY_NUMBER: [3]}, first_times)
    receipts = dates.receipts()
    dates.purge().ok()
    assert (offsets(dates), dates.receipts()) == ([1, 3, 4, 5], receipts)
    dates.segmentry.verify(dates.archive.location).ok()


def test_an_old_receipt_whose_request_is_gone_stays_marked(released):
    dates = released("dates")
    del dates.inbox.files["dates/a.csv"]

    dates.purge().ok()

    assert offsets(dates) == [0, 1, 3, 4, 5]
    assert dates.by_file("matcher") == {BY_DATE: 1, BY_NUMBER: 2}


def test_an_old_persistent_request_covers_old_and_new_offsets(released):
    dates = released("dates")

    dates.purge(persistent=True).ok()

    assert (offsets(dates), dates.ends()) == ([1, 4], {BY_DATE: [6], BY_NUMBER: [6]})


def test_a_dry_run_leaves_an_old_receipt_marked(released):
    dates = released("dates")
    dates.run().ok()

    dates.purge(dryRun=True).ok()

    assert (offsets(dates), dates.by_file("matcher")) == ([0, 1, 3, 4, 5], {BY_DATE: 1, BY_NUMBER: 1})


def test_an_old_predicate_is_applied_again_to_segments_that_it_has_seen(released):
    window = released("window")

    window.purge(where=WINDOW).ok()

    assert (offsets(window), window.by_file("matcher")) == ([0, 2], {"where:window": 2})


@pytest.mark.parametrize(
    ("name", "field", "cell", "left"),
    [
        ("typed", "born", "1990-05-17", [1]),
        ("uuids", "id", ANN.upper(), [1]),
        ("uuids", "id", "guest", [0]),
        ("lines", "who", "ann", [1]),
        # What the column holds for the first record, though nobody was born then.
        ("typed", "born", "1970-01-01T00:00:07.441Z", [0, 1]),
    ],
    ids=["date", "uuid", "text-in-a-uuid", "transform-of-text", "no-false-hit"],
)
def test_an_old_typed_column_decides_nothing(released, name, field, cell, left):
    scene = released(name)

    scene.purge(f"{field}\n{cell}\n").ok()

    assert offsets(scene) == left
    assert list(scene.by_file("matcher").values()) == [2]


def test_an_old_typed_column_decides_nothing_for_a_predicate_or_a_query(segmentry, released):
    typed, where = released("typed"), "born = '1990-05-17'"

    rows = segmentry.query(typed.archive.location, "typed", "--columns", "born", "--where", where)
    typed.purge(where=where).ok()

    assert (rows, offsets(typed)) == ([{"born": 642_902_400_000}], [1])


def test_old_typed_columns_are_stale_until_a_refresh(released):
    typed = released("typed")
    assert column(typed, "born")[0] == 7441

    before = typed.run().ok()["typed"]["staleSegments"]
    after = typed.run(m.refresh(table="typed")).ok()["typed"]["staleSegments"]

    assert (before, after) == (1, 0)
    assert column(typed, "born") == [642_902_400_000, 642_988_800_000]


# Each generation below has customer 7's order 8 at offset 0, and customer 8's order 7 at offset 1.


def test_an_id_that_one_generation_uses_belongs_to_it(released):
    orders = released("own-ids")

    orders.purge("customer\n7\n").ok()

    assert offsets(orders) == [1, 1]


def test_an_id_that_two_generations_use_is_not_guessed_at(released):
    orders = released("reused-id")

    result = orders.purge("customer\n7\n")

    assert offsets(orders).count(1) == 2, "customer 8 was erased"
    assert (result.code, orders.receipts("reused-id")) == (1, [])
    [failed] = orders.status(result)["failedInputFiles"]
    assert "generation" in failed["reason"]


def test_a_refresh_does_not_guess_at_an_id_that_two_generations_use(released):
    orders = released("reused-id")

    orders.run(m.refresh(table="reused-id"), customer="LONG")

    rows = orders.archive.rows("reused-id")
    assert len(rows) == 4
    assert [row.get("customer") for row in rows if row.get("customer") not in (None, 7 + row["_offset"])] == []
