"""The programs in testbed/ that write and read values with Java's libraries, a job to a line."""

import atexit
import base64
import json
import subprocess
from collections.abc import Mapping
from functools import cache
from typing import Any

from harness.settings import REPO, installed


@cache
def _process(program: str) -> "subprocess.Popen[str]":
    """One JVM for the whole run. Java's Avro and Protobuf come with the registry's jars."""
    libraries = installed("registry") / "lib"
    patterns = ["org.apache.avro.*.jar", "*commons-compress*.jar", "*protobuf-java-*.jar"]
    jars = [jar for pattern in patterns for jar in libraries.glob(pattern)]
    classes = ":".join([f"{installed('kafka')}/*", *map(str, jars)])
    options = ["-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"]
    command = ["java", *options, "-cp", classes, str(REPO / f"e2e/testbed/{program}.java")]
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    atexit.register(process.communicate)
    return process


def ask(program: str, job: Mapping[str, Any]) -> bytes:
    process = _process(program)
    assert process.stdin
    assert process.stdout
    # Avro's JSON encoding spells bytes as Latin-1 text.
    print(json.dumps(job, default=lambda data: data.decode("latin-1")), file=process.stdin, flush=True)
    answer = process.stdout.readline()
    if not answer or answer.startswith("!"):
        raise RuntimeError(f"{program}.java failed: {answer}")
    return base64.b64decode(answer)
