"""Which resolution a stream needs, measured on a sample of its events."""

import contextlib
import json
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, TypedDict, Unpack

from . import _native
from ._capsules import ProfilerCapsule, ProfileResult
from ._notebook import framed
from ._tables import (
    ASSET,
    LAT,
    LON,
    TIME,
    ColumnChoice,
    DateOrder,
    Events,
    Roles,
    batches,
    keywords_for_flags,
)
from .errors import InputError, StateError
from .keys import Partitioner

RESOLUTIONS = range(4, 11)
_NOTHING_SAVED = b"nothing"
# A profiler holds megabytes, which is more than the cells of fewer rows take.
_ROWS_HELD = range(10_000, 10_000_001)


@dataclass(frozen=True)
class ResolutionProfile:
    """One resolution's figures. Rates are events a second, in each cell's busiest window."""

    resolution: int
    active_cells: int
    hottest_cell: str
    hottest_rate: float
    p99_rate: float
    fits: bool


class Limits(TypedDict, total=False):
    capacity: float | None
    """Events a second that one consumer can take; 1200 is assumed."""
    utilisation: float | None
    """The share of the capacity to use; 0.75 is assumed."""
    max_cells: int | None
    """The most active cells; 100,000 is assumed."""


class ProfileOptions(Limits, total=False):
    lat: str | None
    lon: str | None
    time: ColumnChoice
    asset: ColumnChoice
    """The vehicle or device. With it, a point source gets a salting proposal."""
    salt_by: str | None
    """A column to split hot cells on, in place of the asset."""
    date_order: DateOrder
    scale: float
    """Multiplies every rate: 100 for a sample of 1% of the traffic."""
    partitions: int
    consumers: int
    partitioner: Partitioner
    current: int
    """Today's resolution, to judge beside the candidates."""
    bare_keys: bool
    """Today's keys have no prefix."""
    threads: int


class Profile(list[ResolutionProfile]):
    """The figures of each resolution, coarsest first, and the report that goes with them."""

    events: int
    rejected: int
    chosen: int | None
    """The coarsest resolution that fits."""
    reason: str
    warnings: list[str]

    def __init__(
        self, result: ProfileResult, finish_with_cells: Callable[[], ProfileResult] | None = None
    ) -> None:
        self._finish_with_cells = finish_with_cells
        self._report, rows, (chosen, self.reason), self.events, rejections, self.warnings = result
        self._rows = [ResolutionProfile(*row) for row in rows]
        super().__init__(self._rows)
        self.chosen = chosen if chosen >= 0 else None
        self.rejections = dict(rejections)
        self.rejected = sum(self.rejections.values())

    def _render_cells(self, form: str, resolution: int | None = None) -> str:
        if finish := self._finish_with_cells:
            self._report, self._finish_with_cells = finish()[0], None
        return _native.profile_render(self._report, form, _or_none(resolution))

    def to_dict(self) -> dict[str, Any]:
        """What `hexshift profile --json` prints."""
        return dict(json.loads(_native.profile_render(self._report, "json")))

    def to_html(self) -> str:
        """One self-contained page."""
        return self._render_cells("html")

    def to_geojson(self, resolution: int | None = None) -> str:
        """Every active cell with its rates, by default at the recommended resolution."""
        return self._render_cells("geojson", resolution)

    def to_csv(self, resolution: int | None = None) -> str:
        """The same cells as CSV."""
        return self._render_cells("csv", resolution)

    def __str__(self) -> str:
        return _native.profile_render(self._report, "table")

    def _repr_html_(self) -> str:
        return framed(self.to_html())

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy is a plain list, without the report."""
        return list, (list(self),)


def _or_none(resolution: int | None) -> int:
    return -1 if resolution is None else resolution


def _limits(options: Limits) -> tuple[float, float, int]:
    """The library reads a zero as "assume the default", so a given zero must not reach it."""
    given = options.get("capacity"), options.get("utilisation"), options.get("max_cells")
    if 0 in given:
        raise InputError("capacity, utilisation and max_cells must be above 0")
    return given[0] or 0, given[1] or 0, given[2] or 0


def _check_keywords(options: Iterable[str], known: frozenset[str]) -> None:
    if unknown := sorted(set(options) - known):
        raise TypeError(f"unexpected keyword {unknown[0]!r}; use any of {', '.join(sorted(known))}")


class Profiler:
    """A profile built from any number of batches, which can be saved and merged exactly.

    It takes the arguments of profile(). Threads may share it.
    """

    def __init__(
        self,
        window_seconds: float | None = None,
        resolutions: Iterable[int] = RESOLUTIONS,
        **options: Unpack[ProfileOptions],
    ) -> None:
        _check_keywords(options, ProfileOptions.__optional_keys__)
        candidates = set(resolutions)
        if not candidates or not candidates <= set(range(16)):
            raise InputError(f"resolutions are from 0 to 15, not {sorted(candidates)}")
        if window_seconds is not None and not 1e-6 <= window_seconds < 1e12:
            raise InputError(f"window_seconds must be above 0, not {window_seconds}")
        self._roles = Roles(
            options.get("lat"),
            options.get("lon"),
            options.get("time"),
            options.get("salt_by") or options.get("asset"),
            date_order=options.get("date_order"),
        )
        self._names: tuple[str | None, ...] = (None,) * 4
        self._rows = 0
        self._is_partly_added = False
        self._lock = threading.Lock()
        self._handle: ProfilerCapsule | None = None
        self._window_us = round((window_seconds or 0) * 1e6)
        self._resolutions = sum(1 << int(resolution) for resolution in candidates)
        self._options = options

    @contextlib.contextmanager
    def _turn(self) -> Iterator[None]:
        with self._lock, keywords_for_flags("salt_by" if self._options.get("salt_by") else "asset"):
            if self._is_partly_added:
                raise StateError("an earlier batch was only partly added; start a new profile")
            yield

    def _started(self, has_assets: bool) -> ProfilerCapsule:
        """The first batch or partial profile shows whether there are assets to follow."""
        if self._handle is None:
            options = self._options
            self._has_assets = has_assets
            self._handle = _native.profile_new(
                self._resolutions,
                self._window_us,
                has_assets,
                bool(options.get("salt_by")),
                _limits(options),
                options.get("scale", 1),
                options.get("partitions", 0),
                options.get("consumers", 0),
                options.get("partitioner", "murmur2"),
                _or_none(options.get("current")),
                options.get("bare_keys", False),
                options.get("threads", 0),
            )
        return self._handle

    def add(self, events: Events) -> None:
        """Adds a batch, in any order. The GIL is released meanwhile."""
        with self._turn():
            for batch in batches(events, self._roles):
                handle = self._started(batch.names[ASSET] is not None)
                self._is_partly_added = True
                self._rows += _native.profile_add(handle, batch.table(self._rows))
                self._names = tuple(batch.names[role] for role in (LAT, LON, TIME, ASSET))
            self._is_partly_added = False

    def save(self) -> bytes:
        """The counts so far, for merge() in any process with this version of hexshift."""
        with self._turn():
            if self._handle is None:
                return _NOTHING_SAVED
            return _native.profile_save(self._handle) + bytes([self._has_assets])

    def merge(self, saved: bytes) -> None:
        """Adds what another profiler saved. It had the same window and resolutions."""
        if saved != _NOTHING_SAVED:
            with self._turn():
                _native.profile_merge(self._started(saved[-1:] == b"\1"), bytes(saved[:-1]))

    def result(self) -> Profile:
        """The profile so far. More may be added afterwards."""
        return _told(Profile(self._finish()))

    def _finish(self, keep_cells: bool = True) -> ProfileResult:
        with self._turn():
            if self._handle is None:
                raise InputError("the sample has no events")
            return _native.profile_finish(self._handle, ("the sample", *self._names), keep_cells)


def _told(result: Profile) -> Profile:
    if result.rejected:
        reasons = ", ".join(f"{why}: {count:,}" for why, count in result.rejections.items())
        warnings.warn(f"some rows were left out of the profile ({reasons})", stacklevel=3)
    return result


def profile(
    sample: Events,
    window_seconds: float | None = None,
    resolutions: Iterable[int] = RESOLUTIONS,
    **options: Unpack[ProfileOptions],
) -> Profile:
    """Buckets the sample's events at each resolution.

    A cell's rate is its largest count in one window, divided by the window. With timestamps,
    windows are 60 s unless `window_seconds` says otherwise. A sample without them, such as a list
    of (lat, lon), is one window, and `window_seconds` is how long it took to collect.
    """
    profiler = Profiler(window_seconds, resolutions, **options)
    profiler.add(sample)
    if profiler._rows not in _ROWS_HELD:
        return _told(Profile(profiler._finish()))
    # Listing every cell can take longer than the profile, so it waits until a map is asked for.
    return _told(Profile(profiler._finish(keep_cells=False), profiler._finish))


def choose(profiles: Iterable[ResolutionProfile], **limits: Unpack[Limits]) -> int:
    """The coarsest resolution that fits. If none does, a ValueError names the cause.

    The limits that plain rows were judged by help to name it. A Profile knows its own.
    """
    _check_keywords(limits, Limits.__optional_keys__)
    if isinstance(profiles, Profile) and profiles == profiles._rows:
        chosen, reason = _or_none(profiles.chosen), profiles.reason
    else:
        rows = tuple(
            (row.resolution, row.active_cells, str(row.hottest_cell), row.hottest_rate, row.fits)
            for row in profiles
        )
        chosen, reason = _native.profile_choose(rows, _limits(limits))
    if chosen < 0:
        with keywords_for_flags():
            raise InputError(reason)
    return chosen
