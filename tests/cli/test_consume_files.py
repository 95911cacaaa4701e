import subprocess

import pytest
from support.processes import Running
from support.traffic import events, recount, stored_counts, write_csv
from support.valkey import wait_until


@pytest.fixture
def folder(hexshift, tmp_path):
    hexshift("init", "--store", tmp_path / "state", "--resolution", 7, "--field", "fare:sum")
    return tmp_path / "state"


def totals(result):
    return result["admitted"], result["duplicates"], result["rejected"]


def test_counts_each_event_once(hexshift, store, tmp_path):
    stream = events(3000)
    path = write_csv(tmp_path / "a.csv", stream + stream[:150])
    hexshift("init", "--store", store, "--resolution", 7)
    assert totals(hexshift.json("consume", path, "--store", store)) == (3000, 150, 0)
    assert totals(hexshift.json("consume", path, "--store", store)) == (0, 3150, 0)
    assert stored_counts(hexshift, store) == recount(stream, 7)


def test_rows_without_ids_count_once_per_file_and_every_time_from_a_pipe(
    hexshift, folder, tmp_path
):
    text = "lat,lon\n" + "52.5,13.4\n" * 5
    (tmp_path / "a.csv").write_text(text)
    for admitted in (5, 0):
        assert (
            hexshift.json("consume", tmp_path / "a.csv", "--store", folder)["admitted"] == admitted
        )
    for _ in range(2):
        assert hexshift.json("consume", "-", "--store", folder, input=text)["admitted"] == 5


def test_files_with_different_columns_beside_a_pipe(hexshift, folder, tmp_path):
    (tmp_path / "a.csv").write_text("lat,lon\n52.5,13.4\n")
    (tmp_path / "b.csv").write_text("lat,lon,fare,tile,tile_version\n52.5,13.4,7,t1,3\n")
    piped = "lat,lon,fare\n52.5,13.4,5\n"
    hexshift("consume", tmp_path / "a.csv", "-", tmp_path / "b.csv", "--store", folder, input=piped)
    [cell] = hexshift.export(folder).values()
    assert (cell["event_count"], cell["fare"], cell["tile_versions"]) == (3, 12, {"t1": 3})


def test_a_time_range_leaves_the_rest_to_a_later_run(hexshift, folder, tmp_path):
    stream = events(1000)
    path = write_csv(tmp_path / "a.csv", stream)
    since = stream[600]["timestamp"]
    assert hexshift.json("consume", path, "--store", folder, "--since", since)["admitted"] == 400
    assert totals(hexshift.json("consume", path, "--store", folder)) == (600, 400, 0)
    assert stored_counts(hexshift, folder) == recount(stream, 7)


def test_ranges_that_overlap_are_refused_once_their_ids_are_gone(hexshift, folder, tmp_path):
    hexshift("init", "--store", folder, "--resolution", 7, "--retry-window", "1s")
    stream = events(100)
    consume = ["consume", write_csv(tmp_path / "a.csv", stream), "--store", folder]
    middle = stream[50]["timestamp"]
    hexshift(*consume, "--until", middle)

    def has_forgotten():
        assert hexshift.json(*consume, "--until", middle)["admitted"] == 0
        return not any(cell["dedup_keys"] for cell in hexshift.export(folder).values())

    wait_until(has_forgotten, "the ids have expired")
    assert "would count twice" in hexshift(*consume, code=2).stderr
    hexshift(*consume, "--since", middle)
    assert stored_counts(hexshift, folder) == recount(stream, 7)


def test_rejections_are_counted_and_explained(hexshift, folder, tmp_path):
    (tmp_path / "a.csv").write_text("lat,lon,fare\n52.5,13.4,1\n,,2\n91,181,3\n52.5,13.4,much\n")
    done = hexshift("consume", tmp_path / "a.csv", "--store", folder)
    assert done.stdout == "1 admitted, 0 duplicates, 3 rejected\n"
    assert "no position" in done.stderr and "line 3" in done.stderr
    assert done.stderr.count("rejected") == 3


def test_a_slow_pipe_is_applied_at_once_and_ctrl_c_is_clean(hexshift, folder):
    command = [hexshift.path, "consume", "-", "--store", folder, "--json"]
    with Running(*command, stdin=subprocess.PIPE, text=True) as consumer:
        for number in (1, 2):
            consumer.process.stdin.write('{"lat": 52.5, "lon": 13.4}\n')
            consumer.process.stdin.flush()
            consumer.wait_for(
                lambda n=number: sum(stored_counts(hexshift, folder).values()) == n, "it is counted"
            )
        assert totals(consumer.stop()) == (2, 0, 0)


def test_a_store_must_be_set_up_first(hexshift, tmp_path):
    path = write_csv(tmp_path / "a.csv", events(1))
    assert "init" in hexshift("consume", path, "--store", tmp_path / "none", code=2).stderr
