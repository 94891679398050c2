"""Counts the outcomes, and says whether they pass."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from differential.cases import Case, Stage
from differential.oracle import Outcome, Verdict
from differential.values import plain

REFUSAL_LIMIT = 0.01

_GROUPINGS: dict[str, Callable[[Case], str]] = {
    "Format": lambda case: case.setting.source.value,
    "Type": lambda case: case.kind.name,
    "Request style": lambda case: case.style.name,
    "Request file": lambda case: case.style.format.value,
    "Table": lambda case: case.setting.stage.value,
    "Remedy": lambda case: "redact" if case.setting.redacts else "erase",
    "Index": lambda case: case.index.name.lower(),
    "Input": lambda case: case.cell.doubt or "ordinary",
    "Total": lambda _: "all",
}


@dataclass(frozen=True)
class Report:
    outcomes: Sequence[Outcome]

    @property
    def wrong(self) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if outcome.verdict is Verdict.WRONG]

    @property
    def ordinary(self) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if not outcome.case.cell.doubt]

    @property
    def refused(self) -> list[Outcome]:
        """Of the ordinary inputs."""
        return [outcome for outcome in self.ordinary if outcome.verdict is Verdict.REFUSED]

    @property
    def refusal_rate(self) -> float:
        return len(self.refused) / max(len(self.ordinary), 1)

    @property
    def passed(self) -> bool:
        return bool(self.outcomes) and not self.wrong and self.refusal_rate < REFUSAL_LIMIT

    def text(self) -> str:
        faults = [_describe(outcome) for outcome in (*self.refused, *self.wrong)]
        tables = [self._table(title, group) for title, group in _GROUPINGS.items()]
        summary = (
            f"{'Passed' if self.passed else 'FAILED'}: {len(self.wrong)} of {len(self.outcomes)} cases wrong;"
            f" {len(self.refused)} of {len(self.ordinary)} ordinary inputs refused ({self.refusal_rate:.2%})"
        )
        return "\n\n".join([*faults, *tables, summary])

    def _table(self, title: str, group: Callable[[Case], str]) -> str:
        ordinary: dict[str, Counter[Verdict]] = defaultdict(Counter)
        unanswerable: dict[str, Counter[Verdict]] = defaultdict(Counter)
        for outcome in self.outcomes:
            (unanswerable if outcome.case.cell.doubt else ordinary)[group(outcome.case)][outcome.verdict] += 1
        headings = "".join(f"{verdict.value:>9}" for verdict in Verdict)
        lines = [f"{'':28}{'ordinary':>27}  |{'cannot be answered':>27}", f"{title:28}{headings}  |{headings}"]
        for name in sorted(ordinary.keys() | unanswerable.keys()):
            halves = (
                "".join(f"{counts[name][verdict]:9}" for verdict in Verdict) for counts in (ordinary, unanswerable)
            )
            lines.append(f"{name:28}{'  |'.join(halves)}")
        return "\n".join(lines)


def _describe(outcome: Outcome) -> str:
    case = outcome.case
    table = case.setting.stage.value
    if case.setting.stage is not Stage.NO_COLUMN:
        table += f", {case.column}, index {case.index.name.lower()}"
    notes = [case.cell.type.name, *(["with a second field"] if case.tenant else []), *filter(None, [case.cell.doubt])]
    return (
        f"{outcome.verdict.value} (--seed {case.seed} --only {case.number}): {outcome.reason}\n"
        f"  records: {case.setting.source.value}; {case.kind.name} {plain(case.people.person)}; {table}\n"
        f"  request: {case.style.name}; {case.style.format.value}; {plain(case.cell.value)} ({', '.join(notes)})"
    )
