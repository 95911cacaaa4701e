"""Every release merges the partial profiles of every earlier format.

A folder in tests/formats holds what Profiler.save() gave for partial-events.csv.gz, with and
without assets. That is the library's own bytes, behind a tally of rejected rows. The events lie in
a city, over the globe and on a cell's corners, and one is rejected.
"""

from pathlib import Path

import hexshift as hs
import pandas as pd
import pytest

FORMATS = Path(__file__).resolve().parents[1] / "formats"


@pytest.mark.parametrize(
    "saved", sorted(FORMATS.glob("*/partial*.bin")), ids=lambda path: str(path.relative_to(FORMATS))
)
def test_it_merges_as_if_its_events_were_added(saved):
    events = pd.read_csv(saved.with_name("partial-events.csv.gz"), float_precision="round_trip")
    has_assets = "assets" in saved.name
    merged, added = (hs.Profiler(asset=None if has_assets else False, capacity=0.3) for _ in "ab")
    merged.merge(saved.read_bytes())
    added.add(events)
    for profiler in (merged, added):
        profiler.add(events[:50])
    with pytest.warns(UserWarning, match="left out"):
        ours, theirs = merged.result(), added.result()
    assert (ours.events, ours.rejected) == (206, 1)
    assert (ours.to_dict()["composite"] is not None) == has_assets
    assert ours.to_dict() == theirs.to_dict()
    assert all(ours.to_csv(row.resolution) == theirs.to_csv(row.resolution) for row in ours)
