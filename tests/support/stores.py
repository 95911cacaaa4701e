"""Fixtures for stores. Tests that kill or reconfigure a server take one of their own."""

from contextlib import ExitStack

import pytest
from support.valkey import Cluster, Server


@pytest.fixture(scope="session")
def shared_valkey(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("valkey")) as server:
        yield server


@pytest.fixture(scope="session")
def shared_cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster")) as nodes:
        yield nodes


@pytest.fixture
def valkey(shared_valkey):
    """An empty, durable server."""
    shared_valkey.flush()
    return shared_valkey


@pytest.fixture
def cluster(shared_cluster):
    """An empty, durable cluster, which a test may reshard."""
    shared_cluster.flush()
    return shared_cluster


@pytest.fixture(params=["lmdb", "valkey", "cluster"])
def store(request, tmp_path):
    """An empty location of each kind. For fewer: parametrize("store", [...], indirect=True)."""
    if request.param == "lmdb":
        return str(tmp_path / "store")
    return request.getfixturevalue(request.param).url


def starter(kind, tmp_path_factory):
    with ExitStack() as running:
        yield lambda **settings: running.enter_context(
            kind(tmp_path_factory.mktemp("valkey"), **settings)
        )


@pytest.fixture
def start_valkey(tmp_path_factory):
    """start_valkey(**settings) gives a server that lasts for this test."""
    yield from starter(Server, tmp_path_factory)


@pytest.fixture
def start_cluster(tmp_path_factory):
    """start_cluster(**settings) gives a cluster that lasts for this test."""
    yield from starter(Cluster, tmp_path_factory)
