"""Indexes and encodings: how they are declared, what the files hold, and what `query --explain` saves."""

import hashlib

import duckdb
import pytest

from harness import manifests as m
from harness.archive import Archive
from harness.cli import Segmentry
from harness.proxy import Match
from harness.tables import Offline, columns, counts

SEGMENT_ROWS = 1500
TOTAL = 2 * SEGMENT_ROWS
SCHEMA = columns(n="INT", user="LONG", tags="STRING[]", token="STRING", amount="DOUBLE", plain="LONG")
INDEXES = {"invertedIndexColumns": ["user", "tags"], "rangeIndexColumns": ["amount"], "bloomFilterColumns": ["token"]}


def event(n):
    """Values are scattered, so that a row group's minimum and maximum rule nothing out."""
    scattered = n * 1237 % TOTAL
    token = hashlib.sha256(str(n).encode()).hexdigest()
    tags = [f"a{scattered}", f"z{n % 3}"]
    values = {"user": scattered, "plain": scattered, "amount": scattered / 2, "tags": tags, "token": token[:12]}
    return {"n": n, **values, "padding": token * 36}


EVENTS = [event(n) for n in range(TOTAL)]
ONE = EVENTS[2000]


@pytest.fixture(scope="module")
def large(shared_minio, tmp_path_factory):
    """Two segments of several row groups."""
    shared_minio.start()
    segmentry = Segmentry(tmp_path_factory.mktemp("segmentry"), shared_minio.endpoint)
    table = Offline(segmentry, Archive(segmentry, shared_minio.create_bucket()))
    table.put(EVENTS[:SEGMENT_ROWS], EVENTS[SEGMENT_ROWS:])
    table.refresh(SCHEMA, {"tableIndexConfig": INDEXES})
    return table


@pytest.fixture
def table(segmentry, tmp_path):
    table = Offline(segmentry, Archive(segmentry, tmp_path))
    table.put([{"a": n % 3, "b": f"b{n % 3}"} for n in range(30)])
    return table


def listed(indexes):
    return sorted((index["column"], index["type"].lower()) for index in indexes)


@pytest.mark.parametrize(
    ("where", "index"),
    [
        (f"user = {ONE['user']}", ("user", "inverted")),
        (f"user IN ({ONE['user']}, 99999)", ("user", "inverted")),
        (f"tags = '{ONE['tags'][0]}'", ("tags", "inverted")),
        (f"amount BETWEEN {ONE['amount'] - 0.1} AND {ONE['amount'] + 0.1}", ("amount", "range")),
        (f"token = '{ONE['token']}'", ("token", "bloom")),
        (f"user = {ONE['user']} AND plain >= 0", ("user", "inverted")),
    ],
)
def test_explain_shows_the_index_and_what_it_saved(large, where, index):
    plan = large.explain(where)

    assert (plan["rows"], listed(plan["indexes"])) == (1, [index])
    assert plan["segments"]["total"] == 2
    assert plan["rowGroups"]["total"] == sum(file.num_row_groups for file in large.files()) >= 6
    assert plan["bytes"]["total"] == sum(segment["bytes"] for segment in large.segments())
    # A bloom filter may let a row group through by chance.
    assert 1 <= plan["rowGroups"]["read"] <= (3 if index[1] == "bloom" else 1)
    assert plan["segments"]["read"] == 1 or index[1] == "bloom"
    assert 0 < plan["bytes"]["read"] < plan["bytes"]["total"]
    assert large.select("n", where) == [ONE["n"]]


def test_a_column_without_an_index_is_scanned(large):
    plan = large.explain(f"plain = {ONE['plain']}")

    assert (plan["rows"], plan["indexes"]) == (1, [])
    assert plan["rowGroups"]["read"] == plan["rowGroups"]["total"]


def test_explain_as_text_names_the_index(large):
    text = large.segmentry("query", large.archive.location, "users", "--where", "user = 7", "--explain").ok().stdout

    assert [word for word in ("inverted", "user", "segments", "row groups") if word not in text.lower()] == []


def test_the_bytes_that_explain_reports_are_those_downloaded(large, proxy):
    arguments = ("query", large.archive.location, "users", "--where", "user = 7", "--explain", "-o", "json")

    plan = large.segmentry(*arguments, env={"AWS_ENDPOINT_URL": proxy.endpoint}).ok().json()

    assert plan["bytes"]["read"] == proxy.bytes_downloaded(Match("GET", r"\.parquet"))


@pytest.mark.parametrize(
    ("where", "keep"),
    [
        ("user != 7", lambda e: e["user"] != 7),
        ("NOT (user IN (1, 2) OR amount > 5)", lambda e: e["user"] not in (1, 2) and e["amount"] <= 5),
        ("user = 7 OR plain = 8", lambda e: e["user"] in (7, 8)),
        ("user = 7.0 OR user = '8' OR user = 9.5", lambda e: e["user"] in (7, 8)),
        ("user < 2.5", lambda e: e["user"] <= 2),
        ("3 >= amount", lambda e: e["amount"] <= 3),
        ("amount > 1498.5 OR amount < 0.5", lambda e: e["amount"] > 1498.5 or e["amount"] < 0.5),
        ("tags = 'z1' AND user < 30", lambda e: "z1" in e["tags"] and e["user"] < 30),
        ("tags != 'z1' AND user < 30", lambda e: "z1" not in e["tags"] and e["user"] < 30),
        ("token LIKE 'ab%'", lambda e: e["token"].startswith("ab")),
        ("user + 1 = 8", lambda e: e["user"] == 7),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_indexed_query_equals_a_scan(large, where, keep):
    assert large.select("n", where) == [event["n"] for event in EVENTS if keep(event)]


def test_other_readers_see_the_bloom_filter_and_ignore_the_rest(large, tmp_path):
    path = tmp_path / "segment.parquet"
    path.write_bytes(large.archive.get(large.segments()[1]["uri"]))

    found = duckdb.execute("SELECT n FROM read_parquet(?) WHERE token = ?", [str(path), ONE["token"]]).fetchall()
    with_filter = "SELECT path_in_schema FROM parquet_metadata(?) WHERE bloom_filter_length > 0"

    assert found == [(ONE["n"],)]
    assert duckdb.execute(with_filter, [str(path)]).fetchall() == [("token",)] * large.files()[1].num_row_groups


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        (
            {"tableIndexConfig": {"invertedIndexColumns": ["b"], "rangeIndexColumns": ["a"]}},
            [("a", "range"), ("b", "inverted")],
        ),
        (
            {"tableIndexConfig": {"bloomFilterColumns": ["a"], "bloomFilterConfigs": {"b": {"fpp": 0.01}}}},
            [("a", "bloom"), ("b", "bloom")],
        ),
        (
            {"fieldConfigList": [{"name": "a", "indexType": "RANGE"}, {"name": "b", "indexTypes": ["INVERTED"]}]},
            [("a", "range"), ("b", "inverted")],
        ),
        ({"fieldConfigList": [{"name": "a", "indexType": "RANGE", "indexTypes": ["INVERTED"]}]}, [("a", "inverted")]),
        (
            {
                "fieldConfigList": [
                    {"name": "a", "indexes": {"range": {}, "bloom": {}, "inverted": {"enabled": "true"}}}
                ]
            },
            [("a", "bloom"), ("a", "inverted"), ("a", "range")],
        ),
        ({"fieldConfigList": [{"name": "a", "indexes": {"inverted": {"disabled": True}}}]}, []),
    ],
    ids=["lists", "bloom", "old style", "the plural wins", "new style", "disabled"],
)
def test_each_way_to_declare_an_index(table, config, expected):
    table.refresh(columns(a="INT", b="STRING"), config)

    assert listed(table.segments()[0]["indexes"]) == expected
    assert table.select("b", "a = 1") == ["b1"] * 10


def test_an_index_is_added_moved_and_removed(table):
    fields = columns(a="INT", b="STRING")
    table.apply(fields)
    [bare] = table.segments()

    def used():
        return [listed(table.explain(where)["indexes"]) for where in ("a = 1", "b = 'b1'")]

    assert table.apply(fields, {"tableIndexConfig": {"invertedIndexColumns": ["a"]}})["staleSegments"] == 1
    assert used() == [[], []]
    table.refresh(fields, {"tableIndexConfig": {"invertedIndexColumns": ["a"]}})
    assert used() == [[("a", "inverted")], []]
    table.refresh(fields, {"tableIndexConfig": {"invertedIndexColumns": ["b"], "bloomFilterColumns": ["a"]}})
    assert used() == [[("a", "bloom")], [("b", "inverted")]]
    table.refresh(fields)
    assert used() == [[], []]
    assert table.segments()[0]["crc"] == bare["crc"]


def test_an_index_survives_a_purge_that_shifts_its_rows(table):
    definition = columns(a="INT", b="STRING"), {"tableIndexConfig": {"invertedIndexColumns": ["b"]}}
    table.refresh(*definition)

    table.run(*definition, m.purge(where="a = 0")).ok()

    assert [table.select("a", f"b = 'b{n}'") for n in range(3)] == [[], [1] * 10, [2] * 10]
    assert listed(table.explain("b = 'b1'")["indexes"]) == [("b", "inverted")]


def test_a_refresh_applies_dictionary_and_codec_choices(table):
    names = ["kept", "listed", "mapped", "raw", "new_style", "gzip", "lz4", "zstd"]
    fields = columns(**dict.fromkeys(names, "STRING"))
    table.put([dict.fromkeys(names, f"v{n % 3}") for n in range(30)])
    table.apply(fields)
    config = {
        "tableIndexConfig": {"noDictionaryColumns": ["listed"], "noDictionaryConfig": {"mapped": "SNAPPY"}},
        "fieldConfigList": [
            {"name": "raw", "encodingType": "RAW", "compressionCodec": "PASS_THROUGH"},
            {
                "name": "new_style",
                "indexes": {"dictionary": {"disabled": True}, "forward": {"compressionCodec": "SNAPPY"}},
            },
            {"name": "gzip", "encodingType": "RAW", "compressionCodec": "GZIP"},
            {"name": "lz4", "encodingType": "RAW", "compressionCodec": "LZ4"},
            {"name": "zstd", "encodingType": "DICTIONARY", "compressionCodec": "ZSTANDARD"},
        ],
    }

    assert counts(table.refresh(fields, config)) == (1, 0, 0)

    group = table.files()[0].metadata.row_group(0)
    chunks = {chunk.path_in_schema: chunk for chunk in map(group.column, range(group.num_columns))}
    assert [name for name in names if chunks[name].has_dictionary_page] == ["kept", "zstd"]
    codecs = [chunks[name].compression.removesuffix("_RAW") for name in names]
    assert codecs == ["ZSTD", "ZSTD", "SNAPPY", "UNCOMPRESSED", "SNAPPY", "GZIP", "LZ4", "ZSTD"]
    assert all(row[name] == f"v{row['_offset'] % 3}" for row in table.archive.rows("users") for name in names)
