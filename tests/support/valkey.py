"""Real Valkey servers on loopback, durable unless a test says otherwise.

Run as a program, it prints the URLs of a server and a cluster, and stops them when its input ends.
"""

import random
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

SLOTS = 16384
DURABLE = {"appendonly": "yes", "appendfsync": "always", "save": "", "repl-diskless-sync-delay": 0}


def free_port():
    """A port below the ephemeral range, so that no outgoing connection takes it in a restart."""
    while True:
        port = random.SystemRandom().randrange(20000, 32000)
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
        return port


def wait_until(condition, what, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.01)


class Server:
    """One server. Settings are keywords, with _ for -; a tuple gives a setting several words."""

    def __init__(self, folder, **settings):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.port = free_port()
        self.url = f"valkey://127.0.0.1:{self.port}"
        self.settings = {**DURABLE, "bind": "127.0.0.1", "port": self.port, "dir": self.folder}
        self.settings |= {name.replace("_", "-"): value for name, value in settings.items()}
        self.client = redis.Redis(
            "127.0.0.1",
            self.port,
            password=settings.get("requirepass"),
            retry=Retry(NoBackoff(), 1),
        )
        self.start()

    def start(self):
        """Starts it, or starts it again on the same port and files."""
        command = ["valkey-server"]
        for name, value in self.settings.items():
            command += [f"--{name}", *map(str, value if isinstance(value, tuple) else [value])]
        with open(self.folder / "log", "ab") as log:
            self.process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        wait_until(self._answers, "the server answers")

    def _answers(self):
        assert self.process.poll() is None, (self.folder / "log").read_text()
        try:
            return self.client.ping()
        except redis.ConnectionError:
            return False

    def __call__(self, *command):
        return self.client.execute_command(*command)

    def kill(self):
        """kill -9."""
        self.process.kill()
        self.process.wait()
        self.client.connection_pool.disconnect()

    def restart(self):
        self.kill()
        self.start()

    def flush(self):
        self("FLUSHALL", "SYNC")

    def rewrite_log(self):
        """A server rewrites its log whenever that has doubled. This sets where it counts from."""

        def is_idle():
            info = self.client.info("persistence")
            return not (info["aof_rewrite_in_progress"] or info["aof_rewrite_scheduled"])

        wait_until(is_idle, "no rewrite is under way")
        self.client.bgrewriteaof()
        wait_until(is_idle, "the log is rewritten")

    def wait_for_replicas(self, count):
        def online():
            info = self.client.info("replication")
            replicas = [value for value in info.values() if isinstance(value, dict)]
            return sum(replica["state"] == "online" for replica in replicas) == count

        wait_until(online, "the replicas are online")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()


class Cluster:
    """Three primaries in `nodes`, which share the slots evenly. `url` names the first."""

    def __init__(self, folder, **settings):
        self.folder = Path(folder)
        self.settings = {"cluster_enabled": "yes", "cluster_node_timeout": 5000, **settings}
        self.nodes = []
        try:
            for index in range(3):
                node = self._new_node()
                node("CLUSTER SET-CONFIG-EPOCH", index + 1)
                node("CLUSTER ADDSLOTSRANGE", index * SLOTS // 3, (index + 1) * SLOTS // 3 - 1)
            self._meet()
        except BaseException:
            self.kill()
            raise
        self.url = self.nodes[0].url

    def _new_node(self):
        folder = self.folder / f"node{len(self.nodes)}"
        node = Server(folder, cluster_port=free_port(), **self.settings)
        self.nodes.append(node)
        node.id = node("CLUSTER MYID").decode()
        return node

    def _meet(self):
        for index, node in enumerate(self.nodes):
            for other in self.nodes[:index]:
                node("CLUSTER MEET", "127.0.0.1", other.port, other.settings["cluster-port"])
        self.wait_until_ready()

    def wait_until_ready(self):
        def ready(node):
            known = {peer["node_id"] for peer in node("CLUSTER NODES").values()}
            up = node("CLUSTER INFO")["cluster_state"] == "ok"
            return up and known == {peer.id for peer in self.nodes}

        wait_until(lambda: all(map(ready, self.nodes)), "the cluster is up")

    def add_replica(self, primary):
        replica = self._new_node()
        self._meet()
        replica("CLUSTER REPLICATE", primary.id)
        primary.wait_for_replicas(1)
        return replica

    def slot_of(self, key):
        return self.nodes[0]("CLUSTER KEYSLOT", key)

    def owner(self, slot, asked=None):
        ranges = (asked or self.nodes[0])("CLUSTER", "SLOTS")
        ports = [entry[2][1] for entry in ranges if entry[0] <= slot <= entry[1]]
        return next((node for node in self.nodes if node.port in ports), None)

    def begin_move(self, slot):
        """Moves a slot's keys to the next node, and leaves clients to follow ASK. Returns it."""
        source = self.owner(slot)
        target = self.nodes[(self.nodes.index(source) + 1) % 3]
        target("CLUSTER SETSLOT", slot, "IMPORTING", source.id)
        source("CLUSTER SETSLOT", slot, "MIGRATING", target.id)
        password = self.settings.get("requirepass")
        login = ["AUTH", password] if password else []
        while keys := source("CLUSTER GETKEYSINSLOT", slot, 100):
            source("MIGRATE", "127.0.0.1", target.port, "", 0, 60000, *login, "KEYS", *keys)
        return target

    def end_move(self, slot, target):
        target("CLUSTER SETSLOT", slot, "NODE", target.id)
        # Left to gossip: moves that overtake its news can leave the nodes in disagreement for good.
        wait_until(
            lambda: all(self.owner(slot, asked) is target for asked in self.nodes[:3]),
            "every node knows the slot's new owner",
        )
        for node in self.nodes[:3]:
            node("CLUSTER SETSLOT", slot, "STABLE")

    def reshard(self, count=20):
        """Moves up to `count` slots that hold keys, each to the next node. Returns how many."""
        keys = [key for node in self.nodes[:3] for key in node.client.keys("*")]
        slots = {self.slot_of(key) for key in random.sample(keys, min(count, len(keys)))}
        for slot in slots:
            self.end_move(slot, self.begin_move(slot))
        return len(slots)

    def flush(self):
        for node in self.nodes[:3]:
            node.flush()

    def kill(self):
        for node in self.nodes:
            node.kill()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory(prefix="hexshift-valkey-") as scratch,
        Server(Path(scratch, "server")) as server,
        Cluster(Path(scratch, "cluster")) as cluster,
    ):
        print(server.url, cluster.url, flush=True)
        sys.stdin.read()
