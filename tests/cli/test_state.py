import json
import os

import h3
import pytest
import redis
from support.documents import CENTRE, KEY, as_lines, assert_holds, documents

RULES = ["km:sum", "top:max", "low:min", "routes:set", "status:latest"]
FIELDS = [word for rule in RULES for word in ("--field", rule)]
LAT, LON = (round(degrees, 6) for degrees in h3.cell_to_latlng(CENTRE))
RICH = {
    "event_count": 2**53 + 1,
    "estimated_count": 5,
    "last_seen": "2026-01-05T08:00:00.123456Z",
    "dedup_keys": ["a", 'quote"\n', "Zürich"],
    "positions": {"bus-7": {"lat": LAT, "lon": LON, "time": "2026-01-05T07:59:00Z"}},
    "tile_versions": {"14/8802/5373": 12},
    "km": -(2**62),
    "top": 88.25,
    "low": -3,
    "routes": ["M4", "U2"],
    "status": {"doors": "open"},
}


@pytest.fixture
def folder(hexshift, tmp_path):
    hexshift("init", "--store", tmp_path / "folder", "--resolution", 7, *FIELDS)
    return tmp_path / "folder"


def import_lines(hexshift, store, lines):
    return hexshift.json("state", "import", "-", "--store", store, input=lines)


def test_every_field_is_kept_and_importing_twice_changes_nothing(hexshift, store):
    hexshift("init", "--store", store, "--resolution", 7, *FIELDS)
    cells = {**documents(), KEY: RICH}
    assert import_lines(hexshift, store, as_lines(cells)) == {"imported": 37, "unchanged": 0}
    assert import_lines(hexshift, store, as_lines(cells)) == {"imported": 0, "unchanged": 37}
    exported = hexshift.export(store)
    assert_holds(exported, cells)
    assert hexshift.json("state", "get", KEY, "--store", store) == exported[KEY]


def test_a_full_export_restores_on_another_kind_of_store(hexshift, store, folder):
    import_lines(hexshift, folder, as_lines({**documents(), KEY: RICH}))
    backup = hexshift("state", "export", "--full", "--store", folder).stdout
    hexshift("init", "--store", store, "--resolution", 7, *FIELDS)
    import_lines(hexshift, store, backup)
    assert hexshift.export(store, "--full") == hexshift.export(folder, "--full")


def test_get_takes_any_spelling_and_shows_an_empty_cell(hexshift, folder):
    done = hexshift("state", "get", KEY, CENTRE, f"{KEY}#3", "--store", folder)
    cells = [json.loads(line) for line in done.stdout.splitlines()]
    assert [(cell["key"], cell["event_count"]) for cell in cells] == [(KEY, 0)] * 3
    hexshift("state", "get", f"8:{CENTRE}", "--store", folder, code=2)
    hexshift("state", "get", "--store", folder, code=2)


def test_counts_alone(hexshift, folder):
    import_lines(hexshift, folder, as_lines({KEY: RICH}))
    cell = hexshift.export(folder, "--counts")[KEY]
    assert cell["event_count"] == RICH["event_count"]
    assert "dedup_keys" not in cell


def test_a_file_as_windows_saves_it(hexshift, folder, tmp_path):
    text = "\ufeff" + as_lines(documents()).replace("\n", "\r\n\r\n").rstrip()
    (tmp_path / "state.jsonl").write_bytes(text.encode())
    hexshift("state", "import", tmp_path / "state.jsonl", "--store", folder)
    assert_holds(hexshift.export(folder), documents())


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (as_lines({KEY: {"event_count": 2}}), "line 2"),
        (as_lines({KEY: {"colour": "red"}}), "--field colour:RULE"),
        (as_lines({f"8:{h3.cell_to_center_child(CENTRE)}": {"event_count": 1}}), "resolution"),
        ('{"key": ', "line 2"),
    ],
    ids=["occupied", "no rule", "other resolution", "cut short"],
)
def test_a_bad_line_is_named_and_changes_nothing(hexshift, folder, line, words):
    cells = {KEY: {"event_count": 1}}
    import_lines(hexshift, folder, as_lines(cells))
    done = hexshift("state", "import", "-", "--store", folder, input="\n" + line, code=2)
    assert words in done.stderr
    assert_holds(hexshift.export(folder), cells)


def test_line_numbers_run_on_through_a_long_file(hexshift, folder):
    lines = (" " * 999 + "\n") * 5000 + "nonsense\n"
    done = hexshift("state", "import", "-", "--store", folder, input=lines, code=2)
    assert "line 5001" in done.stderr


@pytest.mark.parametrize("kind", ["valkey", "cluster"])
def test_adopting_a_server_leaves_its_documents_alone(hexshift, request, kind):
    server = request.getfixturevalue(kind)
    client = (
        server.client
        if kind == "valkey"
        else redis.RedisCluster(port=server.nodes[0].port, host="127.0.0.1")
    )
    cells = {**documents(rings=14), KEY: RICH}
    originals = {key: json.dumps(each, indent=2).encode() for key, each in cells.items()}
    originals |= {"7:settings": b"on", f"6:{h3.cell_to_parent(CENTRE)}": b"{}"}
    with client.pipeline() as pipeline:
        for key, value in originals.items():
            pipeline.set(key, value)
        pipeline.execute()

    hexshift("init", "--store", server.url, "--resolution", 7, *FIELDS)
    for totals in [(len(cells), 0), (0, len(cells))]:
        done = hexshift("state", "import", server.url, "--store", server.url, "--json")
        assert tuple(json.loads(done.stdout).values()) == totals
        assert "left out 1 key" in done.stderr
    assert_holds(hexshift.export(server.url), cells)
    assert {key: client.get(key) for key in originals} == originals


@pytest.mark.parametrize(
    ("key", "value", "words"),
    [
        (KEY, '{"colour": "red"}', f'key {KEY}: field "colour"'),
        (KEY, "[1]", f"key {KEY}: not a JSON object"),
        (KEY, '{"key": "mine"}', "rename"),
        (f"6:{h3.cell_to_parent(CENTRE)}", "{}", "only such as 6:"),
    ],
)
def test_a_document_that_cannot_be_adopted_is_named(hexshift, valkey, folder, key, value, words):
    valkey("SET", key, value)
    assert words in hexshift("state", "import", valkey.url, "--store", folder, code=2).stderr


def test_the_source_may_be_volatile_and_has_its_own_password(hexshift, start_valkey, folder):
    source = start_valkey(appendonly="no", requirepass="hunter2")
    source("SET", KEY, '{"event_count": "4", "last_seen": 1767600000}')
    command = ["state", "import", source.url, "--store", folder]
    done = hexshift(*command, env={**os.environ, "HEXSHIFT_STORE_PASSWORD": "hunter2"}, code=2)
    assert "HEXSHIFT_IMPORT_PASSWORD" in done.stderr
    hexshift(*command, env={**os.environ, "HEXSHIFT_IMPORT_PASSWORD": "hunter2"})
    expected = {"event_count": 4, "last_seen": "2026-01-05T08:00:00Z"}
    assert_holds(hexshift.export(folder), {KEY: expected})


def backup_with_checkpoints(names):
    checkpoints = [
        {"name": name, "first": 0, "consumed": 41, "attempted": 41, "complete": False}
        for name in names
    ]
    return as_lines({KEY: {"event_count": 1, "checkpoints": checkpoints}})


def test_checkpoints_are_listed_and_forgotten(hexshift, folder):
    import_lines(hexshift, folder, backup_with_checkpoints(["old/10", "old/2", "new\x1b/0"]))
    command = ["state", "checkpoints", "--store", folder]
    listed = hexshift.json(*command, "--forget", "old/*")["checkpoints"]
    assert [(each["name"], each["consumed"], each["complete"]) for each in listed] == [
        ("new?/0", 41, False),
        ("old/2", 41, True),
        ("old/10", 41, True),
    ]
    assert hexshift(*command).stdout.count("complete") == 2
    assert "no checkpoint" in hexshift(*command, "--forget", "other", code=2).stderr


def test_a_restore_that_fails_leaves_no_checkpoint(hexshift, folder):
    lines = backup_with_checkpoints(["topic/0"]) + (" " * 999 + "\n") * 5000 + "nonsense\n"
    hexshift("state", "import", "-", "--store", folder, input=lines, code=2)
    assert hexshift.json("state", "checkpoints", "--store", folder) == {"checkpoints": []}
