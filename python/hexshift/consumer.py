"""Counting events into the store, once each, whether or not a migration is under way."""

import enum
import os
import time as clock
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from typing import Any, TypedDict, Unpack

from . import _native
from ._capsules import ConsumerCapsule
from ._columns import native_column
from ._tables import ColumnChoice, DateOrder, Events, Roles, keywords_for_flags, whole_batch
from .errors import InputError, StateError
from .store import Store


class Outcome(enum.StrEnum):
    """In the order of the library's hxs_outcome."""

    ADMITTED = "admitted"
    DUPLICATE = "duplicate"
    """A retry: its id came before, at another offset."""
    REDELIVERED = "redelivered"
    """This very offset was applied before, so a crash may have lost its side effects."""
    NO_POSITION = "no_position"
    NO_ID = "no_id"
    TOO_LONG = "too_long"
    """An id, asset, tile or field is longer than 4096 bytes."""
    BAD_VALUE = "bad_value"
    """The time, the tile version or a field cannot be read."""

    @property
    def rejected(self) -> bool:
        return self not in (Outcome.ADMITTED, Outcome.DUPLICATE, Outcome.REDELIVERED)


_OUTCOMES = tuple(Outcome)


class EventColumns(TypedDict, total=False):
    lat: str | None
    lon: str | None
    time: ColumnChoice
    asset: ColumnChoice
    id: ColumnChoice
    """By default `event_id`. With False, each event's partition and offset stand for its id."""
    tile: ColumnChoice
    tile_version: str | None
    date_order: DateOrder


class Consumer:
    """Threads may share it, and take turns.

    `partitions` names every partition of the source, in order, whether or not this consumer is
    assigned to it, so that no id expires while one of them lags. A name must change when offsets
    start over; hexshift.kafka.partition_names() gives such names.
    """

    def __init__(self, store: Store, partitions: Iterable[str] = ()) -> None:
        self._store = store._handle.another()
        self._handle = self._store.call(_native.consumer_new)
        self._process = os.getpid()
        self._partition_count = 0
        self.declare(partitions)

    def _turn(self) -> AbstractContextManager[object]:
        if self._process != os.getpid():
            raise StateError("a consumer cannot follow a fork; make a new one in this process")
        return self._store.lock

    def declare(self, partitions: Iterable[str]) -> None:
        """Names the partitions again, after the topic has gained some."""
        if isinstance(partitions, str):
            raise TypeError("partitions is a list of names")
        with self._turn():
            for number, name in enumerate(partitions):
                if _native.consumer_partition(self._handle, name) != number:
                    raise InputError(f"partition {number} cannot be {name!r}; keep one order")
                self._partition_count = max(self._partition_count, number + 1)

    def apply(
        self,
        events: Events,
        partitions: Sequence[int] | Any = None,
        offsets: Sequence[int] | Any = None,
        **columns: Unpack[EventColumns],
    ) -> list[Outcome]:
        """Applies a batch durably, and says what became of each event.

        `partitions` and `offsets` have an integer for each event, and offsets rise within a
        partition. After any failure the same batch is safe to apply again, and must be before a
        later one.
        """
        if (partitions is None) != (offsets is None):
            raise InputError("give both partitions and offsets, or neither")
        with self._turn():
            outcomes = self._outcomes(self._handle, events, partitions, offsets, columns)
            _native.consumer_commit(self._handle)
            _native.consumer_expire(self._handle)
        return outcomes

    def check(self, events: Events, **columns: Unpack[EventColumns]) -> list[Outcome]:
        """Which events apply() would reject; the others are ADMITTED. It changes nothing."""
        return self._outcomes(None, events, None, None, columns)

    def _outcomes(
        self,
        handle: ConsumerCapsule | None,
        events: Events,
        partitions: Any,
        offsets: Any,
        columns: EventColumns,
    ) -> list[Outcome]:
        found_by_name: dict[str, Any] = dict.fromkeys(["time", "asset", "id", "tile"])
        fields = dict(self._store.call(_native.store_fields))
        roles = Roles(**{**found_by_name, **columns}, fields=fields)
        with keywords_for_flags():
            batch = whole_batch(events, roles)
        if offsets is not None:
            partitions, offsets = (
                native_column(partitions, "whole"),
                native_column(offsets, "whole"),
            )
        needs_ids = roles.id is not False
        codes = _native.consumer_apply(handle, batch.table(), partitions, offsets, needs_ids)
        return list(map(_OUTCOMES.__getitem__, codes))

    def _checked(self, partition: int) -> int:
        if not 0 <= partition < self._partition_count:
            raise InputError(f"there is no partition {partition}; name each in Consumer()")
        return partition

    def skip_to(self, partition: int, offset: int) -> None:
        """Notes that nothing at or below the offset remains to be applied."""
        with self._turn():
            _native.consumer_skip_to(self._handle, self._checked(partition), offset)

    def mark_end(self, partition: int, end_offset: int, time: float | None = None) -> None:
        """Notes that the partition ended just before `end_offset` at `time` (now) or later.

        Ids expire only as every partition is consumed past such marks, so give one every few
        seconds, with the time at which you asked the broker.
        """
        time_us = round((clock.time() if time is None else time) * 1e6)
        with self._turn():
            _native.consumer_mark_end(self._handle, self._checked(partition), end_offset, time_us)

    def complete(self, partition: int) -> None:
        """Notes that the partition is applied to its end and will never grow, as a file is."""
        with self._turn():
            _native.consumer_complete(self._handle, self._checked(partition))
            _native.consumer_commit(self._handle)

    def idle(self) -> bool:
        """Saves what was noted and expires some ids, as apply() does. True if more are due."""
        with self._turn():
            _native.consumer_commit(self._handle)
            return _native.consumer_expire(self._handle)
