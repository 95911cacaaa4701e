"""DuckDB's side of the input suite, in a process of its own so that the suite stays small.

Usage: python input_peer.py write CASE EVENTS.parquet FOLDER
       python input_peer.py scan CASE FOLDER
"""

import sys
from dataclasses import dataclass
from pathlib import Path

from harness import time_call

PLAIN = "event_id, vehicle_id, timestamp, latitude, longitude"
OTHERS = "event_id, vehicle_id, latitude, longitude"
NOTES = ", ".join(f"'a \"note\", ' || (n * {i} % 97) AS note{i}" for i in range(20))
READINGS = ", ".join(f"n * {i} % 1013 / 8 AS reading{i}" for i in range(100))
NESTED = """
    {id: event_id, tags: ['bus', 'diesel'], trip: {route: n % 97, stops: [1, 2, 3]}} AS about,
    {id: vehicle_id, position: {latitude: latitude, longitude: longitude}} AS vehicle, timestamp"""
FEATURE = """{type: 'Feature', properties: {vehicle_id: vehicle_id, timestamp: timestamp},
    geometry: {type: 'Point', coordinates: [longitude, latitude]}}"""


@dataclass(frozen=True)
class Case:
    extension: str
    select: str = PLAIN
    events: int = 1_000_000
    files: int = 1
    options: str = ""
    values: str = "latitude, longitude, timestamp"
    read: str = "FROM {reader}($1)"


CASES = {
    "1,000 Parquet files": Case("parquet", files=1000),
    "Parquet in 2,048-row groups": Case(
        "parquet", events=4_000_000, options=", ROW_GROUP_SIZE 2048"
    ),
    "Parquet of strings": Case(
        "parquet",
        "COLUMNS(* EXCLUDE n)::VARCHAR",
        values="latitude::DOUBLE, longitude::DOUBLE, timestamp::TIMESTAMP",
    ),
    "5,000 CSV files": Case("csv", files=5000),
    "5,000 JSON Lines files": Case("jsonl", files=5000),
    "5,000 gzip CSV files": Case("csv.gz", files=5000),
    "gzip CSV": Case("csv.gz"),
    "zstd JSON Lines": Case("jsonl.zst"),
    "CSV of 125 columns": Case("csv", f"{NOTES}, {PLAIN}, {READINGS}", 200_000),
    "CSV, all quoted": Case("csv", options=", FORCE_QUOTE *"),
    "CSV, day first": Case(
        "csv",
        f"{OTHERS}, strftime(timestamp + INTERVAL 10 DAY, '%d/%m/%Y %H:%M:%S') AS timestamp",
        read="FROM read_csv($1, timestampformat = '%d/%m/%Y %H:%M:%S')",
    ),
    "JSON Lines of 125 keys": Case("jsonl", f"{NOTES}, {PLAIN}, {READINGS}", 100_000),
    "Nested JSON Lines": Case(
        "jsonl",
        NESTED,
        values="vehicle.position.latitude, vehicle.position.longitude, timestamp",
    ),
    "One JSON array": Case("json", options=", ARRAY true"),
    "GeoJSON": Case(
        "json",
        f"'FeatureCollection' AS type, list({FEATURE}) AS features",
        300_000,
        values="geometry.coordinates[2], geometry.coordinates[1], properties.timestamp",
        read="FROM (SELECT unnest(features, max_depth := 2)"
        " FROM read_json($1, maximum_object_size = 200_000_000))",
    ),
}


def format_of(case: Case) -> str:
    return case.extension.split(".")[0].removesuffix("l")


def write(case: Case, events: str, folder: str) -> None:
    import duckdb

    Path(folder).mkdir()
    duckdb.execute(
        "CREATE TABLE events AS"
        " SELECT * REPLACE (make_timestamp(epoch_us(timestamp)) AS timestamp),"
        " row_number() OVER () - 1 AS n FROM read_parquet(?)",
        [events],
    )
    each = (duckdb.sql("SELECT count(*) FROM events").fetchall()[0][0] - 1) // case.files + 1
    for file in range(case.files):
        duckdb.execute(
            f"COPY (SELECT {case.select} FROM events WHERE n BETWEEN $1 AND $1 + $2 - 1)"
            f" TO '{folder}/{file:05}.{case.extension}' (FORMAT {format_of(case)}{case.options})",
            [file * each, each],
        )


def scan(case: Case, folder: str) -> None:
    """Prints the rows, and the seconds that DuckDB takes to read them once it has started."""
    import duckdb

    rows = case.read.format(reader=f"read_{format_of(case)}")
    query = f"SELECT count(*), sum(#1), sum(#2), max(#3) FROM (SELECT {case.values} {rows})"
    found = []
    timing = time_call(lambda: found.extend(duckdb.execute(query, [f"{folder}/*"]).fetchall()))
    print(found[0][0], timing.seconds)


if __name__ == "__main__":
    action, name, *paths = sys.argv[1:]
    if action == "write":
        write(CASES[name], *paths)
    else:
        scan(CASES[name], *paths)
