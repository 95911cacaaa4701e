"""Native store handles, which serve one thread at a time and only the process that opened them."""

import os
import threading
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Concatenate, ParamSpec, TypeVar
from urllib.parse import quote

from . import _native
from ._capsules import StoreCapsule
from .errors import StateError

P = ParamSpec("P")
T = TypeVar("T")


@dataclass(frozen=True)
class Address:
    location: str | None = field(repr=False)  # None is in memory; a URL may hold a password
    namespace: str | None = None
    create: bool = False
    allow_volatile: bool = False


@dataclass(frozen=True)
class _Opened:
    store: StoreCapsule
    lock: "threading.RLock" = field(default_factory=threading.RLock)
    process: int = field(default_factory=os.getpid)


def _open(address: Address) -> _Opened:
    location = address.location and _with_authority(address.location)
    return _Opened(
        _native.store_open(location, address.namespace, address.create, address.allow_volatile)
    )


def _with_authority(location: str) -> str:
    """A wheel's own OpenSSL looks for authorities where it was built, so give it Python's."""
    if not location.lower().startswith(("rediss://", "valkeys://")) or "cacert=" in location:
        return location
    import ssl

    trusted = ssl.get_default_verify_paths().cafile
    return (
        f"{location}{'&' if '?' in location else '?'}cacert={quote(trusted)}"
        if trusted
        else location
    )


class Handle:
    def __init__(self, address: Address) -> None:
        self._address = replace(address, create=False)
        self._opened: _Opened | None = _open(address)
        self.label = self.call(_native.store_label)

    def _current(self) -> _Opened:
        if (opened := self._opened) is None:
            raise StateError("the store is closed; open it again")
        if opened.process != os.getpid() and self._address.location is not None:
            opened = self._opened = _open(self._address)
        return opened

    @property
    def lock(self) -> "threading.RLock":
        """For calls that use the store through another object, as a consumer's do."""
        return self._current().lock

    def call(
        self,
        function: Callable[Concatenate[StoreCapsule, P], T],
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> T:
        opened = self._current()
        with opened.lock:
            return function(opened.store, *args, **kwargs)

    def another(self) -> "Handle":
        """One that does not make this one's users wait, unless the store is in memory."""
        self._current()
        return self if self._address.location is None else Handle(self._address)

    def close(self) -> None:
        """A call that is under way keeps the store open until it returns."""
        self._opened = None
