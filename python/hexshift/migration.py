"""Moving a store's regions to another resolution, beside running consumers."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Literal, TypeAlias

from . import _native
from ._capsules import WaveRequest
from ._notebook import framed
from .errors import InputError
from .store import Store

Phase: TypeAlias = Literal["none", "running", "abandoning", "closing"]
Progress: TypeAlias = Callable[[int, int], object]
"""Called with the work done and in all. An exception from it stops the work cleanly."""

_PHASES: tuple[Phase, ...] = ("none", "running", "abandoning", "closing")


@dataclass(frozen=True)
class Region:
    """A cell of the old resolution."""

    cell: str
    moved: bool
    moving: bool
    event_count: int
    estimated_count: int


@dataclass(frozen=True)
class Wave:
    regions: list[str]
    traffic_share: float
    hottest_rate: float
    event_count: int
    estimated_count: int
    """How much of the count is an estimate once it has moved."""
    peak_bytes: int
    move_seconds: float


@dataclass(frozen=True)
class RunStatus:
    stage: str
    wave: int
    waves: int
    regions_done: int
    regions_total: int
    soak_seconds_left: float
    reason: str


@dataclass(frozen=True)
class MigrationStatus:
    phase: Phase
    resolution: int
    target: int | None
    started: datetime | None
    last_cutover: datetime | None
    run: RunStatus
    """What the latest run last said of itself."""


class Migration:
    """The steps of `hexshift migrate`. Any of them may be interrupted and called again."""

    def __init__(self, store: Store) -> None:
        # Each call takes a handle of its own, so a long run keeps nobody waiting.
        self._handle = store._handle.another

    def start(self, to: int) -> None:
        self._handle().call(_native.migrate_start, to)

    def plan(
        self,
        to: int | None = None,
        *,
        regions: Iterable[str] | None = None,
        above_rate: float = 0,
        limit: int | None = None,
    ) -> list[Wave]:
        """The waves, quietest first. It changes nothing, and with `to` works before start()."""
        request = _request(to, regions, above_rate, limit, None, None)
        return [Wave(*wave) for wave in self._handle().call(_native.migrate_plan, request)]

    def run(
        self,
        *,
        regions: Iterable[str] | None = None,
        above_rate: float = 0,
        limit: int | None = None,
        soak_seconds: float | None = None,
        duty: float | None = None,
        progress: Callable[[RunStatus], object] | None = None,
        lag: Callable[[], int | None] | None = None,
    ) -> RunStatus:
        """Moves, soaks and checks each wave. A wave that fails its check is rolled back.

        It takes the named `regions`, those above a rate, or the `limit` quietest. The default soak
        is five minutes while events arrive. `lag` gives the consumers' lag in records, or None if
        unknown, and the next wave is held while that grows. While events arrive, it works `duty` of
        the time (0.4) and rests otherwise.
        """
        request = _request(None, regions, above_rate, limit, soak_seconds, duty)
        report = (lambda status: progress(RunStatus(*status))) if progress else None
        return RunStatus(*self._handle().call(_native.migrate_run, request, report, lag))

    def move(self, regions: Iterable[str], *, progress: Progress | None = None) -> None:
        """Moves regions at once, without a soak."""
        self._handle().call(_native.migrate_move, _cells(regions), True, progress)

    def rollback(self, regions: Iterable[str], *, progress: Progress | None = None) -> None:
        """Moves regions back exactly, with every event since."""
        self._handle().call(_native.migrate_move, _cells(regions), False, progress)

    def rollback_all(self, *, progress: Progress | None = None) -> None:
        self._handle().call(_native.migrate_rollback_all, progress)

    def abandon(self) -> None:
        """Ends a migration in which no region is moved."""
        self._handle().call(_native.migrate_abandon)

    def finish(self, *, progress: Progress | None = None) -> None:
        """The point of no return. It refuses while regions remain."""
        self._handle().call(_native.migrate_finish, progress)

    def status(self) -> MigrationStatus:
        handle = self._handle()
        phase, resolution, target, started_us, cutover_us = handle.call(_native.migration_of)
        return MigrationStatus(
            _PHASES[phase],
            resolution,
            target if target >= 0 else None,
            _time(started_us),
            _time(cutover_us),
            RunStatus(*handle.call(_native.mover_of)),
        )

    def regions(self) -> list[Region]:
        return [Region(*region) for region in self._handle().call(_native.migration_regions)]

    def to_html(self) -> str:
        """One self-contained page of progress by region."""
        return self._handle().call(_native.migration_html)

    def _repr_html_(self) -> str:
        return framed(self.to_html())


def _time(time_us: int | None) -> datetime | None:
    if time_us is None:
        return None
    return datetime.fromtimestamp(0, UTC) + timedelta(microseconds=time_us)


def _cells(regions: Iterable[str]) -> list[str]:
    return [regions] if isinstance(regions, str) else list(regions)


def _request(
    to: int | None,
    regions: Iterable[str] | None,
    above_rate: float,
    limit: int | None,
    soak_seconds: float | None,
    duty: float | None,
) -> WaveRequest:
    if min(above_rate, limit or 0, soak_seconds or 0) < 0:
        raise InputError("above_rate, limit and soak_seconds cannot be negative")
    cells = [] if regions is None else _cells(regions)
    # To the library no names means every region, which an empty list must not.
    most = 0 if regions is not None and not cells else -1 if limit is None else limit
    soak_us = -1 if soak_seconds is None else round(soak_seconds * 1e6)
    return -1 if to is None else to, cells, above_rate, most, soak_us, duty
