"""From the caller's events, in whatever container, to native tables with a column in each role."""

import contextlib
import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from . import _native
from ._capsules import Column, Table
from ._columns import Reading, is_a, native_column
from .errors import InputError

Events: TypeAlias = Any
"""A pandas, Polars or PyArrow table, any Arrow stream, a dict of columns, a NumPy array of pairs or
of records, or an iterable of (lat, lon) pairs, dicts or named tuples."""

ColumnChoice: TypeAlias = str | Literal[False] | None
"""A column's name, None to find it by its usual names, or False to do without it."""

DateOrder: TypeAlias = Literal["dmy", "mdy"] | None

# Positions in the library's list of roles, which the store's fields continue.
LAT, LON, TIME, DATE, ASSET, ID = range(6)

BATCH_ROWS = 1 << 20


@dataclass(frozen=True)
class Roles:
    """Which columns to read."""

    lat: str | None = None
    lon: str | None = None
    time: ColumnChoice = False
    asset: ColumnChoice = False
    id: ColumnChoice = False
    tile: ColumnChoice = False
    tile_version: str | None = None
    fields: dict[str, str] = field(default_factory=dict)
    date_order: DateOrder = None

    def find(self, names: Sequence[object]) -> list[int | None]:
        """Where each role's column stands among the names."""
        optional = (self.time, self.asset, self.id, self.tile)
        asked = tuple(name or None for name in (self.lat, self.lon, *optional, self.tile_version))
        wanted = tuple(name is not False for name in optional)
        return _native.choose_columns([str(name) for name in names], asked, wanted, self.fields)


@dataclass(frozen=True)
class Batch:
    columns: tuple[Column | None, ...]
    names: tuple[str | None, ...]
    roles: Roles

    def table(self, first_row: int = 0) -> Table:
        return self.columns, self.roles.fields, self.roles.date_order, first_row


@contextlib.contextmanager
def keywords_for_flags(asset: str = "asset") -> Iterator[None]:
    """Respells the command's flags in a message, since here they are keyword arguments.

    `asset` is the keyword that named the column in that role.
    """
    try:
        yield
    except InputError as error:
        message = re.sub(
            r"(?<!\S)--([a-z][a-z_-]*)", _keyword, str(error).replace("--asset", f"--{asset}")
        )
        raise type(error)(message) from None


def _keyword(flag: re.Match[str]) -> str:
    name = flag[1].replace("-", "_")
    return f"`{'window_seconds' if name in ('duration', 'window') else name}`"


def batches(events: Events, roles: Roles, rows: int = BATCH_ROWS) -> Iterator[Batch]:
    """What is in memory already is one batch. A stream or an iterator is read `rows` at a time."""
    if whole := _named_columns(events):
        names, values_of = whole
        yield _batch(names, roles, lambda at, reading: native_column(values_of(at), reading))
    elif hasattr(events, "__arrow_c_stream__"):
        yield from _stream_batches(events.__arrow_c_stream__(), roles, rows)
    elif isinstance(events, list):
        yield from [_row_batch(events, roles)] if events else []
    elif isinstance(events, Iterable) and not isinstance(events, str | bytes):
        remaining = iter(events)
        while some := list(itertools.islice(remaining, rows)):
            yield _row_batch(some, roles)
    else:
        raise TypeError(
            "events are a DataFrame, an Arrow table or stream, a dict of columns or a list of "
            f"rows, not {type(events).__name__}"
        )


def whole_batch(events: Events, roles: Roles) -> Batch:
    """All of the events at once."""
    for batch in batches(events, roles, rows=2**62):
        return batch
    # Having no rows, it cannot lack a column.
    return whole_batch({"lat": [], "lon": []}, Roles())


def _batch(names: Sequence[object], roles: Roles, read: Callable[[int, Reading], Column]) -> Batch:
    found = roles.find(names)
    readings: dict[int, Reading] = {LAT: "lat", LON: "lon"}
    columns: list[Column | None] = []
    for role, at in enumerate(found):
        try:
            columns.append(None if at is None else read(at, readings.get(role, "text")))
        except InputError as error:
            raise InputError(f'column "{names[at or 0]}": {error}') from None
    return Batch(
        tuple(columns), tuple(None if at is None else str(names[at]) for at in found), roles
    )


def _named_columns(events: Any) -> tuple[Sequence[object], Callable[[int], object]] | None:
    """Taking columns one by one leaves the unused ones unconverted."""
    if isinstance(events, Mapping):
        return list(events), list(events.values()).__getitem__
    if is_a(events, "polars", "DataFrame"):
        return events.columns, events.to_series
    if is_a(events, "pyarrow", "Table", "RecordBatch"):
        return events.column_names, events.column
    if is_a(events, "pandas", "DataFrame"):
        return _pandas_columns(events)
    if not is_a(events, "numpy", "ndarray"):
        return None
    if names := events.dtype.names:
        return names, lambda at: events[names[at]]
    if events.shape[1:] != (2,):
        raise InputError(f"an array of (lat, lon) has the shape (n, 2), not {events.shape}")
    return ["lat", "lon"], lambda at: events[:, at]


def _pandas_columns(frame: Any) -> tuple[Sequence[object], Callable[[int], object]]:
    """The index counts as columns too, since times are often kept there."""
    width, names, levels = len(frame.columns), list(frame.columns), []
    for level, name in enumerate(frame.index.names):
        if name is None and is_a(frame.index, "pandas", "DatetimeIndex"):
            name = "index time"
        if name is not None and name not in names:
            names.append(name)
            levels.append(level)
    return (
        names,
        lambda at: (
            frame.iloc[:, at] if at < width else frame.index.get_level_values(levels[at - width])
        ),
    )


def _stream_batches(stream: object, roles: Roles, rows: int) -> Iterator[Batch]:
    names = _native.stream_names(stream)
    wanted = roles.find(names)
    while True:
        count, columns = _native.stream_read(stream, wanted, rows)
        if count > 0:
            yield _batch(names, roles, lambda at, _: columns[at])  # noqa: B023
        if count < rows:
            return


def _row_batch(rows: list[Any], roles: Roles) -> Batch:
    if isinstance(rows[0], Mapping):
        keys = list(dict.fromkeys(itertools.chain.from_iterable(rows)))
        return _batch(keys, roles, lambda at, way: _native.column_from_objects(rows, way, keys[at]))
    # A Spark Row has __fields__.
    names = getattr(rows[0], "_fields", None) or getattr(rows[0], "__fields__", ["lat", "lon"])
    return _batch(
        names, roles, lambda at, way: _native.column_from_objects(rows, way, at, len(names))
    )
