"""The library's fold, applied to a caller's own dicts.

The library decides what goes where and which value wins. This module only translates: ids and
names travel as tokens, and each winning value is handed back as the object that the caller stored.
"""

import copy
import json
from collections import deque
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

from . import _native
from .errors import InputError
from .store import Rule, Store

Document: TypeAlias = dict[str, Any]

COUNTS = ("event_count", "estimated_count")
_BY_NAME = ("positions", "tile_versions")


def _json_value(value: Any) -> Any:
    """For datetimes, decimals and NumPy's scalars."""
    return value.decode() if isinstance(value, bytes) else str(value)


def _items(value: Any) -> Iterable[Any]:
    if isinstance(value, set | frozenset):
        return sorted(value, key=repr)
    return value if isinstance(value, list | tuple | deque) else [value]


def _like(model: Any, items: list[Any]) -> Any:
    if isinstance(model, deque):
        # A bounded one must not drop the ids that the other document brought.
        return deque(items, model.maxlen and max(model.maxlen, len(items)))
    return type(model)(items) if isinstance(model, set | frozenset | tuple) else items


class Fold:
    """Splits and merges documents whose fields beyond the built-in ones have these rules."""

    def __init__(self, fields: Mapping[str, Rule]) -> None:
        self.fields: dict[str, Rule] = dict(fields)
        _native.state_merge(self.fields, ())
        self.sums = [name for name, rule in fields.items() if rule.lower() == "sum"]
        self._sets = [
            "dedup_keys",
            *(name for name, rule in fields.items() if rule.lower() == "set"),
        ]
        self._names = [*COUNTS, "estimated_sums", "last_seen", "dedup_keys", *_BY_NAME, *fields]

    def require_rules(self, key: str, document: Document, besides: Iterable[str]) -> None:
        for name in document:
            if name not in self._names and name not in besides:
                raise InputError(
                    f'{key} has the field "{name}", which has no fold rule; declare one as in '
                    f'fields={{"{name}": "max"}} (sum, max, min, set or latest)'
                )

    def line(self, key: str, document: Document) -> str:
        line: Document = {"key": key}
        for name in self._names:
            if (value := document.get(name)) is None:
                continue
            if name in self._sets:
                value = [repr(item) for item in _items(value)]
            elif name in _BY_NAME and isinstance(value, Mapping):
                value = {repr(label): entry for label, entry in value.items()}
            line[name] = value
        return json.dumps(line, default=_json_value)

    def _merged(self, key: str, *lines: str) -> Document:
        try:
            return dict(json.loads(_native.state_merge(self.fields, lines)))
        except InputError as error:
            raise type(error)(f"{key}: {error}") from None

    def split(self, key: str, parent: Document, resolution: int) -> dict[str, Document]:
        """The part that each cell of the cover receives, by key, in the library's own terms."""
        line = self.line(key, parent)
        last_seen = self._merged(key, line)["last_seen"]
        with Store.init(None, _native.parse_key(key)[0], fields=self.fields) as store:
            call = store._handle.call
            call(_native.state_import, line, 1)
            call(_native.migrate_start, resolution)
            call(_native.migrate_move, [key], True, None)
            parts = [store.get(cell, "full") for cell in _native.cover(key, resolution)[0]]
        # A store leaves out a cell that would hold nothing but the time; here each one is written.
        return {part["key"]: {**part, "last_seen": last_seen} for part in parts}

    def merge(self, key: str, child: Document, part: Document, parent: Document) -> Document:
        """The child with its part of the parent. Fields that neither has stay absent."""
        own_line, part_line = self.line(key, child), json.dumps(part)
        own, merged = self._merged(key, own_line), self._merged(key, own_line, part_line)
        result = dict(child)
        for name in self._names:
            if (
                name in COUNTS
                or (name in self.sums and (name in child or name in parent))
                or (name == "estimated_sums" and self.sums)
            ):
                result[name] = merged[name]
            elif parent.get(name) is None:
                if name in parent:
                    result.setdefault(name, None)
            elif name in self._sets:
                result[name] = _united(merged[name], child.get(name), parent[name])
            elif name in _BY_NAME:
                result[name] = _winners(merged[name], own[name], child.get(name), parent[name])
            elif child.get(name) is None or merged[name] != own[name]:
                result[name] = copy.deepcopy(parent[name])
        return result


def _united(tokens: list[str], own: Any, parent: Any) -> Any:
    containers = [parent] if own is None else [parent, own]
    by_token = {repr(item): item for each in containers for item in _items(each)}
    return _like(containers[-1], [by_token[token] for token in tokens])


def _winners(merged: Document, before: Document, own: Any, parent: Any) -> dict[Any, Any]:
    taken = {
        label: copy.deepcopy(entry)
        for label, entry in parent.items()
        if merged.get(repr(label)) != before.get(repr(label))
    }
    return {**(own or {}), **taken}
