"""Judges a case by what is left of its records."""

from collections.abc import Collection
from dataclasses import dataclass
from enum import Enum

from differential.cases import Case
from differential.values import plain


class Verdict(Enum):
    EXACT = "exact"
    REFUSED = "refused"
    WRONG = "WRONG"


@dataclass(frozen=True)
class Outcome:
    case: Case
    verdict: Verdict
    reason: str = ""


@dataclass(frozen=True)
class Remains:
    """Labels of records, after the purge."""

    intact: Collection[str]
    """In a live segment, with the bytes that they had."""
    stored: Collection[str]
    """In any Parquet file of the table, live or not. After a redaction, those whose secret is."""
    redacted: Collection[str] = ()
    """In a live segment, without their secret and with all else."""


@dataclass(frozen=True)
class Processed:
    purged: int | None
    """By the file's receipt, if it has one."""


@dataclass(frozen=True)
class Failed:
    reason: str


@dataclass(frozen=True)
class Unanswered:
    """The file is listed as both processed and failed, or as neither."""

    detail: str


Answer = Processed | Failed | Unanswered


def lacks_only(secret: str, before: bytes, after: bytes) -> bool:
    """In its place there may be JSON's null, Avro's index of one, an empty string, or nothing."""
    head, found, tail = before.partition(secret.encode())
    # By format: how many bytes before and after the text go with it, and what stands there then.
    edits = [(1, 1, b"null"), (1, 1, b'""'), (2, 0, b"\0"), (2, 0, b"")]
    return bool(found) and any(after == head[:-lead] + blank + tail[trail:] for lead, trail, blank in edits)


def judge(case: Case, answer: Answer, remains: Remains) -> Outcome:
    person = [entry for entry in case.entries if entry.is_person]
    harmed = [entry for entry in case.entries if not entry.is_person and entry.label not in remains.intact]
    left = [entry for entry in person if entry.label in remains.stored]
    if harmed:
        rows = "; ".join(", ".join(map(plain, entry.row.values())) for entry in harmed)
        return Outcome(case, Verdict.WRONG, f"erased someone else: {rows}")
    match answer:
        case Failed():
            return Outcome(case, Verdict.REFUSED, answer.reason)
        case Unanswered():
            return Outcome(case, Verdict.WRONG, f"no answer: {answer.detail}")
        case Processed() if left:
            return Outcome(case, Verdict.WRONG, f"left the person: {len(left)} of {len(person)} records")
        case Processed() if case.setting.redacts and any(entry.label not in remains.redacted for entry in person):
            return Outcome(case, Verdict.WRONG, "took more than the secret out of the person's records")
        # This also tells if another file of the batch did this one's work.
        case Processed() if answer.purged != len(person):
            return Outcome(case, Verdict.WRONG, f"false receipt: it counts {answer.purged} of {len(person)} records")
        case Processed():
            return Outcome(case, Verdict.EXACT)
