"""Drives testbed/KafkaRecords.java: Kafka's own client, as a witness that is independent of librdkafka."""

import base64
import json
import subprocess
from collections.abc import Iterable, Mapping
from typing import Literal

from harness.records import Record
from harness.server import unique
from harness.settings import installed

Step = Record | Literal["begin", "commit", "abort", "flush"]


def java(main: str, *args: str, jars: str = "kafka", heap: str = "1g") -> list[str]:
    """The command line for a class in Kafka's jars, tuned to start quickly. `jars` is a directory of the cache."""
    return [
        "java",
        f"-Xmx{heap}",
        "-XX:+UseSerialGC",
        "-XX:TieredStopAtLevel=1",
        "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
        "-cp",
        f"{installed('java')}:{installed(jars)}/*",
        main,
        *args,
    ]


def run_java(main: str, *args: str, stdin: str = "", jars: str = "kafka") -> str:
    done = subprocess.run(java(main, *args, jars=jars), input=stdin, capture_output=True, text=True, timeout=300)
    if done.returncode != 0:
        raise RuntimeError(f"{main} exited with {done.returncode}:\n{done.stdout[-1000:]}{done.stderr[-4000:]}")
    return done.stdout


class JavaClient:
    def __init__(self, bootstrap: str) -> None:
        self._bootstrap = bootstrap

    def produce(
        self, topic: str, steps: Iterable[Step], *, codec: str = "none", properties: Mapping[str, str] | None = None
    ) -> None:
        """Sends records in order. If any step is "begin", every record must be inside a transaction."""
        steps = list(steps)
        defaults = {"compression.type": codec, "max.request.size": str(32 << 20), "linger.ms": "100"}
        if "begin" in steps:
            defaults["transactional.id"] = unique("producer")
        self._run("produce", topic, {**defaults, **(properties or {})}, "".join(map(_to_line, steps)))

    def dump(self, topic: str, *, properties: Mapping[str, str] | None = None) -> list[Record]:
        """Every committed record, by partition and offset."""
        records = map(_from_line, self._run("dump", topic, properties or {}).splitlines())
        return sorted(records, key=lambda record: (record.partition, record.offset))

    def _run(self, verb: str, topic: str, properties: Mapping[str, str], stdin: str = "") -> str:
        pairs = (f"{name}={value}" for name, value in {"bootstrap.servers": self._bootstrap, **properties}.items())
        return run_java("KafkaRecords", verb, topic, *pairs, stdin=stdin)


def _encode(data: bytes | None) -> str | None:
    return None if data is None else base64.b64encode(data).decode()


def _decode(text: str | None) -> bytes | None:
    return None if text is None else base64.b64decode(text)


def _to_line(step: Step) -> str:
    if isinstance(step, str):
        return json.dumps(step) + "\n"
    line = {
        "partition": step.partition,
        "timestamp": step.timestamp,
        "key": _encode(step.key),
        "value": _encode(step.value),
        "headers": [[name, _encode(value)] for name, value in step.headers],
    }
    return json.dumps(line) + "\n"


def _from_line(text: str) -> Record:
    line = json.loads(text)
    return Record(
        value=_decode(line["value"]),
        key=_decode(line["key"]),
        headers=[(name, _decode(value)) for name, value in line["headers"]],
        timestamp=line["timestamp"],
        partition=line["partition"],
        offset=line["offset"],
        timestamp_type=line["timestampType"],
    )
