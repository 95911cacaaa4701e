"""Times each peer on one core, on the points in memory that bench_points saved.

Usage: python points_peers.py FILE RESOLUTION
"""

import json
import os
import sys
from collections.abc import Callable
from typing import Any

from harness import time_call


def main(path: str, resolution: int) -> None:
    # The libraries size their thread pools as they load.
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    import chdb.session
    import numpy as np
    import polars as pl
    import polars_h3
    from h3ronpy.vector import coordinates_to_cells

    lat, lon, bits = np.fromfile(path).reshape(3, -1)
    expected = bits.view(np.uint64)
    points = pl.DataFrame({"lat": lat, "lon": lon, "cell": expected})
    calls: dict[str, Callable[[], Any]] = {
        "polars-h3": lambda: points.select(polars_h3.latlng_to_cell("lat", "lon", resolution)),
        "h3ronpy": lambda: coordinates_to_cells(lat, lon, resolution),
    }
    results = {}
    for name, index in calls.items():
        differing = int((index().to_numpy().ravel() != expected).sum())
        results[name] = (time_call(index).seconds, differing)

    points.write_parquet(f"{path}.parquet")
    with chdb.session.Session() as session:
        session.query("SET max_threads = 1")
        session.query(
            f"CREATE TABLE points ENGINE = Memory AS SELECT * FROM file('{path}.parquet')"
        )
        query = f"SELECT countIf(geoToH3(lat, lon, {resolution}) != cell) FROM points"
        differing = int(str(session.query(query)))
        results["ClickHouse"] = (time_call(lambda: session.query(query)).seconds, differing)
    print(json.dumps(results))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
