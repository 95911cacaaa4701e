"""Small seeded streams, and their counts by libh3."""

import csv
import random
from collections import Counter

import h3

START_MS = 1_772_000_040_000


def events(count, seed=1, first=0, spread_deg=0.05):
    """Ten a second, around Berlin, with the fields that hexshift finds by itself."""
    draw = random.Random(seed)
    return [
        {
            "event_id": f"e{number}",
            "vehicle_id": f"v{number % 20}",
            "timestamp": START_MS + number * 100,
            "lat": round(52.52 + draw.uniform(-spread_deg, spread_deg), 6),
            "lon": round(13.40 + draw.uniform(-spread_deg, spread_deg), 6),
        }
        for number in range(first, first + count)
    ]


def key_of(event, resolution):
    return f"{resolution}:{h3.latlng_to_cell(event['lat'], event['lon'], resolution)}"


def records(stream, resolution=7, **more):
    """For Topic.send()."""
    return [
        {"key": key_of(event, resolution), "value": event, "timestamp": event["timestamp"], **more}
        for event in stream
    ]


def recount(stream, resolution):
    distinct = {event["event_id"]: event for event in stream}
    return dict(Counter(key_of(event, resolution) for event in distinct.values()))


def stored_counts(hexshift, store):
    cells = hexshift.export(store).items()
    return {key: cell["event_count"] for key, cell in cells if cell["event_count"]}


def write_csv(path, stream):
    with open(path, "w", newline="") as file:
        writer = csv.DictWriter(file, list(stream[0]))
        writer.writeheader()
        writer.writerows(stream)
    return path
