"""`hexshift layout`, and the example producer and consumer that follow it."""

import json
import subprocess
from collections import Counter

import h3
import pytest

CENTRE = (52.52, 13.405)
HOT = h3.latlng_to_cell(*CENTRE, 7)


def proposal(resolution, buckets):
    cell = h3.latlng_to_cell(*CENTRE, resolution)
    return json.dumps({"composite": {"resolution": resolution, "buckets": {cell: buckets}}})


@pytest.fixture
def at(hexshift, tmp_path):
    """The flags that name a new store at resolution 7."""
    flags = ["--store", tmp_path / "store"]
    hexshift("init", *flags, "--resolution", 7)
    return flags


def example(hexshift, name, *args, text):
    command = [hexshift.path.with_name(f"example_{name}"), *args]
    return subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout


def test_salts_are_applied_exported_and_cleared(hexshift, at, tmp_path):
    before = hexshift.json("layout", "show", *at)
    assert HOT in hexshift("layout", "apply", "-", *at, input=proposal(7, 4)).stdout
    exported = hexshift("layout", "export", *at).stdout
    assert json.loads(exported)["salts"] == {HOT: 4}
    assert json.loads(exported)["version"] > before["version"]
    assert hexshift.json("layout", "clear", *at)["salts"] == {}

    saved = tmp_path / "layout.json"
    saved.write_text(exported, encoding="utf-8-sig")
    assert hexshift.json("layout", "apply", saved, *at)["salts"] == {HOT: 4}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (proposal(9, 4), "start a migration to 9"),
        (proposal(7, 0), "buckets"),
        (proposal(7, "4"), "buckets"),
        ('{"composite": null}', "proposes no salting"),
        ('{"format": 2}', "upgrade"),
        ("[]", "not a layout"),
        ("resolution  cells", "profile --json"),
        ("", "profile --json"),
    ],
)
def test_a_bad_file_changes_nothing(hexshift, at, text, words):
    before = hexshift.json("layout", "apply", "-", *at, input=proposal(7, 2))
    assert words in hexshift("layout", "apply", "-", *at, input=text, code=2).stderr
    assert hexshift.json("layout", "show", *at) == before


def test_salts_pass_through_a_migration(hexshift, at):
    hexshift("layout", "apply", "-", *at, input=proposal(7, 4))
    hexshift("migrate", "start", "--to", 8, *at)
    hot_child = h3.latlng_to_cell(*CENTRE, 8)
    salts = hexshift.json("layout", "apply", "-", *at, input=proposal(8, 6))["salts"]
    assert (salts[HOT], salts[hot_child], len(salts)) == (4, 6, 14)
    hexshift("migrate", "finish", *at)
    del salts[HOT]
    assert hexshift.json("layout", "show", *at)["salts"] == salts


def test_the_examples_count_each_event_once_through_a_migration(hexshift, at):
    rows = hexshift("generate", "-n", 3000, "--retries", 0.1, "--hot-share", 0.3).stdout
    hexshift("layout", "apply", "-", *at, input=proposal(7, 4))

    def produce(resolution):
        sent = example(hexshift, "producer", at[1], text=rows).splitlines()
        keys, values = zip(*(line.split("\t") for line in sent), strict=True)
        assert list(values) == rows.splitlines()[1:]
        cells = [h3.latlng_to_cell(*map(float, row.split(",")[3:]), resolution) for row in values]
        assert [key.partition("#")[0] for key in keys] == [f"{resolution}:{c}" for c in cells]
        assert {key.partition("#")[2] for key in keys} == {"", "0", "1", "2", "3"}
        return dict(zip(values, cells, strict=True))

    def consume(name):
        records = "".join(f"{n}\t{row}\n" for n, row in enumerate(rows.splitlines()[1:]))
        return example(hexshift, "consumer", at[1], name, text=records)

    produce(7)
    assert consume("positions/0") == "3000 admitted, 300 duplicates, 0 rejected\n"
    hexshift("migrate", "start", "--to", 8, *at)
    hexshift("migrate", "run", "--soak", 0, *at)
    cells = produce(8)
    assert consume("positions/1") == "0 admitted, 3300 duplicates, 0 rejected\n"
    counts = {key[2:]: cell["event_count"] for key, cell in hexshift.export(at[1]).items()}
    assert +Counter(counts) == Counter(cells.values())
