"""Record batches built byte by byte, for what no client will send."""

import socket
import struct
from collections.abc import Sequence
from itertools import count

from harness.kafka import Kafka
from harness.records import Record
from harness.settings import HOST


def produce_raw(kafka: Kafka, topic: str, records: Sequence[Record]) -> None:
    """One batch to partition 0. Lone surrogates in a header's name stand for bytes that are not UTF-8."""
    _send(kafka, topic, _batch(records, span=len(records)))


def produce_without_tail(kafka: Kafka, topic: str, records: Sequence[Record], *, missing: int) -> None:
    """Leaves an empty topic with one batch whose last `missing` records are gone, as compaction leaves it.

    The broker takes only whole batches, so a whole one of the same length is sent and then overwritten in the log.
    """
    span = len(records) + missing
    wanted = _batch(records, span=span)
    fillers = (_batch([Record(bytes(pad))] + [Record()] * (span - 1), span=span) for pad in count())
    filler = next(batch for batch in fillers if len(batch) >= len(wanted))
    assert len(filler) == len(wanted), "no whole batch has that length: make a value longer"
    _send(kafka, topic, filler)
    with (kafka.directory / f"log/{topic}-0/{0:020}.log").open("r+b") as log:
        log.write(wanted)


def _send(kafka: Kafka, topic: str, batch: bytes) -> None:
    name = struct.pack(">h", len(topic)) + topic.encode()
    # Produce version 3, with no client id and no transaction; acks=all.
    request = struct.pack(">hhihhhii", 0, 3, 1, -1, -1, -1, 30_000, 1) + name + struct.pack(">iii", 1, 0, len(batch))
    with socket.create_connection((HOST, kafka.port), timeout=60) as connection, connection.makefile("rb") as stream:
        connection.sendall(struct.pack(">i", len(request) + len(batch)) + request + batch)
        response = stream.read(int.from_bytes(stream.read(4)))
    [error] = struct.unpack_from(">h", response, 8 + len(name) + 8)
    assert error == 0, f"the broker refused the batch with error {error}"


def _batch(records: Sequence[Record], *, span: int) -> bytes:
    times = [record.timestamp or 0 for record in records]
    body = struct.pack(">hiqqqhii", 0, span - 1, times[0], max(times), -1, -1, -1, len(records))
    for index, (record, time) in enumerate(zip(records, times, strict=True)):
        fields = [b"\0", zigzag(time - times[0]), zigzag(index), _sized(record.key), _sized(record.value)]
        fields.append(zigzag(len(record.headers)))
        fields += [_sized(name.encode(errors="surrogateescape")) + _sized(value) for name, value in record.headers]
        body += _sized(b"".join(fields))
    return struct.pack(">qiibI", 0, len(body) + 9, 0, 2, _crc32c(body)) + body


def _sized(data: bytes | None) -> bytes:
    return zigzag(-1) if data is None else zigzag(len(data)) + data


def varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def zigzag(number: int) -> bytes:
    """A signed number, as Kafka, Avro and Thrift write it."""
    return varint((number << 1) ^ (number >> 63))


def _crc32c(data: bytes) -> int:
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (0x82F63B78 if crc & 1 else 0)
    return crc ^ 0xFFFFFFFF
