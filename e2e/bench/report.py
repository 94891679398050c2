"""Turns the results into Markdown tables, which also read well in a terminal."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import median

from bench import works
from bench.works import MIB, NO_MATCH, OSO, SEGMENTRY, WORKS, Work
from harness.cli import Json

Rows = Iterator[list[str]]


@dataclass(frozen=True)
class Figures:
    """Times are medians, and memory is the highest of the repeats."""

    seconds: float
    fastest: float
    slowest: float
    cpu_seconds: float
    peak_bytes: int
    stored_bytes: int | None
    rows: int
    repeats: int
    run: str


def figures(data: Json, work: Work) -> dict[str, Figures]:
    """Segmentry's, then those of each peer that was measured."""
    found = {}
    for who in [SEGMENTRY, *work.peers]:
        if entry := data.get("works", {}).get(f"{work.name}/{who}"):
            samples = entry["samples"]
            seconds = [sample["seconds"] for sample in samples]
            found[who] = Figures(
                seconds=median(seconds),
                fastest=min(seconds),
                slowest=max(seconds),
                cpu_seconds=median(sample["cpu_seconds"] for sample in samples),
                peak_bytes=max(sample["peak_bytes"] for sample in samples),
                stored_bytes=samples[-1]["stored_bytes"],
                rows=samples[-1]["rows"],
                repeats=len(samples),
                run=entry["run"],
            )
    return found if SEGMENTRY in found else {}


def times(ratio: float) -> str:
    return f"{ratio:.{1 if ratio >= 10 else 2}f}\N{MULTIPLICATION SIGN}"


def _size(count: float | None) -> str:
    if count is None:
        return ""
    return f"{count / MIB:,.1f} MiB" if count >= MIB else f"{count / 1024:,.1f} KiB"


def _verdict(met: bool) -> str:
    return "met" if met else "**missed**"


def _targets(data: Json) -> Rows:
    yield ["Work", "Peer", "Segmentry", "Peer's", "Ratio", "Target", "Result"]
    for work in WORKS.values():
        peers = figures(data, work)
        if not (ours := peers.pop(SEGMENTRY, None)):
            continue
        for peer, theirs in peers.items():
            ratio, target = theirs.seconds / ours.seconds, work.peers[peer]
            judged = [f"{target:g}\N{MULTIPLICATION SIGN}", _verdict(ratio >= target)] if target else ["", ""]
            name = peer if theirs.run == ours.run else f"{peer} (another run)"
            yield [work.title, name, f"{ours.seconds:.2f} s", f"{theirs.seconds:.2f} s", times(ratio), *judged]
            if (work.name, peer) == ("backup", OSO) and ours.stored_bytes and theirs.stored_bytes:
                sizes = [_size(ours.stored_bytes), _size(theirs.stored_bytes)]
                ratio = theirs.stored_bytes / ours.stored_bytes
                yield ["Size of that backup", name, *sizes, times(ratio), "no larger", _verdict(ratio >= 1)]


def _details(data: Json) -> Rows:
    limit = f"At most {works.MOST_MEMORY // MIB} MiB"
    yield ["Work", "Tool", "Runs", "Seconds", "Range", "CPU seconds", "Stored", "Rows", "Peak memory", limit]
    for work in WORKS.values():
        for who, its in figures(data, work).items():
            yield [
                work.title if who == SEGMENTRY else "",
                who,
                str(its.repeats),
                f"{its.seconds:.2f}",
                f"{its.fastest:.2f} to {its.slowest:.2f}",
                f"{its.cpu_seconds:.2f}",
                _size(its.stored_bytes),
                f"{its.rows:,}",
                _size(its.peak_bytes),
                _verdict(its.peak_bytes <= works.MOST_MEMORY) if who == SEGMENTRY else "",
            ]


def _entries(data: Json, section: str) -> list[tuple[Work, Json]]:
    found = data.get(section, {})
    return [(work, found[work.name]) for work in (*WORKS.values(), NO_MATCH) if work.name in found]


def _tenfold(data: Json) -> Rows:
    limit = f"At most {works.MOST_GROWTH - 1:+.0%}"
    yield ["Work", "Seconds", "At ten times", "Time for a row", limit, "Peak memory", "At ten times", limit]
    for work, entry in _entries(data, "tenfold"):
        small, large = entry["small"], entry["large"]
        growth = large["seconds"] / 10 / small["seconds"]
        yield [
            work.title,
            f"{small['seconds']:.2f}",
            f"{large['seconds']:.2f}",
            f"{growth - 1:+.0%}",
            _verdict(growth <= works.MOST_GROWTH),
            _size(small["peak_bytes"]),
            _size(large["peak_bytes"]),
            _verdict(large["peak_bytes"] <= small["peak_bytes"] * works.MOST_GROWTH),
        ]


def _rights(data: Json) -> Rows:
    yield ["Work", "Seconds", "Against", "Seconds", "Ratio", "At most", "Result", "Peak memory", "Result"]
    found = data.get("rights", {})
    for pair in (pair for pair in works.RIGHTS if pair.work in found):
        own, other = (median(run["seconds"] for run in found[name]["samples"]) for name in (pair.work, pair.baseline))
        peak = max(run["peak_bytes"] for run in found[pair.work]["samples"])
        judged = [times(own / other), times(pair.most), _verdict(own / other <= pair.most)]
        memory = [_size(peak), _verdict(peak <= works.MOST_MEMORY)]
        yield [pair.title, f"{own:.2f}", pair.baseline_title, f"{other:.2f}", *judged, *memory]


def _restores(data: Json) -> Rows:
    yield ["Restore", "Seconds", "Speed", "At least", "Result", "Peak memory", "Result"]
    found = {name: entry["samples"] for name, entry in data.get("restores", {}).items()}
    seconds = {name: median(run["seconds"] for run in samples) for name, samples in found.items()}
    for name, samples in found.items():
        speed, peak = seconds["plain"] / seconds[name], max(run["peak_bytes"] for run in samples)
        memory = [_size(peak), _verdict(peak <= works.MOST_MEMORY)]
        yield [name, f"{seconds[name]:.2f}", f"{speed:.0%}", "70%", _verdict(speed >= 0.7), *memory]


def _merge(data: Json) -> Rows:
    yield ["Measure", "Result", "At most", "Result"]
    found = data.get("merge", {})
    if remote := found.get("minio"):
        what = f"{remote['segments']:,} segments of {remote['rows'] / remote['segments']:.0f} records on MinIO"
        seconds, peak, each = remote["seconds"], remote["peak_bytes"], remote["requests"] / remote["segments"]
        size = remote["stored_bytes"] / remote["in_one_go"]
        yield [f"{what}, seconds", f"{seconds:.1f}", "60", _verdict(seconds <= 60)]
        yield ["Peak memory", _size(peak), _size(works.MOST_MEMORY), _verdict(peak <= works.MOST_MEMORY)]
        yield ["Requests for each input", f"{each:.2f}", "2.5", _verdict(each <= 2.5)]
        yield ["Size against a backup in one go", times(size), times(1.1), _verdict(size <= 1.1)]
    if local := found.get("directory"):
        own, other = (median(run["seconds"] for run in local[who]) for who in (SEGMENTRY, works.DELTA))
        yield ["On a directory, seconds", f"{own:.2f}", f"{other:.2f} (delta-rs)", _verdict(own <= other)]
    if month := found.get("month"):
        yield ["Most writes of a record, hourly for 30 days", str(month["most"]), "4", _verdict(month["most"] <= 4)]
        yield ["Mean writes of a record", f"{month['mean']:.2f}", "", ""]
        yield [f"Segments left of {month['loaded']:,}", str(month["segments"]), "", ""]


def _moved(cost: Json) -> list[str]:
    return [f"{round(cost['requests'], 1):,g}", _size(cost["downloaded"]), _size(cost["uploaded"])]


def _segments(data: Json) -> Rows:
    yield ["Work", "Segments", "Requests", "Downloaded", "Uploaded", "Listings", "Target", "Result"]
    few, many = (data.get("segments", {}).get(name) for name in ("few", "many"))
    if not (few and many):
        return
    growth = max(many["commit"][name] / few["commit"][name] for name in ("requests", "downloaded", "uploaded"))
    level = [f"at most {works.MOST_COMMIT_GROWTH - 1:+.0%}", _verdict(growth <= works.MOST_COMMIT_GROWTH)]

    def idle(cost: Json) -> list[str]:
        met = cost["requests"] <= works.MOST_IDLE_REQUESTS and not cost["listings"]
        return [f"{works.MOST_IDLE_REQUESTS} requests, no listing", _verdict(met)]

    for name, title, judged in [
        ("commit", "Upload and commit a segment (mean)", level),
        ("purge", "Purge with nothing to do", idle(many["purge"])),
        ("refresh", "Refresh with nothing to do", idle(many["refresh"])),
        ("backup", "Backup with nothing to do, and its sweep", ["", ""]),
    ]:
        for entry, first, last in [(few, title, ["", ""]), (many, "", judged)]:
            yield [first, f"{entry['segments']:,}", *_moved(entry[name]), f"{entry[name]['listings']:g}", *last]


def _minio(data: Json) -> Rows:
    yield ["Work", "Requests", "Downloaded", "Uploaded", "Archive", "Uploads at once", "Reads during an upload"]
    for work, entry in _entries(data, "minio"):
        overlap = [f"{entry[name]:,}" for name in ("most_uploads", "reads_during_uploads")]
        yield [work.title, *_moved(entry), _size(entry["stored"]), *overlap]


def _cluster(data: Json) -> Rows:
    yield ["Work", "`tableMaxNumTasks`", "Pods at once", "Seconds", "From, to"]
    for entry in data.get("cluster", {}).values():
        work = WORKS[entry["work"]]
        span = "dropping the file, `processedInputFiles`" if work.kind == "purge" else "the trigger, `Complete`"
        yield [work.title, str(entry["most_pods"]), str(entry["pods"]), f"{entry['seconds']:.1f}", span]


def _table(rows: Sequence[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [rows[0], ["-" * width for width in widths], *rows[1:]]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


_TABLES = [
    ("works", "Against the peers", _targets),
    ("works", "Time, memory and size", _details),
    ("rights", "Finding, redacting and tracing", _rights),
    ("restores", "Restoring Avro", _restores),
    ("merge", "Merging", _merge),
    ("tenfold", "Ten times the rows", _tenfold),
    ("segments", "Many segments", _segments),
    ("minio", "On MinIO", _minio),
    ("cluster", "On a cluster", _cluster),
]
SECTIONS = list(dict.fromkeys(section for section, _, _ in _TABLES))


def markdown(data: Json, sections: Sequence[str]) -> str:
    blocks = [f"{data['events']:,} events on {data['machine']}."]
    ours = [
        entry
        for section in sections
        for name, entry in data.get(section, {}).items()
        if section != "works" or name.endswith(SEGMENTRY)
    ]
    if len(builds := {entry["binary"] for entry in ours}) > 1:
        blocks.append(f"These figures are from {len(builds)} different builds of Segmentry.")
    for section, title, rows in _TABLES:
        if section in sections and len(table := list(rows(data))) > 1:
            blocks += [f"### {title}", _table(table)]
    return "\n\n".join(blocks) + "\n"
