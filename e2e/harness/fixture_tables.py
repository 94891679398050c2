"""The names and Tables that `fixtures/format-2` was written under. Its tests apply them again, so they only grow."""

from harness import manifests as m
from harness.cli import Json
from harness.fixture import EVERY_TYPE
from harness.tables import field, ingestion, schema

BUCKET = "segmentry-fixture"
"""Iceberg metadata and the ledger hold absolute URIs, which are true in any store that has a bucket of this name."""

GROUP = "fixture-readers"
ICEBERG = {"keepReplacedFor": "5200w"}
INDEXED = {
    ("userId", "range"): "userId BETWEEN 21 AND 21",
    ("tags", "inverted"): "tags = 'tag-21'",
    ("email", "bloom"): "email = 'user-21@example.com'",
    ("bio", "text"): "TEXT_MATCH(bio, 'word21')",
    ("customer", "json"): """JSON_MATCH(customer, '"$.email" = ''user-21@example.com''')""",
}
"""For each index of `people`, a filter that finds user 21 alone."""


def people(*more: Json) -> m.Manifest:
    columns = [field("userId", "LONG"), field("email", "STRING"), field("tags", "STRING[]"), field("bio", "STRING")]
    columns += [field("customer", "JSON"), field("price", "BIG_DECIMAL", precision=9, scale=2)]
    columns += [field(f"a{kind}", kind) for kind in EVERY_TYPE]
    codecs = {"email": "SNAPPY", "aLONG": "LZ4", "aSTRING": "GZIP", "aINT": "PASS_THROUGH", "aDOUBLE": "ZSTANDARD"}
    raw = [{"name": column, "encodingType": "RAW", "compressionCodec": codec} for column, codec in codecs.items()]
    config = {
        **ingestion({"email": "jsonPathString(customer, '$.email')"}, drop="userId = 3"),
        "fieldConfigList": [*raw, {"name": "bio", "indexTypes": ["TEXT"]}],
        "segmentsConfig": {"timeColumnName": "seenAt"},
    }
    indexes = {
        "rangeIndexColumns": ["userId"],
        "bloomFilterColumns": ["email"],
        "jsonIndexColumns": ["customer"],
        "nullHandlingEnabled": True,
    }
    fields = schema(*columns, *more, times=[field("seenAt", "TIMESTAMP")])
    return m.table("people", name="people", schema=fields, inverted=["tags"], index_config=indexes, config=config)


def people_now(*more: Json) -> m.Manifest:
    """Only some segments have its last column."""
    return people(field("city", "STRING"), *more)


def orders() -> m.Manifest:
    """It has the settings that `people` lacks, and a transform that cannot be run."""
    settings = {"continueOnError": True, "rowTimeValueCheck": True, "complexTypeConfig": {"delimiter": "__"}}
    return m.table(
        "orders",
        {"id": "LONG", "to__city": "STRING", "scripted": "STRING"},
        name="orders",
        inverted=["id"],
        index_config={"createInvertedIndexDuringSegmentGeneration": True},
        config=ingestion({"scripted": "Groovy({id}, id)"}, drop="Groovy({id < 0}, id)", **settings),
    )


def accounts(*more: Json) -> m.Manifest:
    columns = [field("userId", "LONG"), field("plan", "STRING", defaultNullValue="none"), field("country", "STRING")]
    fields = schema(*columns, *more, metrics=[field("balance", "DOUBLE")])
    source = {"inputDirURI": f"s3://{BUCKET}/input/accounts/", "decimalSeparator": ",", "onFileDeleted": "Unload"}
    return m.table(None, name="accounts", schema=fields, input=source)


def births() -> m.Manifest:
    columns = {"userId": "LONG", "at": "TIMESTAMP", "photo": "BYTES"}
    return m.offline_table(f"s3://{BUCKET}/input/births/", "PARQUET", columns, name="births")


def requests(task: str) -> str:
    """Each purge task has a directory of its own."""
    return f"s3://{BUCKET}/requests/{task}/"
