"""Moving state between resolutions in the caller's own key-value store."""

import asyncio
import copy
import hashlib
import weakref
from collections.abc import Mapping, MutableSet
from typing import Any, Protocol, TypedDict

from . import _native
from ._documents import COUNTS, Document, Fold
from .errors import InputError, StateError
from .store import Rule

RECEIPTS = "folded_from"

_LIVE_PATH = (
    "To migrate while events arrive, keep the state in a hexshift.Store and use "
    "hexshift.Migration or `hexshift migrate`"
)


class AsyncStore(Protocol):
    async def get(self, key: str, /) -> Any: ...
    async def set(self, key: str, value: Any, /) -> object: ...
    async def delete(self, key: str, /) -> object: ...


class _Receipt(TypedDict):
    """What a child keeps for each parent, written together with the share that it describes.

    Repeating a fold takes that share back first, which is why nothing doubles. A parent that is
    written anew after its deletion starts another round, and the earlier shares stay.
    """

    round: int
    digest: str | None  # of the parent; None once the share has been taken back
    parent_count: int
    last_id: str | None
    share: dict[str, int]
    estimated_sums: dict[str, int]


# Shared by every instance, since two of them may work on one store.
_locks: "weakref.WeakValueDictionary[tuple[object, ...], asyncio.Lock]" = (
    weakref.WeakValueDictionary()
)


def _lock(purpose: str, key: str) -> asyncio.Lock:
    return _locks.setdefault((asyncio.get_running_loop(), purpose, key), asyncio.Lock())


class DualResolutionState:
    """Per-cell dicts under "<resolution>:<cell>" keys, moved one parent at a time.

    `cutover` is the caller's set of the parents that have moved. `fields` gives a fold rule for
    each field beyond event_count, last_seen, dedup_keys, positions and tile_versions.
    """

    def __init__(
        self,
        store: AsyncStore,
        cutover: MutableSet[str],
        from_resolution: int = 7,
        to_resolution: int = 8,
        *,
        fields: Mapping[str, Rule] | None = None,
    ) -> None:
        if from_resolution == to_resolution:
            raise InputError("from_resolution and to_resolution must differ")
        _native.cover(_native.partition_key(0, 0, from_resolution), to_resolution)
        self.store, self.cutover = store, cutover
        self.from_resolution, self.to_resolution = from_resolution, to_resolution
        self._fold = Fold(fields or {})

    def resolution_for(self, lat: float, lon: float) -> int:
        """The resolution at which an event at this position is keyed now."""
        _, cell = _native.parse_key(_native.partition_key(lat, lon, self.from_resolution))
        return self.to_resolution if cell in self.cutover else self.from_resolution

    async def migrate_parent(self, cell: str, *, recreated: bool | None = None) -> None:
        """Folds a cell into its cover, cuts it over and deletes it. After a crash, call it again.

        If the parent changes meanwhile, it is kept and this raises StateError. `recreated` answers
        the one question that an error may ask: whether a parent that was wholly folded once has
        been deleted and written anew since.
        """
        resolution, cell = _native.parse_key(cell)
        if resolution != self.from_resolution:
            raise InputError(f"{cell} has resolution {resolution}, not {self.from_resolution}")
        key = f"{resolution}:{cell}"
        async with _lock("parent", key):
            parent = copy.deepcopy(await self.store.get(key))
            if not parent:
                self.cutover.add(cell)
                return
            self._fold.require_rules(key, parent, besides=["migrated_from", RECEIPTS])
            parts = self._fold.split(key, parent, self.to_resolution)
            receipt = await self._plan(cell, parent, parts, recreated)
            for child_key, part in parts.items():
                await self._give(child_key, cell, receipt, part, parent)
            if await self._cut_over(cell, key, parent):
                return
            for child_key in parts:
                await self._give(child_key, cell, {**receipt, "digest": None}, {}, {})
        raise StateError(
            f"{key} changed while it was being folded, so it was kept and its shares were taken "
            f"back. Stop its writers and call migrate_parent() again. {_LIVE_PATH}"
        )

    async def _plan(
        self, cell: str, parent: Document, parts: dict[str, Document], recreated: bool | None
    ) -> _Receipt:
        """Reads the cover, so that a child that cannot be merged is refused before any write."""
        earlier: list[_Receipt] = []
        for key, part in parts.items():
            child = await self.store.get(key) or {}
            self._fold.merge(key, child, part, parent)
            if cell in child.get(RECEIPTS, {}):
                earlier.append(child[RECEIPTS][cell])
        ids = next(iter(parts.values()))["dedup_keys"]
        line = self._fold.line(cell, parent)
        receipt = _Receipt(
            round=max((each["round"] for each in earlier), default=1),
            digest=hashlib.sha256(line.encode()).hexdigest()[:32],
            parent_count=sum(part["event_count"] for part in parts.values()),
            last_id=ids[-1] if ids else None,
            share={},
            estimated_sums={},
        )
        # A parent is deleted only once its whole cover holds shares of one version of it.
        versions = {(each["round"], each["digest"]) for each in earlier}
        if len(earlier) < len(parts) or len(versions) > 1:
            return receipt
        if earlier[0]["digest"] not in (None, receipt["digest"]):
            if recreated is None:
                recreated = _was_recreated(cell, earlier[0], receipt["parent_count"], ids)
            receipt["round"] += recreated
        return receipt

    async def _give(
        self, key: str, cell: str, receipt: _Receipt, part: Document, parent: Document
    ) -> None:
        """Replaces the share that the child has from this round. An empty part takes it back."""
        async with _lock("child", key):
            child = dict(await self.store.get(key) or {})
            receipts: dict[str, _Receipt] = dict(child.get(RECEIPTS, {}))
            earlier = receipts.get(cell)
            if earlier and earlier["round"] == receipt["round"]:
                if earlier["digest"] == receipt["digest"]:
                    return
                child = _without(child, earlier)
            if part:
                child = self._fold.merge(key, child, part, parent)
            conserved = [name for name in (*COUNTS, *self._fold.sums) if part.get(name)]
            receipts[cell] = {
                **receipt,
                "share": {name: part[name] for name in conserved},
                "estimated_sums": part.get("estimated_sums", {}),
            }
            child[RECEIPTS] = dict(sorted(receipts.items()))
            self._name_origin(key, child)
            await self.store.set(key, child)

    def _name_origin(self, key: str, child: Document) -> None:
        """Of several parents, it names the one that holds most of the child, in any order."""
        areas = dict(zip(*_native.cover(key, self.from_resolution), strict=True))
        origins = [
            cell for cell, each in child[RECEIPTS].items() if each["digest"] or each["round"] > 1
        ]
        child.pop("migrated_from", None)
        if origins:
            child["migrated_from"] = max(origins, key=lambda cell: areas.get(cell, -1))

    async def _cut_over(self, cell: str, key: str, parent: Document) -> bool:
        """The second look catches a write that was routed just before the cutover."""
        was_cut_over = cell in self.cutover
        for _ in range(2):
            # If it is gone, another caller has completed this fold.
            if (await self.store.get(key) or parent) != parent:
                if not was_cut_over:
                    self.cutover.discard(cell)
                return False
            self.cutover.add(cell)
        await self.store.delete(key)
        return True


def _without(child: Document, receipt: _Receipt) -> Document:
    def less(values: Mapping[str, Any], share: dict[str, int]) -> Document:
        return {**values, **{name: int(values[name]) - share[name] for name in share}}

    child = less(child, receipt["share"])
    if receipt["estimated_sums"]:
        child["estimated_sums"] = less(child["estimated_sums"], receipt["estimated_sums"])
    return child


def _was_recreated(cell: str, folded: _Receipt, count: int, ids: list[str]) -> bool:
    """Counts only rise, and a parent that was never deleted still has its newest id."""
    if count < folded["parent_count"]:
        return True
    if folded["last_id"] in ids:
        return False
    raise StateError(
        f"{cell} was folded with {folded['parent_count']} events and now has {count}, so it was "
        "kept. If it was deleted and written anew since, call migrate_parent() with "
        "recreated=True; if that fold crashed before the delete, with recreated=False. "
        + _LIVE_PATH
    )
