"""Keys and headers for a producer, by a layout that follows the store."""

import logging
import os
import threading
import weakref
from typing import NamedTuple, Self

from . import _native
from .errors import Error, InputError
from .keys import Layout
from .store import Store

_log = logging.getLogger("hexshift")
_running: "weakref.WeakSet[Router]" = weakref.WeakSet()
_RESOLUTION_HEADERS = [(_native.RESOLUTION_HEADER, b"%d" % resolution) for resolution in range(16)]


class Route(NamedTuple):
    key: bytes
    headers: list[tuple[str, bytes]]


class Router:
    """Threads and forked children may share it.

    A background thread polls the layout, so routing never waits for the store. While the store is
    out of reach the last layout stays in use, which is safe: the position decides an event's
    state, and the key only its partition.
    """

    layout: Layout
    """The newest that has been read. Its keys() keys a whole batch."""

    def __init__(self, store: Store, *, refresh_seconds: float = 1) -> None:
        if not refresh_seconds > 0:
            raise InputError("refresh_seconds must be above 0")
        self._handle = store._handle.another()
        self._refresh_seconds = refresh_seconds
        self.layout = store.layout()
        self._follow()
        _running.add(self)

    def _follow(self) -> None:
        self._refreshing = threading.Lock()
        self._closed = threading.Event()
        arguments = weakref.ref(self), self._closed, self._refresh_seconds
        threading.Thread(target=_poll, args=arguments, name="hexshift router", daemon=True).start()

    def refresh(self) -> Layout:
        """Reads the layout now."""
        with self._refreshing:
            if newer := self._handle.call(_native.store_layout, self.layout.version):
                self.layout = Layout(newer)
            return self.layout

    def key(self, lat: float, lon: float, asset: object = None) -> bytes:
        """The asset decides the bucket in a salted cell."""
        return _native.layout_key(self.layout._handle, lat, lon, asset)[0]

    def route(
        self, lat: float, lon: float, asset: object = None, *, event_id: object = None
    ) -> Route:
        """The key and the headers of one event.

        Without an `event_id` it gets a random one, so a retry has to send the same Route again.
        """
        key, resolution = _native.layout_key(self.layout._handle, lat, lon, asset)
        stamp = _native.as_text(event_id) or os.urandom(16).hex().encode()
        return Route(key, [(_native.ID_HEADER, stamp), _RESOLUTION_HEADERS[resolution]])

    def close(self) -> None:
        """Stops following the store."""
        _running.discard(self)
        self._closed.set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _poll(reference: "weakref.ref[Router]", closed: threading.Event, seconds: float) -> None:
    """It holds the router only while refreshing, so that a forgotten one can be collected."""
    is_failing = False
    while not closed.wait(seconds) and (router := reference()):
        try:
            router.refresh()
            is_failing = False
        except Error as error:
            if not is_failing:
                _log.warning("keeping layout %d for now: %s", router.layout.version, str(error))
            is_failing = True
        del router


def _follow_in_child() -> None:
    for router in _running:
        router._follow()


os.register_at_fork(after_in_child=_follow_in_child)
