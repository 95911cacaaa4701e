"""What every benchmark suite shares: timing, generated data and the rows of the result table.

A suite is a module bench/suite_NAME.py with a function `run() -> Iterator[Row]`.
"""

import hashlib
import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

BENCH = Path(__file__).resolve().parent
BUILD = BENCH.parent / "build"
HEXSHIFT = BUILD / "hexshift"
DATA = Path(os.environ.get("HEXSHIFT_BENCH_DATA", BUILD / "bench-data"))

# Shrinks every suite's input for a quick look, as in HEXSHIFT_BENCH_SCALE=0.1.
SCALE = float(os.environ.get("HEXSHIFT_BENCH_SCALE", "1"))


class BenchError(Exception):
    """A program failed, or two of them disagreed."""


@dataclass(frozen=True)
class Timing:
    seconds: float
    # Resident memory, where a whole process was timed. It is an upper bound, because Linux never
    # reports less for a child than its parent held.
    peak_bytes: int = 0
    output: str = ""


@dataclass(frozen=True)
class Row:
    """One piece of work. Every figure is in `unit`.

    The ratio is how many times better ours is than the best peer, and `target` is the least
    ratio wanted. A row without peers may instead have `limit`, a bound on our own figure.
    """

    work: str
    ours: float
    peers: Mapping[str, float] = field(default_factory=dict)
    target: float | None = None
    unit: str = "s"
    higher_is_better: bool = False
    limit: float | None = None
    note: str = ""

    @property
    def best_peer(self) -> str | None:
        best = max if self.higher_is_better else min
        return best(self.peers, key=self.peers.__getitem__) if self.peers else None

    @property
    def ratio(self) -> float | None:
        if self.best_peer is None:
            return None
        theirs = self.peers[self.best_peer]
        return self.ours / theirs if self.higher_is_better else theirs / self.ours

    @property
    def met(self) -> bool | None:
        if self.limit is not None:
            return self.ours >= self.limit if self.higher_is_better else self.ours <= self.limit
        if self.target is None or self.ratio is None:
            return None
        return self.ratio >= self.target


def scaled(count: int) -> int:
    return max(1, round(count * SCALE))


def program(name: str) -> Path:
    """The executable built from bench/NAME.c."""
    return BUILD / f"bench_{name}"


def python_peer(script: str, *args: object) -> list[object]:
    """The command that runs a script in bench/ with this interpreter."""
    return [sys.executable, BENCH / script, *args]


def progress(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def require_same(what: str, ours: object, theirs: object) -> None:
    if ours != theirs:
        raise BenchError(f"{what} disagrees with hexshift: {theirs!r:.300} against {ours!r:.300}")


def _run_once(command: list[str], codes: Sequence[int], keep_output: bool) -> Timing:
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        child = subprocess.Popen(
            command, stdout=out if keep_output else subprocess.DEVNULL, stderr=errors
        )
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
        child.returncode = os.waitstatus_to_exitcode(status)
        out.seek(0)
        errors.seek(0)
        if child.returncode not in codes:
            raise BenchError(
                f"{shlex.join(command)} exited with {child.returncode}:\n{errors.read()}"
            )
        return Timing(seconds, usage.ru_maxrss * 1024, out.read())


def best_of(measure: Callable[[], Timing], runs: int = 3, budget_s: float = 5) -> Timing:
    """The fastest of a few runs. Slow work, which noise matters less to, gets fewer."""
    timings = [measure()]
    while len(timings) < runs and sum(each.seconds for each in timings) < budget_s:
        timings.append(measure())
    fastest = min(timings, key=lambda each: each.seconds)
    return Timing(fastest.seconds, max(each.peak_bytes for each in timings), fastest.output)


def time_process(
    command: Sequence[object],
    *,
    runs: int = 3,
    before: Callable[[], object] = lambda: None,
    codes: Sequence[int] = (0,),
    keep_output: bool = True,
) -> Timing:
    """Times a whole process, calling `before` untimed ahead of each run.

    Linux starts a child's peak memory from this process's own, so keep big data out of suites.
    """

    def measure() -> Timing:
        before()
        return _run_once([str(word) for word in command], codes, keep_output)

    return best_of(measure, runs)


def time_call(call: Callable[[], object], *, runs: int = 3) -> Timing:
    def measure() -> Timing:
        start = time.perf_counter()
        call()
        return Timing(time.perf_counter() - start)

    return best_of(measure, runs)


def cached(name: str, make: Callable[[Path], object]) -> Path:
    """The data file of this name, which `make` writes to the path it is given if it is missing."""
    path = DATA / name
    if not path.exists():
        progress(f"making {name}")
        DATA.mkdir(parents=True, exist_ok=True)
        partial = DATA / f"partial-{os.getpid()}-{name}"
        try:
            make(partial)
            partial.rename(path)
        finally:
            partial.unlink(missing_ok=True)
    return path


def generated(extension: str, events: int, *flags: object) -> Path:
    """A cached file from `hexshift generate`, as in generated("csv", 10**6, "--shape", "ships")."""
    digest = hashlib.sha256(shlex.join(map(str, flags)).encode()).hexdigest()[:8]
    command = [HEXSHIFT, "generate", "--events", events, *flags, "--output"]
    return cached(
        f"traffic-{events}-{digest}.{extension}",
        lambda path: time_process([*command, path], runs=1),
    )
