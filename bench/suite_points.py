"""Points in memory to cells, on one core."""

import json
import tempfile
from collections.abc import Iterator

from harness import BenchError, Row, program, python_peer, require_same, scaled, time_process

CASES = [
    ("city", 9, 20, "Points to cells, resolution 9, city traffic"),
    ("globe", 15, 4, "Points to cells, resolution 15, scattered over the globe"),
]

# Another implementation may round a point on an edge the other way.
EDGE_SHARE = 1e-5


def run() -> Iterator[Row]:
    count = scaled(1_000_000)
    for shape, resolution, target, work in CASES:
        with tempfile.TemporaryDirectory() as folder:
            points = f"{folder}/points"
            own = time_process([program("points"), shape, resolution, count, points], runs=1)
            others = time_process(python_peer("points_peers.py", points, resolution), runs=1)
        measured = json.loads(own.output)
        require_same("libh3's count of differing cells", 0, measured["mismatches"])
        peers = {"libh3": measured["libh3_s"] / count * 1e9}
        for name, (seconds, differing) in json.loads(others.output).items():
            if differing > EDGE_SHARE * count:
                raise BenchError(f"{name} gives other cells for {differing} of {count} points")
            peers[name] = seconds / count * 1e9
        yield Row(work, measured["ours_s"] / count * 1e9, peers, target, unit="ns")
