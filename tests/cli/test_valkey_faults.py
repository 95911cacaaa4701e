"""Outages, redirects, failovers and full servers, met by a command that is already connected."""

import itertools
import json
import signal

import pytest
from support.documents import KEY, as_lines, assert_holds, documents
from support.proxy import LossyProxy, MeddlingProxy
from support.valkey import wait_until

CELLS = documents()


class Import:
    """`state import`, paused between opening its store and getting its lines."""

    def __init__(self, hexshift, url):
        self.hexshift, self.url = hexshift, url
        hexshift("init", "--store", url, "--resolution", 7)
        self.process = hexshift.start("state", "import", "-", "--store", url, stdin=-1)
        self.process.stdin.write("\n" * 200_000)  # more than a pipe holds
        self.process.stdin.flush()

    def resume(self):
        self.process.stdin.write(as_lines(CELLS))
        self.process.stdin.close()
        return self

    def errors(self, code):
        with self.process:
            message = self.process.stderr.read()
        assert self.process.returncode == code, message
        return message

    def assert_completes(self, url=None):
        self.errors(code=0)
        assert_holds(self.hexshift.export(url or self.url), CELLS)


def count_of(server, section, name, member):
    return server.client.info(section).get(name, {}).get(member, 0)


def test_a_restart_is_ridden_out_and_loses_nothing(hexshift, start_valkey):
    server = start_valkey()
    job = Import(hexshift, server.url)
    server.kill()
    job.resume()
    server.start()
    job.assert_completes()
    server.restart()
    assert_holds(hexshift.export(server.url), CELLS)


def test_a_long_outage_is_an_error(hexshift, start_valkey):
    server = start_valkey()
    job = Import(hexshift, f"{server.url}?timeout=1s")
    server.kill()
    assert f"{server.url}: cannot connect" in job.resume().errors(code=1)


def test_a_silent_server_is_an_error(hexshift, start_valkey):
    server = start_valkey()
    job = Import(hexshift, f"{server.url}?timeout=1s")
    server.process.send_signal(signal.SIGSTOP)
    assert "timed out" in job.resume().errors(code=1)


@pytest.mark.parametrize("marker", [b"HMGET", CELLS[KEY]["dedup_keys"][0].encode()])
def test_a_lost_reply_doubles_nothing(hexshift, valkey, marker):
    hexshift("init", "--store", valkey.url, "--resolution", 7)
    with LossyProxy(valkey, marker, meanwhile=valkey.client.script_flush) as proxy:
        totals = hexshift.json("state", "import", "-", "--store", proxy.url, input=as_lines(CELLS))
    assert proxy.lost == 1
    assert totals == {"imported": len(CELLS), "unchanged": 0}
    assert_holds(hexshift.export(valkey.url), CELLS)


def assert_consumes_alike(hexshift, tmp_path, url):
    """Enough cells that a batch takes several script calls, and events that it takes two pieces."""
    file, reference = tmp_path / "events.csv", tmp_path / "reference"
    hexshift("generate", "--events", 60_000, "--retries", 0.05, "-o", file)
    results = []
    for store in (reference, url):
        hexshift("init", "--store", store, "--resolution", 8)
        totals = hexshift.json("consume", file, "--store", store)
        cells = hexshift("state", "export", "--counts", "--store", store).stdout
        results.append((totals, cells))
    assert results[0][0]["admitted"] == 60_000
    assert results[0] == results[1]


def test_scripts_may_be_flushed_amid_a_batch(hexshift, valkey, tmp_path):
    def flush_first(command):
        if b"EVALSHA" in command[:32]:
            valkey.client.script_flush()

    valkey("CONFIG RESETSTAT")
    with MeddlingProxy(valkey, flush_first) as proxy:
        assert_consumes_alike(hexshift, tmp_path, proxy.url)
    assert count_of(valkey, "errorstats", "errorstat_NOSCRIPT", "count") > 0


@pytest.mark.parametrize("code", ["TRYAGAIN", "LOADING", "CLUSTERDOWN"])
def test_refusals_amid_a_batch_are_tried_again(hexshift, valkey, tmp_path, code):
    seen = {b"HMGET": itertools.count(), b"EVAL": itertools.count()}
    refused = set()

    def refuse_every_third(command):
        for name, numbers in seen.items():
            if name in command[:32] and next(numbers) % 3 == 2:
                refused.add(name)
                return f"{code} not now"
        return None

    with MeddlingProxy(valkey, refuse_every_third) as proxy:
        assert_consumes_alike(hexshift, tmp_path, proxy.url)
    assert refused == set(seen)


def test_a_cluster_that_is_down_is_waited_for(hexshift, start_cluster):
    cluster = start_cluster()
    job = Import(hexshift, cluster.url)
    node = cluster.nodes[0]
    node("CLUSTER DELSLOTS", 0)
    wait_until(lambda: node("CLUSTER INFO")["cluster_state"] == "fail", "the cluster is down")
    job.resume()
    wait_until(
        lambda: count_of(node, "errorstats", "errorstat_CLUSTERDOWN", "count"), "it has refused"
    )
    assert job.process.poll() is None
    node("CLUSTER ADDSLOTS", 0)
    job.assert_completes()


@pytest.mark.parametrize("redirect", ["ASK", "MOVED"])
def test_slots_that_move(hexshift, cluster, redirect):
    Import(hexshift, cluster.url).resume().assert_completes()
    keys = [node.client.keys("*") for node in cluster.nodes]
    assert all(keys)
    slots = {cluster.slot_of(key) for held in keys for key in sorted(held)[:: len(held) // 4]}
    cluster.flush()

    job = Import(hexshift, cluster.url)
    targets = {slot: cluster.begin_move(slot) for slot in slots}
    while redirect == "MOVED" and targets:
        cluster.end_move(*targets.popitem())
    for node in cluster.nodes:
        node("CONFIG RESETSTAT")
        node("SCRIPT FLUSH")
    job.resume().assert_completes()
    assert any(count_of(n, "errorstats", f"errorstat_{redirect}", "count") for n in cluster.nodes)
    while targets:
        cluster.end_move(*targets.popitem())
    assert_holds(hexshift.export(cluster.url), CELLS)


def test_a_cluster_fails_over_from_the_node_in_the_url(hexshift, start_cluster):
    cluster = start_cluster()
    replica = cluster.add_replica(cluster.nodes[0])
    job = Import(hexshift, cluster.url)
    cluster.nodes[0].kill()
    job.resume()
    replica("CLUSTER FAILOVER", "TAKEOVER")
    job.assert_completes(f"{cluster.url},127.0.0.1:{replica.port}")


@pytest.fixture
def pair(start_valkey):
    """A primary and its replica, which keep nothing on disk."""
    primary = start_valkey(appendonly="no")
    replica = start_valkey(appendonly="no", replicaof=("127.0.0.1", primary.port))
    primary.wait_for_replicas(1)
    return primary, replica


def test_a_primary_that_steps_down_is_followed(hexshift, pair):
    primary, replica = pair
    job = Import(hexshift, primary.url)
    primary("FAILOVER")
    replica.wait_for_replicas(1)
    job.resume().assert_completes()


def test_not_even_a_read_is_reported_before_the_replica_has_it(hexshift, pair):
    primary, replica = pair
    hexshift("init", "--store", primary.url, "--resolution", 7)
    replica.process.send_signal(signal.SIGSTOP)
    done = hexshift("state", "get", KEY, "--store", f"{primary.url}?timeout=1500ms", code=1)
    assert "replica is not confirming" in done.stderr
    replica.process.send_signal(signal.SIGCONT)
    hexshift("state", "get", KEY, "--store", primary.url)
    assert not any(primary("HEXISTS", key, "fence") for key in primary.client.keys("*"))


def test_writes_wait_while_the_only_replica_is_away(hexshift, pair):
    primary, replica = pair
    job = Import(hexshift, primary.url)
    replica.kill()
    primary.wait_for_replicas(0)
    before = count_of(primary, "commandstats", "cmdstat_time", "calls")
    job.resume()
    wait_until(
        lambda: count_of(primary, "commandstats", "cmdstat_time", "calls") > before + 3,
        "the command has looked again",
    )
    assert job.process.poll() is None
    replica.start()
    job.assert_completes()


def test_a_server_that_syncs_each_second_is_waited_for(hexshift, start_valkey):
    server = start_valkey(appendfsync="everysec")
    done = hexshift("init", "--store", server.url, "--resolution", 7)
    assert "appendfsync always" in done.stderr
    waits = count_of(server, "commandstats", "cmdstat_waitaof", "calls")
    assert waits >= server("DBSIZE") > 0


def test_a_full_server_is_a_clear_error_and_can_still_be_read(hexshift, start_valkey):
    server = start_valkey()
    hexshift("init", "--store", server.url, "--resolution", 7)
    command = ["state", "import", "-", "--store", server.url]
    hexshift(*command, input=as_lines({KEY: CELLS[KEY]}))
    server("CONFIG SET", "maxmemory", 1)
    assert "raise its maxmemory" in hexshift(*command, input=as_lines(CELLS), code=1).stderr
    assert_holds(hexshift.export(server.url), {KEY: CELLS[KEY]})
    server("CONFIG SET", "maxmemory", 0)
    done = hexshift(*command, "--json", input=as_lines(CELLS))
    assert json.loads(done.stdout) == {"imported": len(CELLS) - 1, "unchanged": 1}
