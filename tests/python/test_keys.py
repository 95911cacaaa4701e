import pickle
from collections import namedtuple
from decimal import Decimal

import h3
import hexshift as hs
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from support.positions import keys, pairs, traffic

EVENTS = traffic(20_000)
POSITIONS = {"lat": EVENTS["lat"], "lon": EVENTS["lon"]}
Ping = namedtuple("Ping", "speed longitude latitude")


def texts(column):
    values = column.to_pylist() if isinstance(column, pa.Array) else list(column)
    return [each.decode() or None if isinstance(each, bytes) else each for each in values]


def test_a_key_is_libh3s_cell_behind_its_resolution():
    random = np.random.default_rng(2)
    for lat, lon in random.uniform([-90, -180], [90, 180], (500, 2)).tolist():
        for resolution in (0, 7, 15):
            cell = h3.latlng_to_cell(lat, lon, resolution)
            key = hs.partition_key(lat, lon, resolution)
            assert key == f"{resolution}:{cell}".encode()
            assert hs.parse_key(key) == hs.parse_key(key.decode()) == (resolution, cell)


def test_a_key_takes_keywords_and_any_number():
    expected = hs.partition_key(52.0, 13.0, 8)
    assert hs.partition_key(52, np.float32(13), np.int64(8)) == expected
    assert hs.partition_key(Decimal(52), resolution=8, lon=13) == expected


@pytest.mark.parametrize("arguments", [(91.0, 0.0, 8), (float("nan"), 0.0, 8), (1.0, 1.0, 16)])
def test_a_bad_position_or_resolution_is_a_value_error(arguments):
    with pytest.raises(ValueError, match=r"position|resolution"):
        hs.partition_key(*arguments)


def test_parsing_takes_bare_and_salted_keys_and_refuses_others():
    for key in ("881f1d4d61fffff", b"8:881f1d4d61fffff#3", bytearray(b"8:881f1d4d61fffff")):
        assert hs.parse_key(key) == (8, "881f1d4d61fffff")
    with pytest.raises(hs.InputError, match="disagrees with its cell"):
        hs.parse_key(b"7:881f1d4d61fffff")
    for key in (b"\xff\xfe", b"", None):
        with pytest.raises(hs.InputError, match="like 8:881f1d4d61fffff"):
            hs.parse_key(key)


@pytest.mark.parametrize(
    ("make", "kind"),
    [
        (pd.DataFrame, pd.Series),
        (pl.DataFrame, pl.Series),
        (pa.table, pa.Array),
        (pa.record_batch, pa.Array),
        (lambda events: pa.table(events).to_reader(999), pa.Array),
        (dict, np.ndarray),
        (lambda events: np.column_stack([events["lat"], events["lon"]]), np.ndarray),
        (lambda events: pd.DataFrame(events).to_records(index=False), np.ndarray),
        (pairs, list),
        (lambda events: (list(pair) for pair in pairs(events)), list),
        (lambda events: [Ping(0, lon, lat) for lat, lon in pairs(events)], list),
        (lambda events: pd.DataFrame(events).to_dict("records"), list),
    ],
)
def test_each_container_gets_its_keys_back_in_kind(make, kind):
    found = hs.partition_keys(make(POSITIONS), 9)
    assert isinstance(found, kind)
    assert texts(found) == keys(EVENTS, 9)


def test_keys_line_up_with_a_pandas_index():
    frame = pd.DataFrame(POSITIONS).iloc[::-3].copy()
    frame["key"] = hs.partition_keys(frame, 8)
    assert frame["key"].tolist() == keys(EVENTS, 8)[::-3]


def chunked(values, arrow_type):
    """Uneven chunks, an empty one among them, that start within their buffers."""
    array = pa.array([None, *values]).cast(arrow_type)[1:]
    return pa.chunked_array([array[:5], array[5:5], array[5:9001], array[9001:]])


@pytest.mark.parametrize(
    "convert",
    [
        lambda values: chunked(values, pa.float64()),
        lambda values: chunked(values, pa.string()),
        lambda values: chunked(values, pa.decimal128(9, 6)),
        lambda values: chunked(values, pa.decimal128(38, 30)),
        lambda values: pa.array(values).dictionary_encode(),
        lambda values: pd.Series(values, dtype="Float64"),
        lambda values: pd.Series(values, dtype=object).fillna(pd.NA),
        lambda values: pl.Series(values),
        lambda values: np.array(values, dtype=">f8"),
        lambda values: np.ma.array([each or 1 for each in values], mask=[not v for v in values]),
        lambda values: [each and Decimal(str(each)) for each in values],
    ],
)
def test_any_type_of_degrees_and_nulls(convert):
    lat, expected = EVENTS["lat"].tolist(), keys(EVENTS, 10)
    for row in (0, 7, 8191, 8192, 19_999):
        lat[row] = expected[row] = None
    found = hs.partition_keys({"lon": pl.Series(EVENTS["lon"]), "lat": convert(lat)}, 10)
    assert found.to_list() == expected


def test_float32_is_widened_exactly():
    narrow = {name: values.astype("f4") for name, values in POSITIONS.items()}
    assert texts(hs.partition_keys(pa.table(narrow), 13)) == keys(narrow, 13)


def test_salted_and_missing_keys_of_mixed_length_are_valid_arrow():
    hot = h3.latlng_to_cell(52.52, 13.40, 7)
    with hs.Store.init(None, 7) as store:
        store.set_salts({hot: 12})
        layout = pickle.loads(pickle.dumps(store.layout()))
    events = {**EVENTS, "lat": np.where(np.arange(20_000) % 100, EVENTS["lat"], np.nan)}
    expected = [
        None if np.isnan(lat) else layout.key(lat, lon, asset).decode()
        for (lat, lon), asset in zip(pairs(events), events["vehicle_id"].tolist(), strict=True)
    ]
    assert {f"7:{hot}#{bucket}" for bucket in range(12)} < set(expected)
    for found in (layout.keys(pa.table(events)), layout.keys(pl.DataFrame(events)).to_arrow()):
        found.validate(full=True)
        assert texts(found) == expected
    assert texts(layout.keys(events)) == expected


@pytest.mark.parametrize(
    "convert",
    [
        lambda ids: np.array(ids, "u2"),
        lambda ids: np.array(ids, "f8"),
        lambda ids: np.array(ids, "S"),
        lambda ids: np.array(ids, "U"),
        lambda ids: chunked(ids, pa.int16()),
        lambda ids: chunked(ids, pa.large_string()),
        lambda ids: chunked(map(str, ids), pa.string_view()),
        lambda ids: pd.Series(map(str, ids), dtype="category"),
        lambda ids: pd.Series(map(str, ids)),
        lambda ids: pl.Series(map(str, ids), dtype=pl.Categorical),
    ],
)
def test_an_asset_has_one_bucket_in_any_type(convert):
    with hs.Store.init(None, 2) as store:
        store.set_salts({h3.latlng_to_cell(52.52, 13.40, 2): 64})
        layout = store.layout()
    ids = EVENTS["vehicle_id"].tolist()
    expected = [layout.key(*at, str(each)) for at, each in zip(pairs(EVENTS), ids, strict=True)]
    assert layout.keys({**POSITIONS, "asset": convert(ids)}).tolist() == expected


def test_no_rows_give_no_keys():
    assert hs.partition_keys([], 8) == []
    for make in (pl.DataFrame, pd.DataFrame, pa.table, dict):
        assert len(hs.partition_keys(make({"lat": np.zeros(0), "lon": np.zeros(0)}), 8)) == 0


@pytest.mark.parametrize(
    ("events", "message"),
    [
        ({"a": [1.0], "lon": [1.0]}, "no column looks like the latitude. Name it with `lat`"),
        ({"lat": [1.0], "lon": [1.0, 2.0]}, "one length"),
        (pa.table({"lat": [[1.0]], "lon": [1.0]}), 'column "lat": the Arrow type'),
        ([(1.0, 2.0), (1.0, 2.0, 3.0)], "every row needs 2 values"),
        ([(-122.4, 37.8)] * 50, "look swapped"),
        (np.zeros((4, 3)), "shape"),
    ],
)
def test_unreadable_events_name_the_cause(events, message):
    with pytest.raises(hs.InputError, match=message):
        hs.partition_keys(events, 8)


def test_a_failing_stream_keeps_its_message():
    def failing():
        yield pa.record_batch(POSITIONS)
        raise OSError("the lake dried up")

    reader = pa.RecordBatchReader.from_batches(pa.table(POSITIONS).schema, failing())
    with pytest.raises(hs.Error, match="the lake dried up"):
        hs.partition_keys(reader, 8)


def test_borrowed_memory_is_given_back():
    before = pa.total_allocated_bytes()
    table = pa.table({name: pa.array(values.tolist()) for name, values in POSITIONS.items()})
    assert pa.total_allocated_bytes() > before
    hs.partition_keys(table, 8), hs.partition_keys(table.to_reader(100), 8)
    del table
    assert pa.total_allocated_bytes() <= before
