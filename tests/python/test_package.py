"""The wheel, as a user without conda gets it."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PLAIN = {"PATH": os.defpath}

MAIN_JOB = """
import json, pathlib, re, sys, hexshift
sample = [(52.5 + i * 1e-5, 13.4) for i in range(10_000)]
with hexshift.Store.init("state", 7) as store:
    events = [{"lat": lat, "lon": lon, "event_id": i} for i, (lat, lon) in enumerate(sample)]
    hexshift.Consumer(store).apply(events)
    migration = hexshift.Migration(store)
    migration.start(hexshift.choose(hexshift.profile(sample, 1.5)))
    migration.run(soak_seconds=0)
    migration.finish()
    maps = open("/proc/self/maps").read()
    print(json.dumps({
        "resolution": store.layout().resolution,
        "events": sum(cell["event_count"] for cell in store.cells()),
        "libraries": re.findall(r"/\\S+lib(?:h3|lmdb|hiredis|jansson)\\S+", maps),
        "typed": pathlib.Path(hexshift.__file__).with_name("py.typed").exists(),
        "version": hexshift.__version__,
    }))
"""


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    """In a clean virtual environment, made by the system's Python if that is new enough."""
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run(["make", "wheel", f"WHEEL_DIR={folder}"], cwd=ROOT, check=True)
    [wheel] = folder.glob("hexshift-*-cp311-abi3-manylinux*.whl")
    system = shutil.which("python3", path=os.defpath)
    is_new = "import sys, venv; sys.exit(sys.version_info < (3, 11))"
    base = system if system and subprocess.call([system, "-c", is_new]) == 0 else sys.executable
    subprocess.run([base, "-m", "venv", "--without-pip", folder / "venv"], check=True)
    python = folder / "venv" / "bin" / "python"
    pip = [sys.executable, "-m", "pip", "--python", python]
    subprocess.run([*pip, "install", "--quiet", "--no-index", wheel], check=True)
    return python


def test_the_wheel_runs_the_main_job_on_its_own_libraries(python, hexshift, tmp_path):
    done = json.loads(subprocess.check_output([python, "-c", MAIN_JOB], cwd=tmp_path, env=PLAIN))
    assert (done["resolution"], done["events"], done["typed"]) == (8, 10_000, True)
    assert {Path(each).parent.name for each in done["libraries"]} == {"hexshift.libs"}
    assert done["version"] in hexshift("--version").stdout


def test_a_type_checker_sees_the_installed_types(python, tmp_path):
    program = "import hexshift\nkey: str = hexshift.partition_key(1.0, 2.0, 8)"
    command = [sys.executable, "-m", "mypy", "--python-executable", python, "-c", program]
    checked = subprocess.run(command, cwd=tmp_path, env=PLAIN, capture_output=True, text=True)
    assert 'expression has type "bytes", variable has type "str"' in checked.stdout
    assert "Found 1 error" in checked.stdout
