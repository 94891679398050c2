"""Holds what Segmentry reported against what Kafka's Java consumer, pyarrow, pyiceberg and DuckDB read."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from botocore.exceptions import ClientError

from chaos.rounds import Round
from chaos.scene import Scene
from harness.bucket import Version, decoded
from harness.cli import Segmentry
from harness.iceberg import PLACE, Lake
from harness.purging import email, trace
from harness.records import Record
from harness.topics import without_offsets
from harness.waiting import eventually


def asked_of(task: str, rounds: Sequence[Round]) -> set[int]:
    return {round_.users[task] for round_ in rounds if task in round_.users}


def remaining(produced: Sequence[Record], rounds: Sequence[Round]) -> list[Record]:
    """What the requests of these rounds leave of the records."""
    erased, redacted, left = asked_of("purge", rounds), asked_of("redaction", rounds), []
    for record in produced:
        payload = record.payload
        if payload["userId"] in redacted:
            left.append(replace(record, value=Record.of({**payload, "email": None}).value))
        elif payload["userId"] not in erased:
            left.append(record)
    return left


def harm(
    found: Sequence[Record], expected: Sequence[Record], rounds: Sequence[Round], racing: set[int]
) -> Counter[str]:
    """The requests of `rounds` were processed before `found` was read, and those of the `racing` users meanwhile."""
    emails = {email(user) for round_ in rounds for user in round_.users.values()}
    payloads = [record.payload for record in found]
    serials = Counter(payload["n"] for payload in payloads)
    settled, wanted = ([one for one in both if one.payload["userId"] not in racing] for both in (found, expected))
    counts = Counter(
        lost=sum(record.payload["n"] not in serials for record in wanted),
        duplicated=serials.total() - len(serials),
        resurrected=sum(payload["email"] in emails for payload in payloads),
    )
    return +counts or +Counter(changed_or_reordered=int(settled != wanted))


@dataclass
class Audit:
    """It goes on after a finding, so that a long run shows them all."""

    scene: Scene
    segmentry: Segmentry
    findings: list[str] = field(default_factory=list)

    def expect(self, what: str, found: object, expected: object) -> None:
        if found != expected:
            self.findings.append(f"{self.scene.rounds[-1].name}: {what}: {found!r:.1000}, not {expected!r:.1000}")
            print(f"WRONG: {self.findings[-1]}")

    def matchers(self, version: int) -> None:
        receipts = self.segmentry.receipts(self.scene.archive.location)
        self.expect("the receipts' matchers", {receipt["matcher"] for receipt in receipts}, {version})

    def last_round(self) -> None:
        round_ = self.scene.rounds[-1]
        checks = {"refresh": self._refresh, "merge": self._merge, "load": self._load, "drill": self._drill}
        for task, status in round_.statuses.items():
            self.expect(f"the {task}'s failure", status["run"].get("failure"), None)
            if task in checks and "failure" not in status["run"]:
                checks[task](round_)
        for task, user in round_.users.items():
            processed = round_.statuses[task]["processedInputFiles"]
            self.expect(f"the {task} lists its request", self.scene.bucket.uri(f"{task}/{user}.csv") in processed, True)
        traces = [trace(user) for earlier in self.scene.rounds for user in earlier.users.values()]
        holders = [version for version in self.scene.bucket.versions("archive/") if self._holds(version, traces)]
        self.expect("object versions that hold an erased or redacted address", holders, [])

    def _holds(self, version: Version, traces: Sequence[bytes]) -> bool:
        try:
            data = decoded(self.scene.bucket.get(version))
        except ClientError as error:
            # The backup goes on deleting old versions.
            if error.response["Error"]["Code"] in ("NoSuchKey", "NoSuchVersion"):
                return False
            raise
        return any(needle in data for needle in traces)

    def _refresh(self, round_: Round) -> None:
        ends, rows = round_.ends, self.scene.archive.rows(self.scene.topic)
        stale = sum(row["_offset"] < ends[row["_partition"]] and round_.column not in row for row in rows)
        self.expect("rows that the refresh left without its column", stale, 0)

    def _merge(self, round_: Round) -> None:
        ends, live = round_.ends, self.scene.archive.segments(self.scene.topic)
        left = sum(segment["firstOffset"] < ends[segment["partition"]] for segment in live)
        conditions = {item["type"] for item in round_.statuses["merge"]["conditions"] if item["status"] == "True"}
        is_true = left < len(round_.segments) or "WorkPutOff" in conditions
        self.expect("the merge left fewer segments, or says why not", is_true, True)

    def _load(self, _: Round) -> None:
        self.expect("the loaded users", [row["userId"] for row in self.scene.archive.rows("load")], self.scene.loaded)

    def _drill(self, round_: Round) -> None:
        run = round_.statuses["drill"]["lastRun"]
        report = json.loads(self.scene.archive.get(run["report"]))
        found = [(topic["recordsCompared"], topic["mismatches"]) for topic in report["topics"]]
        self.expect("the drill's report", (report["succeeded"], found), (True, [(run["recordsCompared"], 0)]))
        self.expect("the drill compared records", run["recordsCompared"] > 0, True)

    def everything(self) -> str:
        """For when nothing is being written any more. Returns a summary."""
        scene = self.scene
        produced = scene.brokers.java.dump(scene.topic)
        kept = remaining(produced, scene.rounds)
        self._archive(kept)
        self._restores(produced)
        erased, redacted = self._receipts(produced)
        self._runs(len(kept))
        return f"{len(produced)} produced, {erased} erased, {redacted} redacted, {len(kept)} restored"

    def _archive(self, kept: Sequence[Record]) -> None:
        scene = self.scene
        self.expect("harm, by pyarrow", harm(scene.archive.records(scene.topic), kept, scene.rounds, set()), {})
        for reader, read in Lake(self.segmentry, scene.archive, scene.topic).readers().items():
            rows = read([*PLACE, "_timestamp", "_value", "n"])
            records = [
                Record(
                    bytes.fromhex(row["_value"]), None, (), row["_timestamp"], row["_kafka_partition"], row["_offset"]
                )
                for row in rows
            ]
            self.expect(f"harm, by {reader}", harm(records, kept, scene.rounds, set()), {})
            self.expect(f"a typed column, by {reader}", [row["n"] for row in rows], [one.payload["n"] for one in kept])
        self.expect("the published load", Lake(self.segmentry, scene.archive, "load").values("userId"), scene.loaded)
        self.segmentry.verify(scene.archive.location).ok()

    def _restores(self, produced: Sequence[Record]) -> None:
        for number, round_ in enumerate(self.scene.rounds):
            if "restore" in round_.workers:
                ends, earlier = round_.ends, self.scene.rounds[:number]
                expected = remaining([record for record in produced if record.offset < ends[record.partition]], earlier)
                restored = self.scene.brokers.java.dump(round_.target)
                found = harm(without_offsets(restored), without_offsets(expected), earlier, set(round_.users.values()))
                self.expect(f"harm in {round_.target}", found, {})
                self.expect(
                    f"the count of {round_.target}", round_.statuses["restore"]["recordsRestored"], len(restored)
                )

    def _receipts(self, produced: Sequence[Record]) -> list[int]:
        """Returns how many records were erased, and how many redacted."""
        scene, totals = self.scene, []
        counts = Counter(record.payload["userId"] for record in produced)
        receipts = self.segmentry.receipts(scene.archive.location)
        for task, figure in (("purge", "recordsPurged"), ("redaction", "recordsRedacted")):
            expected = {scene.bucket.uri(f"{task}/{user}.csv"): counts[user] for user in asked_of(task, scene.rounds)}
            found = sorted((receipt["file"], receipt[figure]) for receipt in receipts if receipt["task"] == task)
            totals.append(sum(expected.values()))
            self.expect(f"the {task}'s receipts", found, sorted(expected.items()))
            self.expect(f"the {task}'s total", scene.namespace.status(f"purge/{task}")[figure], totals[-1])
        return totals

    def _runs(self, records: int) -> None:
        scene = self.scene
        for task in ("purge", "redaction", "refresh", "merge", "load", "drill"):
            statuses = [round_.statuses[task] for round_ in scene.rounds if task in round_.workers]
            self.expect(f"the {task}'s successful runs", statuses[-1]["runTotals"]["succeeded"], len(statuses))
        merges = [round_.statuses["merge"]["lastRun"] for round_ in scene.rounds if "merge" in round_.workers]
        self.expect("some merge got its turn", any(run["segmentsMerged"] for run in merges), True)
        self.expect(
            "the last drill's records", scene.rounds[-1].statuses["drill"]["lastRun"]["recordsCompared"], records
        )
        eventually(lambda: not any("segmentry-drill" in name for name in scene.brokers.topics()), "no scratch topic")
        scene.namespace.await_status("backup/backup", phase="Streaming", records=records, gaps=[], timeout=30)
