"""Native store handles, which serve one thread at a time and only the process that opened them."""

import os
import threading
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Concatenate, ParamSpec, TypeVar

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


class Handle:
    def __init__(self, address: Address) -> None:
        self._address = replace(address, create=False)
        self._open(address)

    def _open(self, address: Address) -> None:
        self.lock = threading.RLock()
        self._store: StoreCapsule | None = _native.store_open(
            address.location, address.namespace, address.create, address.allow_volatile
        )
        self._process = os.getpid()
        self.label = _native.store_label(self._checked())

    def _checked(self) -> StoreCapsule:
        if self._store is None:
            raise StateError("the store is closed; open it again")
        return self._store

    def call(
        self,
        function: Callable[Concatenate[StoreCapsule, P], T],
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> T:
        if self._process != os.getpid() and self._store and self._address.location is not None:
            self._open(self._address)
        with self.lock:
            return function(self._checked(), *args, **kwargs)

    def another(self) -> "Handle":
        """One that does not make this one's users wait, unless the store is in memory."""
        self._checked()
        return self if self._address.location is None else Handle(self._address)

    def close(self) -> None:
        """A call that is under way keeps the store open until it returns."""
        self._store = None
