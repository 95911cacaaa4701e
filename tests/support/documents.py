"""Cells' state as users hold it before they adopt hexshift."""

import json

import h3

CENTRE = h3.latlng_to_cell(52.52, 13.405, 7)
KEY = f"7:{CENTRE}"


def documents(rings=3):
    """A document for each cell round the centre, by key."""
    return {
        f"7:{cell}": {
            "event_count": 10 + index,
            "last_seen": f"2026-01-05T08:00:{index % 60:02}Z",
            "dedup_keys": [f"{cell}-{n}" for n in range(3)],
        }
        for index, cell in enumerate(sorted(h3.grid_disk(CENTRE, rings)))
    }


def as_lines(by_key):
    return "".join(json.dumps({"key": key, **each}) + "\n" for key, each in by_key.items())


def assert_holds(exported, by_key):
    assert exported.keys() == by_key.keys()
    for key, document in by_key.items():
        assert {name: exported[key][name] for name in document} == document
