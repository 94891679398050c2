"""Input that is made to exhaust memory or the stack, and names that are made to leave the archive."""

import functools
import gzip
import io
import json
import re
import shlex
import zlib

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from confluent_kafka.schema_registry import Schema

from harness import cli
from harness import manifests as m
from harness.purging import Offline, Topic, failure, ids, people
from harness.records import Record
from harness.registry import Registry
from harness.wire import varint, zigzag

MIB = 1 << 20
MEMORY_CAP = 512 * MIB
DEPTH = 100_000
USER = {"name": "userId", "type": "long"}


@pytest.fixture(autouse=True)
def memory_cap(monkeypatch, tmp_path_factory):
    """Set before the binary starts, since its allocator reserves memory at once."""
    wrapper = tmp_path_factory.mktemp("capped") / "segmentry"
    wrapper.write_text(f'#!/bin/sh\nulimit -d {MEMORY_CAP >> 10} && exec {shlex.quote(str(cli.BINARY))} "$@"\n')
    wrapper.chmod(0o755)
    monkeypatch.setattr(cli, "BINARY", wrapper)


def nested(opening, closing, depth=DEPTH):
    return f'{{"userId": {opening * depth}1{closing * depth}}}'


def avro_schema(kind):
    return {"type": "record", "name": "Row", "fields": [USER, {"name": "more", "type": kind}]}


def avro_file(block, kind="string", codec="null"):
    """A container whose one block is given as it is to be stored."""
    header, marker = io.BytesIO(), bytes(range(16))
    fastavro.writer(header, avro_schema(kind), [], sync_marker=marker)
    named = header.getvalue().replace(b"avro.codec\x08null", b"avro.codec" + zigzag(len(codec)) + codec.encode())
    return named + zigzag(1) + zigzag(len(block)) + block + marker


def deflated_gibibyte():
    packer = zlib.compressobj(wbits=-15)
    return (packer.compress(bytes(MIB)) + packer.flush(zlib.Z_FULL_FLUSH)) * 1024 + packer.flush()


def parquet_file(more, **options):
    file = io.BytesIO()
    plain = {"use_dictionary": False, "write_statistics": False, "store_schema": False}
    pq.write_table(pa.table({"more": more, "userId": [1]}), file, **plain, **options)
    return file.getvalue()


def parquet_that_declares_a_huge_page():
    data = parquet_file([bytes(range(256))], compression="zstd", data_page_version="1.0")
    # A page header starts with three Thrift fields: its type, its unpacked size and its stored size.
    sizes = re.match(rb"PAR1\x15\0(\x15[\x80-\xff]*[\0-\x7f]){2}", data)
    claim = b"PAR1\x15\0\x15" + zigzag(1024 * MIB) + b"\x15" + zigzag(1)
    return claim + data[sizes.end() : 100] + data[100 + len(claim) - sizes.end() :]


def parquet_with_a_deep_schema():
    """Only a footer: a Thrift list of groups, each the one child of the last."""
    group, leaf = b"\x35\0\x18\x01a\x15\x02\0", b"\x15\x04\x25\0\x18\x01a\0"
    footer = b"\x15\x02\x19\xfc" + varint(DEPTH + 1) + group * DEPTH + leaf + b"\x16\0\x19\x0c\0"
    return b"PAR1" + footer + len(footer).to_bytes(4, "little") + b"PAR1"


def array_of(items):
    return {"type": "array", "items": items}


MANY_LONG_ARRAYS = zigzag(1000) + (zigzag(400_000) + zigzag(0)) * 1000 + zigzag(0)
# Each is a type, and bytes that are to follow the userId. The sizes are within the Avro library's own limits.
AVRO_BOMBS = {
    "long-string": ("string", zigzag(500 * MIB)),
    "long-array": (array_of("null"), zigzag(9_000_000) + zigzag(0)),
    "long-array-of-numbers": (array_of("long"), zigzag(9_000_000) + zigzag(0)),
    "arrays-of-nulls": (array_of(array_of("null")), MANY_LONG_ARRAYS),
    "arrays-of-empties": (
        array_of(array_of({"type": "record", "name": "Empty", "fields": []})),
        MANY_LONG_ARRAYS,
    ),
    "long-map": ({"type": "map", "values": "long"}, zigzag(6_000_000)),
    "recursive": (["null", "Row"], (zigzag(1) + zigzag(2)) * DEPTH + zigzag(0)),
    "decimal-scale": ({"type": "bytes", "logicalType": "decimal", "precision": 2**30, "scale": 2**30}, b"\2\1"),
}

FILES = {
    "json-arrays": ("JSON", lambda: nested("[", "]"), "nested more than"),
    "json-objects": ("JSON", lambda: nested('{"a":', "}"), "nested more than"),
    "json-values": ("JSON", lambda: '{"userId": 1, "a": [' + "1," * 7_000_000 + "1]}", "over 1000000 values"),
    "csv-field": ("CSV", lambda: "userId\n" + "1" * 20 * MIB, "over 16.00 MiB"),
    "csv-open-quote": ("CSV", lambda: 'userId\n"' + ("1" * 1023 + "\n") * 20 * 1024, "over 16.00 MiB"),
    "gzip": ("CSV", lambda: gzip.compress(b"1" * MIB) * 100, "unpacks to more than"),
    "avro-deflate": ("AVRO", lambda: avro_file(deflated_gibibyte(), codec="deflate"), "record 1"),
    "avro-snappy": ("AVRO", lambda: avro_file(varint(500 * MIB) + bytes(8), codec="snappy"), "record 1"),
    "parquet-declared-page": ("PARQUET", parquet_that_declares_a_huge_page, "row 1"),
    "parquet-value": ("PARQUET", lambda: parquet_file(["1" * 120 * MIB], compression="zstd"), "row 1"),
    "parquet-schema": ("PARQUET", parquet_with_a_deep_schema, "footer"),
    **{
        f"avro-{name}": ("AVRO", functools.partial(avro_file, zigzag(2) + data, kind), "record 1|header")
        for name, (kind, data) in AVRO_BOMBS.items()
    },
}


@pytest.mark.parametrize(("input_format", "content", "cause"), FILES.values(), ids=FILES)
def test_a_hostile_file_is_refused_as_input_and_as_a_request(segmentry, tmp_path, input_format, content, cause):
    users = Offline(segmentry, tmp_path, people(1, 2))
    uri = users.request(content())
    loader = m.offline_table(users.directory, input_format, {"userId": "LONG"}, name="loader")

    result = users.run(loader, users.task(inputFormat=input_format))

    assert re.search(cause, failure(result, uri))
    [refused] = result["loader"]["failedInputFiles"]
    assert re.search(cause, refused["reason"])
    assert (result["loader"]["rows"], users.left()) == (0, [1, 2])


def test_hostile_payloads_are_archived_and_count_as_undecodable(segmentry, kafka, tmp_path, tmp_path_factory):
    topic = Topic(segmentry, tmp_path, kafka)
    table = m.table(topic.name, {"userId": "LONG"})
    with Registry(tmp_path_factory.mktemp("registry")) as registry:

        def framed(name, schema, body):
            return b"\0" + registry.client().register_schema(name, schema).to_bytes(4) + body

        chain = Schema('syntax = "proto3"; message Row { Row more = 1; int64 userId = 2; }', "PROTOBUF")
        links = functools.reduce(lambda inner, _: b"\x0a" + varint(len(inner)) + inner, range(10_000), b"")
        values = [
            nested("[", "]").encode(),
            nested('{"a":', "}").encode(),
            framed(
                "json",
                Schema('{"$schema": "http://json-schema.org/draft-07/schema#"}', "JSON"),
                nested("[", "]").encode(),
            ),
            framed("protobuf", chain, b"\0" + links),
            *(
                framed(name, Schema(json.dumps(avro_schema(kind)), "AVRO"), zigzag(2) + data)
                for name, (kind, data) in AVRO_BOMBS.items()
            ),
        ]
        topic.produce(*map(Record, values), 1, 2)
        topic.hub = m.event_hub(kafka.bootstrap, schemaRegistry={"url": registry.url})
        topic.request(ids(2))

        topic.run(table, topic.task(onUndecodable="Report")).ok()

    [receipt] = topic.receipts()
    assert (receipt["recordsPurged"], receipt["undecodableRecords"]) == (1, len(values))
    assert [record.value for record in topic.records()[:-1]] == values
    assert segmentry.query(topic.archive.location, topic.name) == [{"userId": None}] * len(values) + [{"userId": 1}]


def aliases(first, levels):
    """Each level repeats the last one nine times."""
    lines = (f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]\n" for n in range(levels))
    return f"a0: &a0 {first}\n" + "".join(lines)


MANIFESTS = {
    "json-arrays": lambda: nested("[", "]"),
    "json-objects": lambda: nested('{"a":', "}"),
    "yaml-blocks": lambda: "- " * DEPTH + "a",
    "many-aliases": lambda: aliases("a", 12),
    "long-aliases": lambda: aliases("a" * MIB, 4),
}


@pytest.mark.parametrize("content", MANIFESTS.values(), ids=MANIFESTS)
def test_a_hostile_manifest_is_refused(segmentry, tmp_path, content):
    path = tmp_path / "hostile.yaml"
    path.write_text(content())

    result = segmentry("run", "-f", path)

    assert result.code == 1
    assert re.search("hostile.yaml.*not valid YAML or JSON", result.stderr)
    assert len(result.output) < 2000


@pytest.mark.parametrize("item", ["0", '{"a":0}', '"\\""'])
@pytest.mark.parametrize("separator", [",", "\n"])
def test_a_manifest_of_too_many_values_is_refused(segmentry, tmp_path, item, separator):
    path = tmp_path / "wide.json"
    items = separator.join([item] * (15 * MIB // (len(item) + 1)))
    path.write_text(f"[{items}]" if separator == "," else items)

    result = segmentry("run", "-f", path)

    assert result.code == 1
    assert re.search("wide.json.*250,000 values", result.stderr)


def chained_transforms():
    sums = [{"columnName": f"c{n + 1}", "transformFunction": f"c{n}" + "+1" * 900} for n in range(30)]
    return m.table("users", {"c30": "LONG"}, config={"ingestionConfig": {"transformConfigs": sums}})


LONG_NAME = "a." * 50_000 + "a"
SPECS = {
    "chained-transforms": (chained_transforms, "operators deep"),
    "long-name": (lambda: m.purge(storage="sink", where=f'"{LONG_NAME}" = 1'), "100 parts"),
    "long-list": (lambda: m.purge(storage="sink", where=f"a IN ({'1,' * 2_000_000}1)"), "1 MiB"),
}


@pytest.mark.parametrize(("manifest", "cause"), SPECS.values(), ids=SPECS)
def test_a_spec_past_a_limit_is_refused(segmentry, tmp_path, manifest, cause):
    result = segmentry.run([Offline(segmentry, tmp_path).storage(), manifest()])

    assert (result.code, cause in result.output) == (1, True), result.output[-500:]


NAMES = ["..", ".", "../other/users", "a/b", "/users", "%2e%2e", "..%2fother%2fusers", "..\\other\\users"]


@pytest.fixture(params=["s3", "directory"])
def neighbours(request, segmentry, bucket, tmp_path):
    """An archive, with another beside it in `other`. Gives the first, and a way to list everything around both."""
    on_s3 = request.param == "s3"
    users = Offline(segmentry, bucket if on_s3 else tmp_path, people(1))
    other = m.s3_storage(bucket, prefix="other") if on_s3 else m.directory_storage(tmp_path / "other")
    segmentry.run([other, users.table]).ok()
    users.run().ok()
    return users, bucket.versions if on_s3 else lambda: {p: p.is_file() and p.read_bytes() for p in tmp_path.rglob("*")}


def test_a_name_in_a_manifest_cannot_leave_the_archive(neighbours, segmentry, dead_address):
    users, everything = neighbours
    before = everything()
    resources = [
        resource
        for n, name in enumerate(NAMES)
        for resource in (
            m.backup(name, name=f"backup-{n}"),
            m.table(name, {"userId": "LONG"}, name=f"realtime-{n}"),
            {**users.table, "metadata": {"name": name}},
            m.restore({name: "target"}, name=f"from-{n}"),
            m.restore({"users": name}, name=f"to-{n}"),
        )
    ]

    statuses = [
        item["status"] for item in segmentry.run([m.event_hub(dead_address), users.storage(), resources]).json()
    ]

    refused = [status for status in statuses if "is not a topic or table name" in status.get("message", "")]
    assert [status["phase"] for status in refused] == ["Failed"] * len(resources), statuses
    assert everything() == before


@pytest.mark.parametrize("command", ["segments", "query", "verify", "receipts", "recover"])
def test_a_name_on_the_command_line_cannot_leave_the_archive(neighbours, segmentry, command):
    users, everything = neighbours
    before = everything()

    for name in NAMES:
        result = segmentry(command, users.archive.location, name)
        assert (result.code, result.stdout) == (1, ""), name
        assert re.search("has no table|is not a topic or table name", result.stderr)

    assert everything() == before
