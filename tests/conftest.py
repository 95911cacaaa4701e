import json
import os
import subprocess
from pathlib import Path

import pytest

# Modules of fixtures, one a line.
pytest_plugins = [
    "support.operating",
    "support.stores",
]

ROOT = Path(__file__).resolve().parent.parent


class Command:
    """Runs the built command and checks its exit code."""

    path = Path(os.environ.get("HEXSHIFT", ROOT / "build" / "hexshift"))

    def __call__(self, *args, code=0, **kwargs):
        kwargs.setdefault("text", not isinstance(kwargs.get("input"), bytes))
        done = subprocess.run([self.path, *map(str, args)], capture_output=True, **kwargs)
        assert done.returncode == code, done.stderr
        return done

    def json(self, *args, **kwargs):
        return json.loads(self(*args, "--json", **kwargs).stdout)

    def export(self, store, *args):
        """The store's cells by key."""
        lines = self("state", "export", "--store", store, *args).stdout.splitlines()
        return {cell["key"]: cell for cell in map(json.loads, lines)}

    def start(self, *args, **kwargs):
        kwargs = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **kwargs}
        return subprocess.Popen([self.path, *map(str, args)], **kwargs)


@pytest.fixture(scope="session")
def hexshift():
    return Command()


@pytest.fixture(scope="session")
def samples():
    if "HEXSHIFT_SAMPLES" not in os.environ:
        pytest.skip("set HEXSHIFT_SAMPLES to the folder of public sample files")
    return Path(os.environ["HEXSHIFT_SAMPLES"])


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    from support.kafka import Broker

    with Broker(tmp_path_factory.mktemp("kafka")) as running:
        yield running
