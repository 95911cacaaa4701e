"""Times the Python package's calls on the events of a Parquet file, as calls.c does for C.

Usage: python calls.py FILE [FOLDER]
"""

import json
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

import hexshift
import pyarrow.parquet as pq

FROM, TO, KEYED_AT = 2, 3, 9
RESOLUTIONS = range(2, 8)
BATCH = 100_000

seconds: dict[str, float] = defaultdict(float)


def timed(call: Callable[..., Any], *arguments: object, **keywords: object) -> Any:
    start = time.perf_counter()
    result = call(*arguments, **keywords)
    seconds[call.__qualname__] += time.perf_counter() - start
    return result


def key_and_profile(path: str) -> int:
    table = pq.read_table(path, columns=["latitude", "longitude", "timestamp"])
    timed(hexshift.partition_keys, table, KEYED_AT)
    result = timed(hexshift.profile, table, resolutions=RESOLUTIONS)
    timed(result.to_html)
    profiler, merged = (hexshift.Profiler(resolutions=RESOLUTIONS) for _ in range(2))
    for batch in table.to_batches(BATCH):
        timed(profiler.add, batch)
    timed(merged.merge, timed(profiler.save))
    return int(timed(merged.result).events)


def consume_and_migrate(path: str, folder: Path) -> int:
    store, copy = hexshift.Store.init(folder / "a", FROM), hexshift.Store.init(folder / "b", TO)
    consumer = hexshift.Consumer(store)
    for batch in pq.ParquetFile(path).iter_batches(BATCH):
        timed(consumer.apply, batch)
    migration = hexshift.Migration(store)
    timed(migration.plan, TO)
    migration.start(TO)
    timed(migration.run)
    timed(migration.status)
    timed(migration.finish)

    def cells() -> list[Any]:
        return list(store.cells("full"))

    cells.__qualname__ = "Store.cells"
    timed(copy.import_cells, timed(cells))
    return sum(cell["event_count"] for cell in copy.cells("counts"))


if __name__ == "__main__":
    file, *folder = sys.argv[1:]
    events = consume_and_migrate(file, Path(*folder)) if folder else key_and_profile(file)
    print(json.dumps({"events": events, "seconds": seconds}))
