"""Files as people save them give the keys that libh3 gives, or a message that names the cause."""

import csv
import gzip
import io
import json
import os
import random
import re
import select
import struct
import subprocess

import h3
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

POINTS = [(30.25, -97.75), (-33.875, 151.125), (52.5, 13.375)]
HEADER = "id,time,lat,lon\n"
ROWS = [f"v{i},2026-03-20T10:0{i}:00Z,{lat},{lon}\n" for i, (lat, lon) in enumerate(POINTS)]
CLEAN = HEADER + "".join(ROWS)
RECORDS = [{"lat": lat, "lon": lon} for lat, lon in POINTS]
FEATURES = [
    {"properties": {"note": 'a "}" \\'}, "geometry": {"type": "Point", "coordinates": [x, y, 5]}}
    for y, x in POINTS
]
ENTITIES = [{"vehicle": {"position": {"latitude": y, "longitude": x}}} for y, x in POINTS]
MANY = 60_000  # rows that fill several pieces


def key_of(lat, lon):
    return f"15:{h3.latlng_to_cell(lat, lon, 15)}"


KEYS = [key_of(*point) for point in POINTS]


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def parquet(table, **options):
    out = io.BytesIO()
    pq.write_table(table if isinstance(table, pa.Table) else pa.table(table), out, **options)
    return out.getvalue()


def zstd(data):
    return pa.compress(data, "zstd", asbytes=True)


def geoparquet(geometries):
    columns = {"shape": {"encoding": "WKB", "geometry_types": ["Point"]}}
    geo = json.dumps({"version": "1.1.0", "primary_column": "shape", "columns": columns})
    return parquet(pa.table({"shape": geometries}).replace_schema_metadata({"geo": geo}))


@pytest.fixture
def key(hexshift, tmp_path):
    def run(content, *flags, code=0):
        path = tmp_path / "events"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return hexshift("key", path, "--resolution", 15, *flags, code=code)

    return run


SAME = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "aligned": CLEAN.replace(",", "   "),
    "spaces after commas": CLEAN.replace(",", ", "),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "bom and crlf": '\ufeff"lat","lon"\r\n' + "".join(f"{y},{x}\r\n" for y, x in POINTS),
    "old mac": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.rstrip(),
    "titles": "Fleet export\nlat, lon of buses\nRows,3\n\n" + CLEAN,
    "blank rows": ",,,\n" + HEADER + "\n" + ",,,\n".join(ROWS) + " \n,,,\n",
    "repeated header": HEADER + HEADER.join(ROWS),
    "trimmed rows": "id,time,lat,lon,note\n" + "".join(ROWS),
    "trailing separators": HEADER + "".join(ROWS).replace("\n", ",,\n"),
    "quoted newline": CLEAN.replace("v1", '"v,""1\n9,9,9,9"'),
    "stray quote": CLEAN.replace("v0", '"v0'),
    "latin-1": CLEAN.replace("v1", "Malm\xf6").encode("latin-1"),
    "longitude to 360": CLEAN.replace("-97.75", "262.25"),
    "hemispheres": CLEAN.replace("30.25,-97.75", "30°15'N,97.75W"),
    "x and y": "X,Y\n" + "".join(f"{x},{y}\n" for y, x in POINTS),
    "longer names": CLEAN.replace("lat,lon", "pickup_latitude,Pickup Longitude (deg)"),
    "gzip": gzip.compress(CLEAN.encode()),
    "gzip members": gzip.compress(CLEAN[:30].encode()) + gzip.compress(CLEAN[30:].encode()),
    "zstd": zstd(lines(RECORDS).encode()),
    "json lines": lines(RECORDS),
    "json strings": lines({"LAT": str(y), "lng": str(x)} for y, x in POINTS),
    "json lines with commas": lines(RECORDS).replace("\n", ",\n"),
    "json below a comment": "// exported 2026-03-20\n" + lines(RECORDS),
    "json with stops": lines({**each, "stops": [{"lat": 1, "lon": 2}]} for each in RECORDS),
    "json array": json.dumps(RECORDS),
    "indented objects": "".join(json.dumps(each, indent=2) for each in RECORDS),
    "geojson": json.dumps({"type": "FeatureCollection", "features": FEATURES}, indent=1),
    "geojson lines": lines(FEATURES),
    "gtfs": json.dumps({"header": {"timestamp": "1"}, "entity": ENTITIES}),
    "gtfs snapshots": lines([{"entity": ENTITIES[:2]}, {"entity": ENTITIES[2:]}]),
    "document with a centre": json.dumps({"centre": {"lat": 1, "lon": 2}, "points": RECORDS}),
    "parquet": parquet(pa.Table.from_pylist(RECORDS)),
    "parquet text": parquet({"lat": [str(y) for y, _ in POINTS], "lon": [x for _, x in POINTS]}),
    "parquet decimals": parquet(
        pa.Table.from_pylist(RECORDS).cast(
            pa.schema({"lat": pa.decimal128(9, 6), "lon": pa.decimal128(30, 20)})
        )
    ),
    "parquet struct": parquet({'a"; --': RECORDS}),
    "parquet in gzip": gzip.compress(parquet(pa.Table.from_pylist(RECORDS))),
    "well-known text": "id,the_geom\n" + "".join(f"7,POINT ({x} {y})\n" for y, x in POINTS),
    "points alone": "wkt\n" + "".join(f"Point({x} {y})\n" for y, x in POINTS),
    "points below a title": "Stops,\nRows,3\nname,where\n"
    + "".join(f"a,SRID=4326;POINT Z ({x} {y} 5)\n" for y, x in POINTS),
    "points in hexadecimal": "n;geom;m\n"
    + "".join(f"1;{struct.pack('<BIIdd', 1, 0x20000001, 4326, x, y).hex()};2\n" for y, x in POINTS),
    "a point beside the position": "at,lat,lon\n"
    + "".join(f"POINT (1 2),{y},{x}\n" for y, x in POINTS),
    "geoparquet": geoparquet([struct.pack("<BIdd", 1, 1, x, y) for y, x in POINTS]),
}


@pytest.mark.parametrize("name", SAME)
def test_every_spelling_gives_the_same_keys(key, hexshift, name):
    content = SAME[name] if isinstance(SAME[name], bytes) else SAME[name].encode()
    done = key(content)
    assert done.stdout.splitlines() == KEYS
    assert "warning" not in done.stderr
    piped = hexshift("key", "-", "--resolution", 15, input=content)
    assert piped.stdout.decode().splitlines() == KEYS


LONG = (HEADER + "".join(f"v{i},,30.{i},-97.75\n" for i in range(MANY))).encode()
REFUSED = {
    "two latitudes": ("a_lat,a_lon,b_lat,b_lon\n1,2,3,4\n", "a_lat (1), b_lat (3). Choose one"),
    "no header": ("".join(ROWS), "there is no header"),
    "unknown names": ("a,b\n1.5,2.5\n", "--lat: a (1), b (2)"),
    "metres": ("X,Y\n621234.5,3349876.1\n", "projected metres"),
    "swapped": ("lat,lon\n-97.75,30.25\n", "swapped"),
    "swapped, global": ("lat,lon\n" + "120,10\n20,10\n30,10\n" * 30, "swapped"),
    "unquoted decimal commas": ("lat,lon\n30,25,-97,75\n", "more fields than the header"),
    "second header": (CLEAN + "id,time,lon,lat\n" + ROWS[0], "line 5 is a second header"),
    "two lists": (json.dumps({"stops": RECORDS, "buses": RECORDS}), '"stops" and "buses"'),
    "cut json": (json.dumps(RECORDS)[:-9], "cut short"),
    "cut gzip": (gzip.compress(LONG)[:-2000], "cut short"),
    "damaged gzip": (gzip.compress(LONG)[:-8] + bytes(8), "damaged"),
    "cut zstd": (zstd(LONG)[:-2000], "cut short"),
    "cut parquet": (SAME["parquet"][:-20], "damaged or cut short"),
    "two points": ("a,b\nPOINT (1 2),POINT (3 4)\n", 'both "a" and "b" hold points'),
    "points in metres": ("geom\nSRID=3857;POINT (621234.5 3349876.1)\n", "projected metres"),
    "utf-16": (CLEAN.encode("utf-16"), "iconv"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_file_that_cannot_be_read_says_why(key, name):
    content, words = REFUSED[name]
    assert words in key(content, code=2).stderr


def test_damage_in_the_middle_of_parquet_is_an_error(key):
    values = [random.Random(i).uniform(0, 80) for i in range(MANY)]
    data = bytearray(parquet({"lat": values, "lon": values}, row_group_size=5000))
    data[len(data) * 3 // 4 : len(data) * 7 // 8] = bytes(len(data) * 7 // 8 - len(data) * 3 // 4)
    assert "damaged" in key(bytes(data), code=2).stderr


@pytest.mark.parametrize("content", ["", "\n", HEADER, "id,the_geom\n", "[]", gzip.compress(b"")])
def test_a_file_without_rows_has_no_keys(key, content):
    assert key(content).stdout == ""


def test_columns_by_number_and_by_path(key):
    assert key("".join(ROWS), "--lat", 3, "--lon", 4).stdout.splitlines() == KEYS
    assert key("a,b,c,d\n" + "".join(ROWS), "--lat", 3, "--lon", 4).stdout.splitlines() == KEYS
    document = json.dumps({"stops": RECORDS[:1], "buses": RECORDS})
    assert key(document, "--lat", "buses.lat", "--lon", "buses.lon").stdout.splitlines() == KEYS
    assert 'no column "lattitude"' in key(CLEAN, "--lat", "lattitude", code=2).stderr


def test_a_column_of_points_by_name(key):
    rows = [{"from": "POINT (1 2)", "to": f"POINT ({x} {y})", "n": 5} for y, x in POINTS]
    text = "from,to,n\n" + "".join(",".join(map(str, row.values())) + "\n" for row in rows)
    for content in (text, lines(rows), parquet(pa.Table.from_pylist(rows))):
        assert key(content, "--lat", "to", "--lon", "to").stdout.splitlines() == KEYS
        assert "holds no points" in key(content, "--lat", "n", "--lon", "n", code=2).stderr
    assert key(text, "--lat", 2, "--lon", 2).stdout.splitlines() == KEYS


def test_shapes_that_are_not_points_are_rejected(key):
    others = ["NULL", "POINT EMPTY", '"LINESTRING (1 2, 3 4)"', '"POINT (1,5 2,5)"', "POINT (1)"]
    shapes = [*others, "POINT (-97.75 30.25)", *others, "POINT (-97.75 30.2"]
    done = key("name,geom\n" + "".join(f"a,{shape}\n" for shape in shapes))
    assert done.stdout.splitlines() == [""] * 5 + KEYS[:1] + [""] * 6


@pytest.mark.parametrize("title", ["", "Buses\n", "Buses,,\n"])
def test_a_row_of_words_is_not_the_header_of_points(key, title):
    rows = [f"{shape},bus,2026-03-20T10:00:00Z\n" for shape in ("no fix", "POINT (-97.75 30.25)")]
    done = key(title + "geom,vehicle,time\n" + "".join(rows))
    assert done.stdout.splitlines() == ["", KEYS[0]]
    assert "latitude from geom" in done.stderr


def test_every_key_before_a_damaged_file_is_printed(hexshift, tmp_path):
    (tmp_path / "a.csv").write_text(HEADER + ROWS[0] * MANY)
    (tmp_path / "b.parquet").write_bytes(SAME["parquet"][:-20])
    for _ in range(10):
        done = hexshift("key", tmp_path / "a.csv", tmp_path / "b.parquet", "-r", 15, code=2)
        assert done.stdout.count(KEYS[0]) == MANY


def test_late_bad_rows_are_reported_with_their_true_lines(key):
    good = '"two\nlines",,30.25,-97.75\n\n' * MANY
    bad = ["a,,,\n", "a,,x,1\n", "a,,91,181\n", "a,,1,2,3\n", "a,,NaN,NaN\n", "a,,30.2"]
    done = key("Title\n" + HEADER + good + "".join(bad))
    assert done.stdout.splitlines() == [KEYS[0]] * MANY + [""] * len(bad)
    reasons = ["2 rejected: no position", "not a number", "not available", "more fields"]
    for line, reason in [*enumerate(reasons, 3 * MANY + 3), (3 * MANY + 8, "cut short")]:
        (report,) = [each for each in done.stderr.splitlines() if reason in each]
        assert report.endswith(f"events line {line})")


def test_bad_records_in_other_formats(key):
    done = key(lines(RECORDS) + '{"lat": 1,\n' + lines(RECORDS))
    assert done.stdout.splitlines() == [*KEYS, "", *KEYS]
    assert "not valid JSON" in done.stderr and "line 4)" in done.stderr
    done = key("[\n" + ",\n".join(map(json.dumps, [*FEATURES * 9000, {"geometry": None}])) + "]")
    assert done.stdout.splitlines() == [*KEYS * 9000, ""]
    assert "line 27002 (record 27001)" in done.stderr
    done = key(parquet({"lat": [30.25] * MANY + [None], "lon": [-97.75] * (MANY + 1)}))
    assert done.stdout.splitlines() == [KEYS[0]] * MANY + [""]
    assert f"row {MANY + 1})" in done.stderr


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_whatever_pythons_csv_writes_is_read_back(key, separator, quoting):
    draw = random.Random(ord(separator) + quoting)
    notes = ["".join(draw.choices('ab1 ,;\t"\n\r\\', k=draw.randrange(90))) for _ in range(3000)]
    picks = draw.choices(range(len(POINTS)), k=MANY // 2)
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, quoting=quoting)
    writer.writerow(["a", "lat", "b", "lon", "c"])
    for pick in picks:
        a, b, c = draw.choices(notes, k=3)
        writer.writerow([a, POINTS[pick][0], b, POINTS[pick][1], c])
    assert key(text.getvalue()).stdout.splitlines() == [KEYS[pick] for pick in picks]


AT_NOON = ("--since", "2026-02-01T12:00:00Z", "--until", "2026-02-01T12:00:00.001Z")
NOON_S = 1769947200


@pytest.mark.parametrize(
    ("names", "values"),
    [
        ("# Timestamp", "2026-02-01 13:00:00+01"),
        ("BaseDateTime,ETA", "2026-02-01T12:00:00,2027-01-01"),
        ("Date,Time", "2026-02-01,12:00"),
        ("date,time", "1 Feb 2026,12:00:00 PM"),
        ("date,time", "2020-01-01,2026-02-01T12:00:00Z"),
        ("updated,ts", f"0,{NOON_S}000000000"),
    ],
)
def test_time_columns(key, names, values):
    assert key(f"lat,lon,{names}\n30.25,-97.75,{values}\n", *AT_NOON).stdout.split() == KEYS[:1]


@pytest.mark.parametrize(
    "times",
    [
        pa.array([NOON_S * 10**9, 0], pa.timestamp("ns", "Asia/Tokyo")),
        pa.array([NOON_S * 10**9, 0], pa.timestamp("ns")),
        pa.array([NOON_S * 10**3, 0], pa.timestamp("ms", "Asia/Tokyo")),
        pa.array([NOON_S * 10**3, 0], pa.timestamp("ms")),
        pa.array([NOON_S * 10**6, 0], pa.timestamp("us")),
        pa.array([NOON_S, 0], pa.int32()),
        pa.array([NOON_S + 0.0005, 0]),
        pa.array(["2026-02-01T12:00:00Z", "0"]).dictionary_encode(),
    ],
)
def test_parquet_times(key, times, monkeypatch):
    monkeypatch.setenv("TZ", "America/Chicago")
    table = {"lat": [30.25, 1], "lon": [-97.75, 1], "time": times}
    assert key(parquet(table), *AT_NOON).stdout.splitlines() == KEYS[:1]


def dated(*dates):
    return "lat,lon,time\n" + "".join(f"30.25,-97.75,{date} 12:00\n" for date in dates)


def test_the_order_of_day_and_month(key):
    assert len(key(dated(*["01/02/2026"] * MANY, "13/02/2026"), *AT_NOON).stdout.split()) == MANY
    assert len(key(dated(*["02/01/2026"] * MANY, "02/13/2026"), *AT_NOON).stdout.split()) == MANY
    assert "--date-order" in key(dated("01/02/2026"), *AT_NOON, code=2).stderr
    assert key(dated("01/02/2026"), *AT_NOON, "--date-order", "dmy").stdout.split() == KEYS[:1]
    assert key(dated("01/02/2026"), *AT_NOON, "--date-order", "mdy").stdout == ""
    assert "other order" in key(dated("13/02/2026", "02/13/2026"), *AT_NOON, code=2).stderr


def test_unreadable_times_are_never_silent(key):
    done = key(dated("2026-02-01", "2026-02-30", "2026-02-01"), *AT_NOON)
    assert done.stdout.splitlines() == [KEYS[0], "", KEYS[0]]
    assert "1 rejected: unreadable time" in done.stderr
    assert '"soon 12:00"' in key(dated("soon"), *AT_NOON, code=2).stderr
    serial = "lat,lon,time\n30.25,-97.75,46054.5\n"
    assert "spreadsheet" in key(serial, "--since", "1970-01-01", code=2).stderr


def test_several_files_each_have_their_own_dialect(hexshift, tmp_path):
    (tmp_path / "a").mkdir()
    (tmp_path / "a" / "1.csv").write_text(CLEAN)
    (tmp_path / "a" / "2.csv").write_text("lon;lat\n" + "".join(f"{x};{y}\n" for y, x in POINTS))
    (tmp_path / "a" / "_SUCCESS").write_text("done")
    (tmp_path / "it's [x]*.pq").write_bytes(SAME["parquet"])
    (tmp_path / "it's x.pq").write_bytes(SAME["geoparquet"])

    def keys(*operands):
        return hexshift("key", *operands, "--resolution", 15, cwd=tmp_path).stdout.splitlines()

    assert keys("a/*.csv") == keys("a") == keys("**/*.csv") == keys("a", "a/1.csv") == KEYS * 2
    assert keys("it's [x]*.pq") == KEYS
    assert keys("*.pq") == KEYS * 2
    for operand, words in [("b*", "no file matches"), ("b", "No such"), ("file:///b", "URL")]:
        assert words in hexshift("key", operand, "--resolution", 8, cwd=tmp_path, code=2).stderr


def test_many_small_files_keep_their_order_and_their_own_columns(hexshift, tmp_path):
    draw, keys = random.Random(1), []
    for number in range(600):
        picks = draw.choices(range(len(POINTS)), k=draw.choice([0, 1, 5, 2100]))
        lat, lon = (pa.array([POINTS[n][axis] for n in picks], pa.float64()) for axis in (0, 1))
        table = pa.table({"lat": lat, "lon": lon})
        content = parquet(table, row_group_size=1000)
        if number > 300 and number % 7 == 0:
            content = draw.choice(
                [
                    parquet({"lon": lon.cast(pa.string()), "y": lat}),
                    gzip.compress(content),
                    lines(table.to_pylist()).encode(),
                ]
            )
        (tmp_path / f"{number:03}").write_bytes(content)
        keys += [KEYS[pick] for pick in picks]
    assert hexshift("key", tmp_path, "--resolution", 15).stdout.splitlines() == keys


def test_quotes_and_markup_in_names_stay_text(hexshift, tmp_path):
    names = ["a'); SELECT error('x'); --", 'b"*<i>%s{1,2}\\']
    table = dict(zip(names, zip(*POINTS, strict=True), strict=True))
    path = tmp_path / f"{names[0]}{names[1]}.parquet"
    path.write_bytes(parquet(table))
    flags = ["--lat", names[0], "--lon", names[1]]
    assert hexshift("key", path, "--resolution", 15, *flags).stdout.splitlines() == KEYS
    hexshift("generate", "--events", 7, "--output", path)
    assert len(hexshift("key", path, "--resolution", 15).stdout.split()) == 7
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    "rows",
    [
        [HEADER + ROWS[0], *ROWS[1:]],
        lines(RECORDS).splitlines(True),
        re.findall("(?s).*?[)]\n", SAME["well-known text"]),
    ],
)
def test_a_pipe_is_answered_row_by_row(hexshift, rows):
    with hexshift.start("key", "-", "--resolution", 15, stdin=subprocess.PIPE) as process:
        for row, expected in zip(rows, KEYS, strict=True):
            os.write(process.stdin.fileno(), row.encode())
            assert select.select([process.stdout], [], [], 30)[0]
            assert process.stdout.readline() == expected + "\n"
        process.communicate()
    assert process.returncode == 0


def test_keys_from_a_store(hexshift, tmp_path):
    hexshift("init", "--store", tmp_path / "store", "--resolution", 15)
    done = hexshift("key", "-", "--store", tmp_path / "store", input=CLEAN)
    assert done.stdout.splitlines() == KEYS


def test_public_samples(hexshift, samples):
    for path in samples.glob("*.csv"):
        rows = [{k.lower()[:3]: v for k, v in row.items()} for row in csv.DictReader(path.open())]
        done = hexshift("key", path, "--resolution", 15, "--since", "2000-01-01")
        assert done.stdout.split() == [key_of(float(r["lat"]), float(r["lon"])) for r in rows]
    path = samples / "earthquakes-2018-02.geojson"
    points = [each["geometry"]["coordinates"] for each in json.loads(path.read_text())["features"]]
    done = hexshift("key", path, "--resolution", 15, "--since", "2018-01-01")
    assert done.stdout.split() == [key_of(lat, lon) for lon, lat, _ in points]
    for path in samples.glob("h3/*.txt"):
        cells = [line.split()[0] for line in path.read_text().splitlines()]
        resolution = h3.get_resolution(cells[0])
        done = hexshift("key", path, "--resolution", resolution, "--lat", 2, "--lon", 3)
        assert done.stdout.split() == [f"{resolution}:{cell}" for cell in cells]
