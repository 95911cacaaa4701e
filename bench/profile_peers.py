"""The peak table as each peer would compute it, on every core.

Usage: python profile_peers.py PEER FILE

A line of the table is: resolution, active cells, hottest cell, its most events in a minute.
Each peer imports only what it needs, because the whole process is timed.
"""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from harness import time_call

RESOLUTIONS = range(4, 11)


def read_with_polars(path: Path) -> Any:
    import polars as pl

    time = pl.col("timestamp")
    if path.suffix == ".parquet":
        rows = pl.scan_parquet(path)
    elif path.suffix == ".csv":
        rows = pl.scan_csv(path, schema_overrides={"timestamp": pl.Datetime("ms", "UTC")})
    else:
        rows = pl.scan_ndjson(path)
        time = time.str.to_datetime("%Y-%m-%dT%H:%M:%S%.3fZ", cache=False)
    minute = (time.dt.epoch("s") // 60).cast(pl.Int32)
    return rows.select("latitude", "longitude", minute=minute).collect()


def peak_line(resolution: int, cells: Any) -> Any:
    import polars as pl

    count = pl.col("len")
    return (
        cells.group_by("cell", "minute")
        .len()
        .select(
            resolution=resolution,
            active=pl.col("cell").n_unique(),
            hottest=pl.col("cell").filter(count == count.max()).min(),
            peak=count.max(),
        )
    )


def with_polars_h3(path: Path) -> str:
    import polars as pl
    from polars_h3 import latlng_to_cell

    rows = read_with_polars(path).lazy()
    lines = [
        peak_line(each, rows.select("minute", cell=latlng_to_cell("latitude", "longitude", each)))
        for each in RESOLUTIONS
    ]
    return str(pl.concat(lines).collect().write_csv(include_header=False))


def with_h3ronpy(path: Path) -> str:
    import polars as pl
    from h3ronpy.vector import coordinates_to_cells

    rows = read_with_polars(path)
    lat, lon = rows["latitude"].to_numpy(), rows["longitude"].to_numpy()

    def line(resolution: int) -> Any:
        cells = pl.Series(coordinates_to_cells(lat, lon, resolution))
        return peak_line(resolution, rows.lazy().select("minute", cell=cells)).collect()

    with ThreadPoolExecutor() as pool:
        return str(pl.concat(pool.map(line, RESOLUTIONS)).write_csv(include_header=False))


def with_clickhouse(path: Path) -> str:
    import chdb

    kind = {".parquet": "Parquet", ".csv": "CSVWithNames", ".jsonl": "JSONEachRow"}[path.suffix]
    columns = "timestamp DateTime64(3), latitude Float64, longitude Float64"
    query = f"""
        SELECT resolution, uniqExact(cell), argMin(cell, (-events, cell)), max(events)
        FROM (
            SELECT resolution, geoToH3(latitude, longitude, resolution) AS cell,
                   intDiv(toUInt32(timestamp), 60) AS minute, count() AS events
            FROM file('{path}', {kind}, '{columns}')
            ARRAY JOIN {list(RESOLUTIONS)} AS resolution
            GROUP BY resolution, cell, minute)
        GROUP BY resolution ORDER BY resolution
        SETTINGS date_time_input_format = 'best_effort'"""
    return str(chdb.query(query, "CSV"))


def bare_scan(path: Path) -> str:
    """No table, but the seconds that DuckDB takes to read the three columns once it has started."""
    import duckdb

    reader = "read_csv" if path.suffix == ".csv" else "read_json"
    query = f"SELECT sum(latitude), sum(longitude), max(timestamp) FROM {reader}(?)"
    return str(time_call(lambda: duckdb.execute(query, [str(path)]).fetchnumpy()).seconds)


PEERS = {"polars-h3": with_polars_h3, "h3ronpy": with_h3ronpy, "ClickHouse": with_clickhouse}

if __name__ == "__main__":
    print({**PEERS, "scan": bare_scan}[sys.argv[1]](Path(sys.argv[2])))
