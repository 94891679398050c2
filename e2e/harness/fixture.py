"""The committed archives of each format version, and the Tables that they were written under."""

import json
from collections.abc import Iterable
from pathlib import Path

from harness import manifests as m
from harness.cli import Json
from harness.records import Record
from harness.tables import field, ingestion, schema

FIXTURES = Path(__file__).parent.parent / "fixtures"
TOPIC, GROUP, OFFLINE = "fixture-people", "fixture-readers", "fixture-accounts"

_TYPES = ["INT", "LONG", "FLOAT", "DOUBLE", "BIG_DECIMAL", "BOOLEAN", "TIMESTAMP", "STRING", "JSON", "BYTES"]
EVERY_TYPE = dict(
    zip(_TYPES, [1, 2**53 + 1, 0.5, -1e300, "1.10", True, 1_700_000_000_000, "é", {"a": [1]}, "00ff"], strict=True)
)


def topic_table(*more: Json) -> m.Manifest:
    columns = [field("userId", "LONG"), field("email", "STRING"), field("tags", "STRING[]"), *more]
    columns += [field(f"a{kind}", kind) for kind in _TYPES]
    codecs = {"email": "SNAPPY", "aLONG": "LZ4", "aSTRING": "GZIP", "aINT": "PASS_THROUGH"}
    config = {
        **ingestion({"email": "jsonPathString(customer, '$.email', '')"}, drop="userId = 3"),
        "fieldConfigList": [{"name": c, "encodingType": "RAW", "compressionCodec": k} for c, k in codecs.items()],
    }
    indexes = {"rangeIndexColumns": ["userId"], "bloomFilterColumns": ["email"]}
    return m.table(
        TOPIC, name="people", schema=schema(*columns), inverted=["tags"], index_config=indexes, config=config
    )


def offline_table(uri: str, **more: str) -> m.Manifest:
    return m.offline_table(uri, "CSV", {"userId": "LONG", **more}, name=OFFLINE)


def as_text(records: Iterable[Record]) -> list[str]:
    """All that a Restore keeps of each record."""
    return [json.dumps([r.partition, r.timestamp, r.key, r.value, r.headers], default=bytes.hex) for r in records]
