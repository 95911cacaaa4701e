import json

import pytest


def test_running_it_again_keeps_what_is_left_out(hexshift, store):
    flags = "--resolution 7 --retry-window 90m --field km:sum --partitioner crc32 --bare-keys"
    first = hexshift.json("init", "--store", store, *flags.split())
    assert first == {
        "store": store,
        "resolution": 7,
        "partitioner": "crc32",
        "bare_keys": True,
        "retry_window_s": 5400,
        "fields": {"km": "sum"},
    }
    second = hexshift.json("init", "--store", store, "--field", "speed:max")
    assert second == {**first, "fields": {"km": "sum", "speed": "max"}}
    assert "speed (max)" in hexshift("init", "--store", store, "--resolution", 7).stdout


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--resolution 8", "migrate start --to 8"),
        ("--partitioner crc32", "murmur2"),
        ("--bare-keys", "prefixed"),
        ("--field km:max", "km"),
    ],
)
def test_what_would_break_the_state_is_refused(hexshift, tmp_path, flags, words):
    before = hexshift.json("init", "--store", tmp_path, "--resolution", 7, "--field", "km:sum")
    assert words in hexshift("init", "--store", tmp_path, *flags.split(), code=2).stderr
    assert hexshift.json("init", "--store", tmp_path) == before


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("", "--resolution"),
        ("--resolution 16", "15"),
        ("--resolution 7 --field speed", "speed:RULE"),
        ("--resolution 7 --field speed:mean", "latest"),
        ("--resolution 7 --field event_count:sum", "event_count"),
        ("--resolution 7 --partitioner md5", "murmur2"),
    ],
)
def test_bad_flags_create_nothing(hexshift, tmp_path, flags, words):
    assert words in hexshift("init", "--store", tmp_path / "new", *flags.split(), code=2).stderr
    assert not (tmp_path / "new").exists()


def test_namespaces_are_apart(hexshift, store):
    for name, resolution in [("buses", 7), ("ships", 4)]:
        hexshift("init", "--store", store, "--namespace", name, "--resolution", resolution)
    assert hexshift.json("init", "--store", store, "--namespace", "buses")["resolution"] == 7
    assert "hexshift init" in hexshift("state", "export", "--store", store, code=2).stderr
    hexshift("init", "--store", store, "--namespace", "a{b}", "--resolution", 7, code=2)


@pytest.mark.parametrize("location", ["127.0.0.1:1", "redis:/:hunter2@x", "redi://:hunter2@x"])
def test_a_mistyped_url_becomes_no_folder(hexshift, tmp_path, location):
    done = hexshift("init", "--store", location, "--resolution", 7, code=2, cwd=tmp_path)
    assert "valkey://" in done.stderr
    assert "hunter2" not in done.stderr
    assert not list(tmp_path.iterdir())


def test_any_client_reads_the_layout_with_one_command(hexshift, valkey):
    hexshift("init", "--store", valkey.url, "--namespace", "buses", "--resolution", 7)
    assert json.loads(valkey("HGET", "hexshift:buses:layout", "head"))["resolution"] == 7


def test_a_store_of_a_newer_format_is_refused_and_left_alone(hexshift, valkey):
    hexshift("init", "--store", valkey.url, "--resolution", 7)
    newer = json.dumps({"format": 99}).encode()
    valkey("HSET", "hexshift:default:control", "head", newer)
    for command in ["init --resolution 7", "state export"]:
        assert "upgrade" in hexshift(*command.split(), "--store", valkey.url, code=1).stderr
    assert valkey("HGET", "hexshift:default:control", "head") == newer
