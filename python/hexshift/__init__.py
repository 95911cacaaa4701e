"""Choose the H3 resolution that a Kafka stream needs, and move the stream and its state there."""

from ._native import VERSION
from .consumer import Consumer, Outcome
from .dual import DualResolutionState
from .errors import (
    CorruptError,
    Error,
    InputError,
    LimitError,
    StateError,
    StorageError,
    UnavailableError,
)
from .keys import Layout, cover, parse_key, partition_key, partition_keys
from .migration import Migration, MigrationStatus, Region, RunStatus, Wave
from .profiles import Profile, Profiler, ResolutionProfile, choose, profile
from .router import Route, Router
from .store import Store

__version__ = VERSION

__all__ = [
    "Consumer",
    "CorruptError",
    "DualResolutionState",
    "Error",
    "InputError",
    "Layout",
    "LimitError",
    "Migration",
    "MigrationStatus",
    "Outcome",
    "Profile",
    "Profiler",
    "Region",
    "ResolutionProfile",
    "Route",
    "Router",
    "RunStatus",
    "StateError",
    "StorageError",
    "Store",
    "UnavailableError",
    "Wave",
    "choose",
    "cover",
    "parse_key",
    "partition_key",
    "partition_keys",
    "profile",
]
