import pytest
from support.processes import Running


@pytest.fixture
def topic(broker):
    return broker.topic()


@pytest.fixture
def state(hexshift, tmp_path):
    """An empty store at resolution 7."""
    hexshift("init", "--store", tmp_path / "state", "--resolution", 7)
    return tmp_path / "state"


@pytest.fixture
def start(hexshift):
    """start(*arguments) runs hexshift in the background, for as long as the test lasts."""
    running = []

    def start_one(*arguments, **options):
        running.append(Running(hexshift.path, *arguments, **options))
        return running[-1]

    yield start_one
    for each in running:
        each.__exit__()
