"""Purges generated people from generated records, and counts how often exactly the right ones go."""

import argparse
import os
import signal
import socket
import sys
import tempfile
import time
from contextlib import ExitStack, redirect_stderr
from pathlib import Path

from differential import runner
from differential.cases import generate
from differential.java_writers import JavaWriters
from differential.report import Report
from differential.topics import Servers
from harness.kafka import Kafka
from harness.registry import Registry
from harness.settings import HOST


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="e2e/differential/run", description=__doc__)
    parser.add_argument("--cases", type=int, default=10_000, help="how many to run (default: %(default)s)")
    parser.add_argument("--seed", type=int, default=1, help="decides every case (default: %(default)s)")
    parser.add_argument("--only", type=int, nargs="+", metavar="N", help="run just the cases with these numbers")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave archives, requests and logs in this new folder")
    return parser.parse_args()


def _start(stack: ExitStack, directory: Path) -> Servers:
    java = stack.enter_context(JavaWriters())
    for name in ("kafka", "registry"):
        (directory / name).mkdir()
    kafka = stack.enter_context(Kafka(directory / "kafka"))
    registry = stack.enter_context(Registry(directory / "registry"))
    # Bound and not listening, so it refuses connections and no server can take it.
    reserved = stack.enter_context(socket.socket())
    reserved.bind((HOST, 0))
    return Servers(kafka, registry, java, f"http://{HOST}:{reserved.getsockname()[1]}")


def main() -> int:
    arguments = _arguments()
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
    # Like Ctrl-C, SIGTERM must unwind, or the servers would outlive the run.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    cases = [generate(arguments.seed, number) for number in sorted(set(arguments.only or range(arguments.cases)))]
    started = time.monotonic()
    outcomes = []
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="differential-")))
        servers = _start(stack, scratch)
        progress = sys.stderr
        # The harness echoes each command's log, which --keep leaves in files.
        stack.enter_context(redirect_stderr(stack.enter_context(open(os.devnull, "w"))))
        directory = (arguments.keep or scratch).absolute()
        for outcome in runner.run(servers, cases, directory, keep=arguments.keep is not None):
            outcomes.append(outcome)
            if len(outcomes) % 1000 == 0 or len(outcomes) == len(cases):
                print(f"{len(outcomes)} of {len(cases)} cases in {time.monotonic() - started:.0f} s", file=progress)
    report = Report(outcomes)
    print(report.text())
    return 0 if report.passed else 1


if __name__ == "__main__":
    sys.exit(main())
