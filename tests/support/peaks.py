"""A plain recount of a profile with libh3, sharing no code with the command."""

import zlib
from collections import Counter, defaultdict
from typing import NamedTuple

import h3

MASK = 0xFFFFFFFF
START = 1767571200  # a Monday, at midnight UTC


class Event(NamedTuple):
    lat: float
    lon: float
    time: float
    asset: str = ""


def write_events(path, events, columns=("lat", "lon", "timestamp", "vehicle_id")):
    with open(path, "w") as out:
        print(*columns, sep=",", file=out)
        for event in events:
            print(*event[: len(columns)], sep=",", file=out)
    return path


def murmur2(data):
    m, h = 0x5BD1E995, 0x9747B28C ^ len(data)
    whole = len(data) // 4 * 4
    for at in range(0, whole, 4):
        k = int.from_bytes(data[at : at + 4], "little") * m & MASK
        h = (h * m ^ (k ^ k >> 24) * m) & MASK
    if data[whole:]:
        h = (h ^ int.from_bytes(data[whole:], "little")) * m & MASK
    h = (h ^ h >> 13) * m & MASK
    return h ^ h >> 15


def fnv1a(data):
    h = 0x811C9DC5
    for byte in data:
        h = (h ^ byte) * 0x01000193 & MASK
    return h


HASHES = {
    "murmur2": lambda data: murmur2(data) & 0x7FFFFFFF,
    "crc32": zlib.crc32,
    "fnv1a": lambda data: min(fnv1a(data), 2**32 - fnv1a(data)),
    "fnv1a-masked": lambda data: fnv1a(data) & 0x7FFFFFFF,
}


def partitions_of(keys, count, partitioner="murmur2"):
    found = {key: HASHES[partitioner](key.encode()) % count for key in set(keys)}
    return [found[key] for key in keys]


def cells_of(events, resolution):
    return [h3.latlng_to_cell(event.lat, event.lon, resolution) for event in events]


def keys_of(events, resolution, buckets=None):
    keys = []
    for event, cell in zip(events, cells_of(events, resolution), strict=True):
        count = (buckets or {}).get(cell)
        salt = f"#{HASHES['murmur2'](event.asset.encode()) % count}" if count else ""
        keys.append(f"{resolution}:{cell}{salt}")
    return keys


def peak_rates(events, labels, window=60):
    """The peak rate of each label, where labels[i] belongs to events[i]."""
    times = [event.time for event in events]
    span = max(times) - min(times)
    windows = [time // window if span > window else 0 for time in times]
    peaks = defaultdict(float)
    for (label, _), count in Counter(zip(labels, windows, strict=True)).items():
        peaks[label] = max(peaks[label], count / min(window, span))
    return peaks


def cell_figures(events, resolution, window=60):
    rates = peak_rates(events, cells_of(events, resolution), window)
    ranked = sorted(rates, key=lambda cell: (-rates[cell], cell))
    return {
        "active_cells": len(ranked),
        "hottest_cell": ranked[0],
        "hottest_rate": rates[ranked[0]],
        "p99_rate": rates[ranked[len(ranked) // 100]],
    }
