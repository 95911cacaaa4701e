"""Names for the compiled layer's opaque objects and tuples."""

from collections.abc import Mapping
from typing import NewType, TypeAlias

Column = NewType("Column", object)
LayoutCapsule = NewType("LayoutCapsule", object)
StoreCapsule = NewType("StoreCapsule", object)
ConsumerCapsule = NewType("ConsumerCapsule", object)
ProfilerCapsule = NewType("ProfilerCapsule", object)
Report = NewType("Report", object)

Table: TypeAlias = tuple[tuple[Column | None, ...], Mapping[str, str], str | None, int]
WaveRequest: TypeAlias = tuple[int, list[str], float, int, int, float | None]
ProfileResult: TypeAlias = tuple[
    Report,
    list[tuple[int, int, str, float, float, bool]],
    tuple[int, str],
    int,
    list[tuple[str, int]],
    list[str],
]
