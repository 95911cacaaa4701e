"""Record keys: one at a time, for a whole table, and by a store's layout."""

import functools
import json
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, Literal, TypeAlias

from . import _native
from ._capsules import LayoutCapsule
from ._columns import is_a
from ._native import parse_key, partition_key
from ._tables import ColumnChoice, Events, Roles, keywords_for_flags, whole_batch

__all__ = ["Layout", "Partitioner", "cover", "parse_key", "partition_key", "partition_keys"]

Partitioner: TypeAlias = Literal["murmur2", "crc32", "fnv1a", "fnv1a-masked"]


def partition_keys(
    events: Events,
    resolution: int,
    *,
    lat: str | None = None,
    lon: str | None = None,
    threads: int = 0,
) -> Any:
    """Every event's key, in a container like the one that the events came in.

    pandas and Polars give a Series of strings, PyArrow an array of strings, NumPy an array of
    bytes, and anything else a list of bytes. A row without a valid position gets a null, or b""
    in NumPy.
    """
    return _plain_layout(resolution).keys(events, lat=lat, lon=lon, threads=threads)


@functools.cache
def _plain_layout(resolution: int) -> "Layout":
    return Layout.at(resolution)


def cover(cell: str | bytes, resolution: int) -> dict[str, float]:
    """The cells of another resolution that overlap or touch a cell, with their shares of it."""
    return dict(zip(*_native.cover(cell, resolution), strict=True))


@dataclass(frozen=True)
class _ArrowKeys:
    capsules: tuple[object, object]

    def __arrow_c_array__(self, requested_schema: object = None) -> tuple[object, object]:
        return self.capsules


class Layout:
    """All that a producer needs in order to key an event. It never changes, and can be pickled."""

    def __init__(self, handle: LayoutCapsule) -> None:
        self._handle = handle

    @classmethod
    def at(
        cls, resolution: int, *, partitioner: Partitioner = "murmur2", bare_keys: bool = False
    ) -> "Layout":
        return cls(_native.layout_at(resolution, partitioner, bare_keys))

    @classmethod
    def from_json(cls, text: str | bytes) -> "Layout":
        return cls(_native.layout_from_json(text))

    def to_json(self) -> str:
        return _native.layout_to_json(self._handle)

    def __reduce__(self) -> tuple[Any, ...]:
        return Layout.from_json, (self.to_json(),)

    def __repr__(self) -> str:
        return f"<Layout {self.version}: resolution {self.resolution}, target {self.target}>"

    @functools.cached_property
    def _members(self) -> dict[str, Any]:
        return dict(json.loads(self.to_json()))

    @property
    def version(self) -> int:
        return int(self._members["version"])

    @property
    def resolution(self) -> int:
        return int(self._members["resolution"])

    @property
    def target(self) -> int | None:
        """The resolution being migrated to."""
        return self._members.get("target")

    @functools.cached_property
    def cutover(self) -> frozenset[str]:
        """The regions that are keyed at the target."""
        return frozenset(self._members["cutover"])

    @property
    def salts(self) -> Mapping[str, int]:
        """Each salted cell's number of buckets."""
        return MappingProxyType(self._members["salts"])

    @property
    def partitioner(self) -> str:
        return str(self._members["partitioner"])

    def key(self, lat: float, lon: float, asset: object = None) -> bytes:
        """The asset decides the bucket in a salted cell."""
        return _native.layout_key(self._handle, lat, lon, asset)[0]

    def partition(self, key: str | bytes, partitions: int) -> int:
        """Where the topic's partitioner sends the key."""
        return _native.partition_of(key, partitions, self.partitioner)

    def keys(
        self,
        events: Events,
        *,
        lat: str | None = None,
        lon: str | None = None,
        asset: ColumnChoice = None,
        threads: int = 0,
    ) -> Any:
        """As partition_keys(), following the cutover set and the salted cells."""
        with keywords_for_flags():
            batch = whole_batch(events, Roles(lat, lon, asset=asset if self.salts else False))
            keys = functools.partial(_native.layout_keys, self._handle, batch.table(), threads)
            return _in_kind(events, keys)


def _in_kind(events: Events, keys: "functools.partial[Any]") -> Any:
    like: Any = next(iter(events.values()), None) if isinstance(events, Mapping) else events
    if is_a(like, "polars", "DataFrame", "Series"):
        return sys.modules["polars"].Series("key", _ArrowKeys(keys("views")))
    if is_a(like, "pyarrow", "Table", "RecordBatch", "RecordBatchReader", "Array", "ChunkedArray"):
        return sys.modules["pyarrow"].array(_ArrowKeys(keys("offsets")))
    if is_a(like, "pandas", "DataFrame", "Series"):
        pandas = sys.modules["pandas"]
        if pyarrow := sys.modules.get("pyarrow"):
            strings = pyarrow.chunked_array([pyarrow.array(_ArrowKeys(keys("offsets")))])
            values = pandas.arrays.ArrowStringArray(strings)
        else:
            values = pandas.array([key and key.decode() for key in keys("list")], "string")
        return pandas.Series(values, index=like.index, name="key")
    if is_a(like, "numpy", "ndarray"):
        padded, width = keys("padded")
        return sys.modules["numpy"].frombuffer(padded, f"S{width}")
    return keys("list")
