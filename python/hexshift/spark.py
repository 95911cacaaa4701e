"""Profiles of Spark DataFrames. Executors count their own events, and only the counts travel."""

from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, Unpack

from ._tables import ASSET, DATE, LAT, LON, TIME
from .profiles import RESOLUTIONS, Profile, ProfileOptions, Profiler

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

_PARTIALS = "partial binary"


def profile(
    frame: "DataFrame",
    window_seconds: float | None = None,
    resolutions: Iterable[int] = RESOLUTIONS,
    *,
    merge_tasks: int = 0,
    **options: Unpack[ProfileOptions],
) -> Profile:
    """As hexshift.profile(), with the same result however the frame is partitioned.

    Each task sends one partial profile to the driver. With `merge_tasks`, that many tasks merge
    them first, which suits frames whose partitions' counts would exceed spark.driver.maxResultSize.
    """
    candidates = list(resolutions)
    total = Profiler(window_seconds, candidates, **options)
    paths = list(_paths(frame.schema))
    with total._turn():
        found = total._roles.find([".".join(path) for path in paths])
    used = {role: paths[at] for role, at in enumerate(found) if at is not None}
    total._names = tuple(".".join(used.get(role, ())) or None for role in (LAT, LON, TIME, ASSET))
    total._started(has_assets=ASSET in used)

    aliases = {LAT: "lat", LON: "lon", TIME: "time", DATE: "date", ASSET: "asset"}
    events = frame.select(
        *(frame[_quoted(path)].alias(aliases[role]) for role, path in used.items())
    )
    # Spark already runs a task on every core.
    on_executors: ProfileOptions = {**options, "threads": 1, "lat": None, "lon": None}
    on_executors["time"] = "date,time" if DATE in used else None
    on_executors["asset"] = on_executors["salt_by"] = None

    def task(feed: Callable[[Profiler, Any], None]) -> Callable[[Iterable[Any]], Iterator[Any]]:
        def run(batches: Iterable[Any]) -> Iterator[Any]:
            import pyarrow

            part = Profiler(window_seconds, candidates, **on_executors)
            for batch in batches:
                feed(part, batch)
            yield pyarrow.record_batch({"partial": [part.save()]})

        return run

    partials = events.mapInArrow(task(Profiler.add), _PARTIALS)
    if merge_tasks > 0:
        partials = partials.repartition(merge_tasks).mapInArrow(task(_merge_batch), _PARTIALS)
    for (partial,) in partials.collect():
        total.merge(partial)
    return total.result()


def _merge_batch(profiler: Profiler, batch: Any) -> None:
    for partial in batch.column(0):
        profiler.merge(partial.as_py())


def _paths(struct: Any, prefix: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    for member in struct.fields:
        if member.dataType.typeName() == "struct":
            yield from _paths(member.dataType, (*prefix, member.name))
        else:
            yield (*prefix, member.name)


def _quoted(path: tuple[str, ...]) -> str:
    return ".".join("`" + part.replace("`", "``") + "`" for part in path)
