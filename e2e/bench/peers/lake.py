"""Loading and erasing Parquet the lakehouse way.

    lake.py load PARTS TABLE      a Delta table with the same 16 columns, from a directory of JSON Lines files
    lake.py delta-rs CSV TABLE    deletes, then vacuums so that the old bytes are gone
    lake.py DuckDB CSV TABLE      finds the files with a match, and writes each again in its place

Prints JSON: the rows loaded or erased, and the seconds without Python's start and imports.
"""

import json
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import duckdb
from deltalake import DeltaTable, WriterProperties, write_deltalake

ZSTD = WriterProperties(compression="ZSTD", compression_level=1)


def load(parts: Path, table: Path) -> int:
    for part in sorted(parts.iterdir()):
        rows = duckdb.read_json(str(part)).project("* EXCLUDE campaign REPLACE (eventId::VARCHAR AS eventId)")
        write_deltalake(table, rows.to_arrow_table(), mode="append", writer_properties=ZSTD)
    return int(DeltaTable(table).count())


def purge_with_delta(request: Path, table: Path) -> int:
    column, *keys = request.read_text().split()
    delta = DeltaTable(table)
    metrics = delta.delete(f'"{column}" IN ({",".join(keys)})', writer_properties=ZSTD)
    delta.vacuum(retention_hours=0, enforce_retention_duration=False, dry_run=False)
    return int(metrics["num_deleted_rows"])


def purge_with_duckdb(request: Path, table: Path) -> int:
    matches = f'("{request.read_text().split()[0]}" IN (FROM read_csv($request)))'
    search = f"SELECT filename, count(*) FROM read_parquet($files) WHERE {matches} GROUP BY 1"
    hits = dict(duckdb.execute(search, {"files": f"{table}/*.parquet", "request": str(request)}).fetchall())

    def rewrite(file: str) -> None:
        options = "FORMAT parquet, COMPRESSION zstd, COMPRESSION_LEVEL 1"
        copy = f"COPY (FROM read_parquet($file) WHERE NOT {matches}) TO $new ({options})"
        duckdb.connect().execute(copy, {"file": file, "new": f"{file}.new", "request": str(request)})
        os.replace(f"{file}.new", file)

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        list(pool.map(rewrite, hits))
    return int(sum(hits.values()))


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    work = {"load": load, "delta-rs": purge_with_delta, "DuckDB": purge_with_duckdb}[sys.argv[1]]
    start = time.perf_counter()
    count = work(Path(sys.argv[2]), Path(sys.argv[3]))
    print(json.dumps({"rows": count, "seconds": time.perf_counter() - start}))
