"""Conversions, defaults, length limits and functions, against the values that Apache Pinot stores."""

from pathlib import Path

import pytest
import yaml

from harness.archive import Archive
from harness.tables import Offline, field, ingestion, schema

SAMPLE = yaml.safe_load(Path(__file__).with_name("pinot_values.yaml").read_text())


@pytest.fixture
def table(segmentry, tmp_path):
    return Offline(segmentry, Archive(segmentry, tmp_path))


def expected(pinot, *difference):
    return difference[0] if difference else pinot


def test_conversions(table):
    specs = [{"name": name, **column["field"]} for name, column in SAMPLE["conversions"].items()]
    metrics = [spec for spec in specs if spec.get("fieldType") == "METRIC"]
    cases = [(name, *case) for name, column in SAMPLE["conversions"].items() for case in column["cases"]]
    # The inputs are pasted in as text, since Python would respell their numbers.
    table.archive.put("input/a.json", "".join(f'{{"{name}": {text}}}\n' for name, text, *_ in cases))

    table.apply(schema(*(spec for spec in specs if spec not in metrics), metrics=metrics))

    actual = {(name, text): row[name] for (name, text, *_), row in zip(cases, table.query(), strict=True)}
    assert actual == {(name, text): expected(*values) for name, text, *values in cases}


@pytest.mark.parametrize("filled_by", ["load", "refresh"])
def test_transforms(table, filled_by):
    cases = {f"column{n}": case for n, case in enumerate(SAMPLE["transforms"])}
    table.put(SAMPLE["rows"])
    if filled_by == "refresh":
        table.apply(schema(field("a", "INT")))

    status = table.refresh(
        schema(field("a", "INT"), *(field(name, case[0]) for name, case in cases.items())),
        ingestion({name: case[1] for name, case in cases.items()}),
    )

    rows = table.query()
    assert status["staleSegments"] == 0
    actual = {(kind, text): [row[name] for row in rows] for name, (kind, text, *_) in cases.items()}
    assert actual == {(kind, text): expected(*values) for kind, text, *values in cases.values()}
