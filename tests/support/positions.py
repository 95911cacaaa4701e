"""Seeded city traffic as NumPy columns, and plain recounts of it with h3-py."""

from collections import Counter

import h3
import numpy as np

START_S = 1_769_904_000


def traffic(count, seed=1, seconds=300, spread=0.03):
    random = np.random.default_rng(seed)
    return {
        "lat": random.normal(52.52, spread, count).round(6),
        "lon": random.normal(13.40, spread, count).round(6),
        "time": (START_S + np.sort(random.integers(0, seconds, count)))
        .astype("M8[s]")
        .astype("M8[ms]"),
        "vehicle_id": random.integers(1, 200, count),
        "event_id": np.char.add(f"e{seed}-", np.arange(count).astype(str)),
    }


def pairs(events):
    return list(zip(events["lat"].tolist(), events["lon"].tolist(), strict=True))


def keys(events, resolution):
    return [f"{resolution}:{h3.latlng_to_cell(*at, resolution)}" for at in pairs(events)]


def figures(events, resolution, window_s=60):
    """Active cells, the hottest one, its rate and the p99 rate. Without times it is one window."""
    cells = [h3.latlng_to_cell(*at, resolution) for at in pairs(events)]
    windows = (
        events["time"].astype("M8[s]").astype(int) // window_s
        if "time" in events
        else [0] * len(cells)
    )
    peaks = Counter()
    for (cell, _), count in Counter(zip(cells, windows, strict=True)).items():
        peaks[cell] = max(peaks[cell], count)
    ranked = sorted(peaks.items(), key=lambda entry: (-entry[1], entry[0]))
    return (
        len(peaks),
        ranked[0][0],
        ranked[0][1] / window_s,
        ranked[len(peaks) // 100][1] / window_s,
    )
