"""The stored copy of what the last release offers to programs, and the check that none of it has gone.

A file is a list of facts, one a line. A `[heading]` names the subjects, such as kinds or commands, of which the lines
below it are true. What several subjects share is thus stored once.
"""

import os
from collections import defaultdict
from collections.abc import Iterable

from harness.fixture import FIXTURES

RELEASED = FIXTURES / "released"
RULE = (
    "Programs that follow the released docs must keep working. "
    "A deliberate break edits the stored copy in e2e/fixtures/released/, and adds its upgrade step to CHANGELOG.md."
)

Fact = tuple[str, str]
"""A subject, and a line about it."""


def about(subject: str, lines: Iterable[str]) -> set[Fact]:
    return {(subject, line) for line in lines}


def stored(name: str) -> set[Fact]:
    facts: set[Fact] = set()
    for section in filter(None, (RELEASED / name).read_text().split("\n\n")):
        heading, *lines = section.strip().splitlines()
        assert heading[0] + heading[-1] == "[]", f"{name}: `{heading}` follows an empty line, and is no [heading]"
        facts.update((subject, line) for subject in heading[1:-1].split(", ") for line in lines)
    return facts


def record(name: str, today: set[Fact]) -> None:
    """With SEGMENTRY_RECORD_RELEASE=1, adds today's facts to the stored ones. It never removes one."""
    if os.environ.get("SEGMENTRY_RECORD_RELEASE") != "1":
        return
    subjects, sections = defaultdict(list), defaultdict(list)
    for subject, line in sorted(stored(name) | today):
        subjects[line].append(subject)
    for line in sorted(subjects):
        sections[", ".join(subjects[line])].append(line)
    texts = ("\n".join([f"[{heading}]", *lines, ""]) for heading, lines in sorted(sections.items()))
    (RELEASED / name).write_text("\n".join(texts))


def listed(facts: Iterable[Fact]) -> str:
    return "".join(f"  [{subject}] {line}\n" for subject, line in sorted(facts))


def assert_kept(name: str, today: set[Fact]) -> None:
    """Additions pass. A removal, a rename or a change of type does not."""
    record(name, today)
    released = stored(name)
    assert released, f"{name} is empty"
    assert released <= today, f"These lines of {name} are no longer true:\n{listed(released - today)}{RULE}"
