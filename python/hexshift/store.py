"""The store, which holds one topic's layout and the state of its cells."""

import io
import itertools
import json
import math
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Literal, NamedTuple, Self, TypeAlias

from . import _native
from ._handles import Address, Handle
from .errors import InputError
from .keys import Layout, Partitioner

Rule: TypeAlias = Literal["sum", "max", "min", "set", "latest"]
Depth: TypeAlias = Literal["counts", "state", "full"]
CellState: TypeAlias = dict[str, Any]

_DEPTHS = {"counts": 0, "state": 1, "full": 2}
_IMPORT_LINES = 1024


class Imported(NamedTuple):
    imported: int
    unchanged: int


class Store:
    """A folder (LMDB), or a redis:// or valkey:// URL. Threads and forked children may share it.

    Each topic has a `namespace` of its own. A server that may lose or evict what it has
    acknowledged is refused without `allow_volatile`.
    """

    def __init__(
        self,
        location: str | os.PathLike[str],
        *,
        namespace: str | None = None,
        allow_volatile: bool = False,
    ) -> None:
        self._handle = Handle(Address(os.fspath(location), namespace, False, allow_volatile))

    @classmethod
    def init(
        cls,
        location: str | os.PathLike[str] | None,
        resolution: int,
        *,
        fields: Mapping[str, Rule] | None = None,
        retry_window_seconds: float | None = None,
        partitioner: Partitioner = "murmur2",
        bare_keys: bool = False,
        namespace: str | None = None,
        allow_volatile: bool = False,
    ) -> Self:
        """Sets a store up, or adds fields to one. With no location it is private and in memory.

        The retry window is an hour in a new store, and otherwise stays as it was.
        """
        layout = Layout.at(resolution, partitioner=partitioner, bare_keys=bare_keys)
        store = cls.__new__(cls)
        path = None if location is None else os.fspath(location)
        store._handle = Handle(Address(path, namespace, True, allow_volatile))
        window = -1 if retry_window_seconds is None else max(math.ceil(retry_window_seconds), 0)
        store._handle.call(_native.store_init, layout._handle, dict(fields or {}), window)
        return store

    def close(self) -> None:
        self._handle.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        """It shows no password."""
        return f"<Store {self._handle.label}>"

    def layout(self) -> Layout:
        layout = self._handle.call(_native.store_layout, -1)
        assert layout is not None
        return Layout(layout)

    def fields(self) -> dict[str, str]:
        """The declared fields and their fold rules."""
        return dict(self._handle.call(_native.store_fields))

    def set_salts(self, buckets: Mapping[str, int]) -> None:
        """Replaces the salted cells, as with a profile's to_dict()["composite"]["buckets"]."""
        self._handle.call(_native.store_set_salts, tuple(buckets.items()))

    def checkpoints(self) -> dict[str, int]:
        """The last offset of each partition that is known to be in the state, or -1."""
        return dict(self._handle.call(_native.store_checkpoints))

    def get(self, key: str | bytes, depth: Depth = "state") -> CellState:
        """One cell's state, as `hexshift state get` prints it. An empty cell has zero counts."""
        return dict(json.loads(self._handle.call(_native.state_read, _DEPTHS[depth], key)))

    def cells(self, depth: Depth = "state") -> Iterator[CellState]:
        """Every cell that has state. "counts" is much the cheapest, and "full" is a backup."""
        lines = self._handle.another().call(_native.state_read, _DEPTHS[depth])
        return map(json.loads, io.BytesIO(lines))

    def import_cells(self, cells: Iterable[Mapping[str, Any]]) -> Imported:
        """Adopts state: each dict has `key` and any fields. Importing one again changes nothing."""
        lines = map(json.dumps, cells)
        # A backup's first line has the checkpoints, which must not get ahead of the state.
        first = next(lines, "")
        totals, number = [], 2
        while some := list(itertools.islice(lines, _IMPORT_LINES)):
            totals.append(self._handle.call(_native.state_import, "\n".join(some), number))
            number += len(some)
        if first and number - 1 < (promised := json.loads(first).get("backup_cells", 0)):
            raise InputError(
                f"the backup is cut short: it has {number - 1} of its {promised} cells; "
                "copy or export it again"
            )
        totals.append(self._handle.call(_native.state_import, first, 1))
        return Imported(*map(sum, zip(*totals, strict=True)))
