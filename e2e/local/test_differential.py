"""A seeded slice of the differential test, and checks that its oracle and its report can fail."""

from dataclasses import replace

import pytest

from differential import runner
from differential.cases import BATCH_SIZE, SETTINGS, Index, Source, Stage, generate
from differential.java_writers import JavaWriters
from differential.oracle import Failed, Outcome, Processed, Remains, Unanswered, Verdict, judge, lacks_only
from differential.people import KINDS
from differential.report import Report
from differential.spellings import LOST_DIGITS, STYLES
from differential.topics import Servers
from harness.registry import Registry

SEED = 1
# A part of each batch: every source at every stage, in a short time.
SLICE = [generate(SEED, number) for number in range(SETTINGS * BATCH_SIZE) if number % BATCH_SIZE < 16]

ORDINARY = next(case for case in SLICE if not case.cell.doubt)
UNANSWERABLE = replace(ORDINARY, cell=replace(ORDINARY.cell, doubt=LOST_DIGITS))
PERSON = {entry.label for entry in ORDINARY.entries if entry.is_person}
OTHERS = {entry.label for entry in ORDINARY.entries if not entry.is_person}
ALL_BUT_ONE = OTHERS - {min(OTHERS)}


@pytest.fixture
def servers(kafka, dead_address, tmp_path_factory):
    with JavaWriters() as java, Registry(tmp_path_factory.mktemp("registry")) as registry:
        yield Servers(kafka, registry, java, f"http://{dead_address}")


def test_the_person_goes_and_nobody_else_or_the_file_fails(servers, tmp_path):
    report = Report(list(runner.run(servers, SLICE, tmp_path, keep=True)))

    assert len(report.outcomes) == len(SLICE)
    if not report.passed:
        pytest.fail(report.text(), pytrace=False)


def test_the_slice_has_every_format_stage_type_style_and_index():
    assert len({(case.setting.source, case.setting.stage) for case in SLICE}) == len(Source) * len(Stage)
    assert len({(case.setting.source, case.setting.redacts) for case in SLICE}) == len(Source) * 2
    assert {case.kind.name for case in SLICE} == {kind.name for kind in KINDS}
    assert {case.style for case in SLICE} == set(STYLES)
    assert {case.index for case in SLICE} == set(Index)


def test_a_seed_and_a_number_rebuild_a_case():
    assert [generate(SEED, case.number) for case in reversed(SLICE)] == SLICE[::-1]
    assert generate(SEED + 1, ORDINARY.number).entries != ORDINARY.entries


@pytest.mark.parametrize(
    ("answer", "intact", "stored", "verdict"),
    [
        pytest.param(Processed(2), OTHERS, OTHERS, Verdict.EXACT, id="exact"),
        pytest.param(Failed("no"), OTHERS | PERSON, OTHERS | PERSON, Verdict.REFUSED, id="refused"),
        pytest.param(Failed("no"), OTHERS, OTHERS, Verdict.REFUSED, id="refused-after-erasing"),
        pytest.param(Processed(0), OTHERS | PERSON, OTHERS | PERSON, Verdict.WRONG, id="missed"),
        pytest.param(Processed(2), OTHERS, OTHERS | {min(PERSON)}, Verdict.WRONG, id="left-in-an-orphan"),
        pytest.param(Processed(2), ALL_BUT_ONE, OTHERS, Verdict.WRONG, id="neighbour-erased"),
        pytest.param(Failed("no"), ALL_BUT_ONE, ALL_BUT_ONE, Verdict.WRONG, id="refused-and-neighbour-erased"),
        pytest.param(Processed(0), OTHERS, OTHERS, Verdict.WRONG, id="erased-by-another-file"),
        pytest.param(Processed(None), OTHERS, OTHERS, Verdict.WRONG, id="no-receipt"),
        pytest.param(Unanswered("waiting"), OTHERS, OTHERS, Verdict.WRONG, id="unanswered"),
    ],
)
def test_the_oracle(answer, intact, stored, verdict):
    assert judge(ORDINARY, answer, Remains(intact, stored)).verdict is verdict


@pytest.mark.parametrize(
    ("exact", "other", "passed"),
    [
        pytest.param(100, Outcome(ORDINARY, Verdict.REFUSED), True, id="refusals-under-1%"),
        pytest.param(99, Outcome(ORDINARY, Verdict.REFUSED), False, id="refusals-at-1%"),
        pytest.param(1, Outcome(UNANSWERABLE, Verdict.REFUSED), True, id="a-right-refusal"),
        pytest.param(1000, Outcome(ORDINARY, Verdict.WRONG), False, id="one-wrong"),
        pytest.param(1000, Outcome(UNANSWERABLE, Verdict.WRONG), False, id="one-wrong-guess"),
    ],
)
def test_what_passes(exact, other, passed):
    assert Report([other, *[Outcome(ORDINARY, Verdict.EXACT)] * exact]).passed is passed


def test_the_oracle_wants_a_redaction_to_take_the_secret_and_no_more():
    case = replace(ORDINARY, setting=replace(ORDINARY.setting, redacts=True))

    assert judge(case, Processed(2), Remains(OTHERS, OTHERS, PERSON)).verdict is Verdict.EXACT
    assert judge(case, Processed(2), Remains(OTHERS, OTHERS)).verdict is Verdict.WRONG
    assert lacks_only("s", b'{"a":"s","b":1}', b'{"a":null,"b":1}')
    assert not lacks_only("s", b'{"a":"s","b":1}', b'{"a":null,"b":2}')
