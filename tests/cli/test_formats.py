"""Every release opens what every earlier format stored. The files in tests/formats never change.

Each folder holds a store in the middle of its second migration, with every kind of field, salts and
an imported cell of 1,000 events; the events that it consumed; and its export and layout.
"""

import gzip
import json
from pathlib import Path

import pytest

FORMATS = sorted((Path(__file__).resolve().parents[1] / "formats").iterdir())


@pytest.fixture(params=FORMATS, ids=lambda folder: folder.name)
def saved(request):
    return request.param


@pytest.fixture
def old_store(saved, tmp_path):
    (tmp_path / "data.mdb").write_bytes(gzip.decompress((saved / "data.mdb.gz").read_bytes()))
    return tmp_path


def test_it_opens_whole(hexshift, saved, old_store):
    lines = gzip.decompress((saved / "export.jsonl.gz").read_bytes()).splitlines()
    cells = {cell["key"]: cell for cell in map(json.loads, lines)}
    next(iter(cells.values())).pop("checkpoints")  # the next test checks them
    assert hexshift.export(old_store).keys() == cells.keys()
    found = hexshift("state", "get", "--full", *cells, "--store", old_store).stdout.splitlines()
    assert {cell["key"]: cell for cell in map(json.loads, found)} == cells
    layout = hexshift("layout", "export", "--store", old_store).stdout
    assert json.loads(layout) == json.loads((saved / "layout.json").read_text())


def test_its_migration_goes_on_and_its_checkpoints_hold(hexshift, saved, old_store):
    hexshift("migrate", "run", "--soak", 0, "--store", old_store)
    hexshift("migrate", "finish", "--store", old_store)
    again = hexshift.json("consume", saved / "events.csv.gz", "--store", old_store)
    assert (again["admitted"], again["duplicates"]) == (0, 400)
    cells = hexshift.export(old_store)
    assert {key[:2] for key in cells} == {"8:"}
    assert sum(cell["event_count"] for cell in cells.values()) == 1400
