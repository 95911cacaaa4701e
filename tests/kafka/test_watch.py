import json
import re
import shutil
import statistics
import subprocess
import urllib.error
from pathlib import Path

import pytest
from support.traffic import events, key_of, records, recount, write_csv

HERE = Path(__file__).parent
RULES = HERE.parent.parent / "examples" / "prometheus" / "alerts.yml"


def promtool(*arguments, **options):
    if not shutil.which("promtool"):
        pytest.skip("install promtool, which comes with Prometheus")
    done = subprocess.run(["promtool", *arguments], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr


def test_alert_rules():
    promtool("test", "rules", HERE / "alerts_test.yml")


def test_metrics_from_keys_alone(topic, start):
    topic.send(records(events(50)))
    watcher = start("watch", *topic.flags, "-G", "idle", "--listen", 0, "--window", "12s", "--json")
    assert watcher.metrics()['h3_events_total{resolution="7"}'] == 0
    assert "http://127.0.0.1:" in watcher.stderr
    stream = events(600)
    sent = records(stream[:500], value=b"\x08\x01") + records(stream[500:], 8, value=b"\x08\x01")
    topic.send(sent)
    watcher.wait_for(
        lambda: watcher.metrics()['h3_events_total{resolution="8"}'] == 100, "it reads"
    )
    watcher.wait_for(
        lambda: watcher.metrics()['h3_events_total{resolution="7"}'] == 500, "it reads"
    )
    seen = watcher.metrics()

    counts = recount(stream[:500], 7) | recount(stream[500:], 8)
    rates = [seen[f'h3_partition_rate{{partition="{n}"}}'] for n in range(3)]
    per_event = sum(rates) / 600
    assert seen["h3_active_cells"] == len(counts)
    assert seen["h3_hottest_cell_rate"] == pytest.approx(max(counts.values()) * per_event)
    assert seen["h3_hottest_cell_utilisation"] == pytest.approx(seen["h3_hottest_cell_rate"] / 1200)
    top = {name.split('"')[1]: rate for name, rate in seen.items() if "top_cell" in name}
    assert top == pytest.approx({key: counts[key] * per_event for key in top}) and len(top) == 5
    mean = statistics.mean(rates)
    assert seen["h3_partition_skew_cov"] == pytest.approx(statistics.pstdev(rates) / mean)
    gini = sum(abs(a - b) for a in rates for b in rates) / (2 * 9 * mean)
    assert seen["h3_partition_skew_gini"] == pytest.approx(gini)
    assert [seen[f'h3_partition_lag{{partition="{n}"}}'] for n in range(3)] == topic.ends()
    assert watcher.stop()["active_cells"] == len(counts)


def test_payloads_stand_in_for_keys_and_traffic_fades(topic, start):
    flags = ["--listen", 0, "--window", "1s", "--active-for", "1s", "--resolution", 6, "--json"]
    watcher = start("watch", *topic.flags, *flags)
    watcher.metrics()
    [event] = events(1)
    topic.send([{"key": "bus", "value": event}] * 20)
    watcher.wait_for(lambda: key_of(event, 6) in watcher.stdout, "it has read the payload")
    watcher.wait_for(lambda: watcher.metrics()["h3_active_cells"] == 0, "the cell is forgotten")
    seen = watcher.metrics()
    assert (seen['h3_events_total{resolution="none"}'], seen["h3_hottest_cell_rate"]) == (20, 0)


def test_every_metric_in_the_rules_is_served(hexshift, topic, state, start, tmp_path):
    hexshift("consume", write_csv(tmp_path / "a.csv", events(200)), "--store", state)
    hexshift("migrate", "start", "--to", 8, "--store", state)
    served = ""
    for command in (
        ["watch", *topic.flags],
        ["consume", *topic.flags, "--store", state],
        ["migrate", "run", "--soak", "1h", "--store", state],
    ):
        running = start(*command, "--listen", 0)
        running.metrics()
        served += running.get("/metrics")
    assert set(re.findall(r"h3_\w+", RULES.read_text())) <= set(re.findall(r"h3_\w+", served))
    promtool("check", "metrics", input=served)


def test_any_language_can_read_the_layout_and_a_cell(hexshift, state, start, tmp_path):
    stream = events(100)
    hexshift("consume", write_csv(tmp_path / "a.csv", stream), "--store", state)
    server = start("serve", "--store", state, "--listen", 0)
    key = key_of(stream[0], 7)
    assert json.loads(server.get(f"/cells/{key}")) == hexshift.export(state)[key]
    assert json.loads(server.get(f"/cells/{key}/counts"))["event_count"] == recount(stream, 7)[key]
    assert json.loads(server.get("/layout"))["target"] is None
    hexshift("migrate", "start", "--to", 8, "--store", state)
    assert json.loads(server.get("/layout"))["target"] == 8
    for path, status in [("/cells/nonsense", 400), ("/cells/%ff", 400), ("/other", 404)]:
        with pytest.raises(urllib.error.HTTPError) as refusal:
            server.get(path)
        assert refusal.value.code == status and "error" in json.load(refusal.value)
    port = re.search(r":(\d+)/", server.stderr)[1]
    assert "cannot listen" in hexshift("serve", "--store", state, "--listen", port, code=1).stderr
    server.stop()
