"""Input beyond the limits, files that break or change, and output that cannot be written."""

import gzip
import os
import random
import resource
import signal
import subprocess

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.limits import caps

MIB = 1 << 20
HEADER = b"lat,lon\n"
ROW = b"30.25,-97.75\n"
ROWS = 400_000  # whose keys are more than a pipe holds

ENDLESS = {
    "line": (HEADER + ROW, b"x", "line 3 starts a record of over 16 MiB"),
    "header": (b"", b"a,", "over 16 MiB"),
    "blank": (b"", b" ", "over 16 MiB"),
    "unclosed quote": (HEADER + ROW + b'1,"', b"x", "over 16 MiB"),
    "unclosed string": (b'[{"lat": 1, "lon": 2}, {"lat": "', b"x\n", "over 16 MiB"),
    "arrays": (b"", b"[", "nests over 32"),
    "objects": (b"", b'{"a":', "nests over 32"),
    "nesting in a late record": (b'{"lat": 1, "lon": 2}\n' * 300, b'{"a":', "over 16 MiB"),
    "objects without a position": (b"", b'{"a": 1}\n', "no column looks like the latitude"),
    "titles": (b"", b"a title\n", "no column looks like the latitude"),
}


@pytest.mark.parametrize("name", ENDLESS)
def test_endless_input_is_refused_in_bounded_memory(hexshift, name):
    start, filler, words = ENDLESS[name]
    flags = {"stdin": subprocess.PIPE, "preexec_fn": caps(256)}
    with hexshift.start("key", "-", "--resolution", 8, **flags) as process:
        os.write(process.stdin.fileno(), start)
        with pytest.raises(BrokenPipeError):
            for _ in range(1000):
                os.write(process.stdin.fileno(), filler * (MIB // len(filler)))
        assert words in process.communicate()[1]
    assert process.returncode == 2


def zstd(data):
    return pa.compress(data, "zstd", asbytes=True)


@pytest.mark.parametrize("compress", [gzip.compress, zstd])
@pytest.mark.parametrize("filler", [b"x", b"\n"])
def test_a_file_that_expands_hugely_is_refused(hexshift, tmp_path, compress, filler):
    path = tmp_path / "bomb"
    path.write_bytes(compress(HEADER + ROW) + compress(filler * 16 * MIB) * 256)
    hexshift("init", "--store", tmp_path / "store", "--resolution", 7)
    done = hexshift("consume", path, "--store", tmp_path / "store", code=2, preexec_fn=caps(256))
    assert "expands to over 1000 times" in done.stderr


def test_a_zstd_window_beyond_the_limit_is_not_called_damage(hexshift):
    frame = b"\x28\xb5\x2f\xfd\x00" + bytes([(31 - 10) << 3]) + b"\x01\x00\x00"
    assert b"--long=31" in hexshift("key", "-", "--resolution", 8, input=frame, code=2).stderr


@pytest.mark.parametrize(("columns", "code"), [(16_384, 0), (16_385, 2)])
def test_the_most_columns(hexshift, columns, code):
    text = "a," * (columns - 2) + "lat,lon\n" + "0," * (columns - 2) + "1,2\n"
    done = hexshift("key", "-", "--resolution", 8, input=text, code=code, preexec_fn=caps(256))
    assert "over 16384 columns" in done.stderr if code else len(done.stdout.split()) == 1


def test_a_quote_that_never_closes_spoils_only_its_row(hexshift):
    text = HEADER + b'"1,2\n' + ROW * ROWS
    done = hexshift("key", "-", "--resolution", 8, input=text, preexec_fn=caps(256))
    assert len(done.stdout.split()) == ROWS


@pytest.mark.parametrize(("size", "code"), [(64 << 10, 0), (16 * MIB, 2)])
def test_a_long_parquet_text(hexshift, tmp_path, size, code):
    rows = 5000 if code else 5
    assets = pa.DictionaryArray.from_arrays([0] * rows, ["x" * size])
    table = pa.table({"lat": [1.0] * rows, "lon": [2.0] * rows, "asset": assets})
    pq.write_table(table, tmp_path / "a")
    hexshift("init", "--store", tmp_path / "store", "--resolution", 7)
    flags = {"code": code, "preexec_fn": caps(512)}
    done = hexshift("key", tmp_path / "a", "--store", tmp_path / "store", **flags)
    assert ("over 64 KiB" in done.stderr) == bool(code)


def test_parquet_milliseconds_that_overflow_are_not_called_damage(hexshift, tmp_path):
    times = pa.array([1_780_000_000 * 10**9], pa.timestamp("ms"))
    pq.write_table(pa.table({"lat": [1.0], "lon": [2.0], "time": times}), tmp_path / "a")
    assert "wrong unit" in hexshift("profile", tmp_path / "a", code=2).stderr


def write_table(path, rows=5000):
    draw = random.Random(1)
    values = [draw.uniform(0, 80) for _ in range(rows)]
    if path.suffix == ".parquet":
        pq.write_table(pa.table({"lat": values, "lon": values}), path, row_group_size=2500)
    else:
        text = HEADER + "".join(f"{value},{value}\n" for value in values).encode()
        path.write_bytes((gzip.compress if path.suffix == ".gz" else zstd)(text))


HARM = {
    "cut": lambda data: data[: len(data) * 3 // 4],
    "zeroed": lambda data: (
        data[: len(data) // 2].ljust(len(data) * 7 // 8, b"\0") + data[len(data) * 7 // 8 :]
    ),
}


@pytest.mark.parametrize("suffix", [".parquet", ".gz", ".zst"])
@pytest.mark.parametrize("harm", HARM)
def test_one_broken_file_among_many_is_named(hexshift, tmp_path, suffix, harm):
    write_table(tmp_path / f"00{suffix}")
    data = (tmp_path / f"00{suffix}").read_bytes()
    keys = hexshift("key", tmp_path, "--resolution", 8).stdout
    for number in range(1, 40):
        (tmp_path / f"{number:02}{suffix}").write_bytes(HARM[harm](data) if number == 31 else data)
    done = hexshift("key", tmp_path, "--resolution", 8, code=2)
    assert f"31{suffix}: the " in done.stderr
    assert (keys * 32).startswith(done.stdout)
    done = hexshift("profile", tmp_path, "--duration", 60, code=2)
    assert f"31{suffix}: the " in done.stderr and not done.stdout


def test_a_broken_link_in_a_folder_is_not_passed_over(hexshift, tmp_path):
    (tmp_path / "a.csv").write_bytes(HEADER + ROW)
    (tmp_path / "b.csv").symlink_to(tmp_path / "gone")
    assert "b.csv is a link" in hexshift("key", tmp_path, "--resolution", 8, code=2).stderr


def test_more_files_than_may_be_open(hexshift, tmp_path):
    for number in range(300):
        write_table(tmp_path / f"{number}.parquet", 2)

    def few_files():
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))

    done = hexshift("key", tmp_path, "--resolution", 8, preexec_fn=few_files)
    assert len(done.stdout.split()) == 600


def replace(path):
    path.with_name("new").write_bytes(HEADER + b"1,2\n" * 5 * ROWS)
    path.with_name("new").rename(path)


def overwrite(path):
    with path.open("r+b") as file:
        file.write(b"lon,lat")


def key_during(hexshift, tmp_path, change, last_row=ROW):
    """Changes the second file while `key` waits to write the first one's keys."""
    paths = [tmp_path / "a.csv", tmp_path / "b.csv"]
    for path in paths:
        path.write_bytes(HEADER + ROW * ROWS + (last_row if path == paths[1] else ROW))
        os.utime(path, (1, 1))
    with hexshift.start("key", *paths, "--resolution", 8, preexec_fn=caps(256)) as process:
        first = process.stdout.readline()
        change(paths[1])
        return [first, *process.stdout], process.stderr.read(), process.wait()


@pytest.mark.parametrize(
    ("change", "words", "code"),
    [
        (lambda path: os.truncate(path, 1000), "changed while it was being read", 1),
        (overwrite, "changed while it was being read", 1),
        (replace, "changed while it was being read", 1),
        (os.unlink, "could not open it", 2),
    ],
)
def test_a_file_that_changes_meanwhile_is_an_error(hexshift, tmp_path, change, words, code):
    keys, errors, exit_code = key_during(hexshift, tmp_path, change)
    assert exit_code == code
    assert "b.csv: " in errors and words in errors
    assert len(keys) <= ROWS + 1


def test_a_file_that_grows_is_read_up_to_its_last_whole_line(hexshift, tmp_path):
    def finish_the_row(path):
        with path.open("ab") as file:
            file.write(ROW[-5:] + ROW)

    keys, errors, code = key_during(hexshift, tmp_path, finish_the_row, last_row=ROW[:-5])
    assert (code, len(keys), len(set(keys))) == (0, 2 * ROWS + 1, 1)
    assert "b.csv grew" in errors


@pytest.fixture(params=["key", "generate"])
def writer(request, tmp_path):
    (tmp_path / "a.csv").write_bytes(HEADER + ROW * ROWS)
    return ["key", tmp_path / "a.csv", "-r", 8] if request.param == "key" else ["generate"]


def test_a_full_disk_is_an_error(hexshift, writer):
    with open("/dev/full", "w") as full, hexshift.start(*writer, stdout=full) as process:
        assert "No space left" in process.communicate()[1]
    assert process.returncode == 1


@pytest.mark.parametrize("ignores_signal", [False, True])
def test_a_closed_pipe_ends_the_command(hexshift, writer, ignores_signal):
    with hexshift.start(*writer, restore_signals=not ignores_signal) as process:
        process.stdout.readline()
        process.stdout.close()
        assert ("Broken pipe" in process.stderr.read()) == ignores_signal
    assert process.returncode == (1 if ignores_signal else -signal.SIGPIPE)
