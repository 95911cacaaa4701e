"""The wheel, as a user without conda gets it."""

import json
import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from support.installed import PLAIN, new_python, pip_install, run_main_job

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run(["make", "wheel", f"WHEEL_DIR={folder}"], cwd=ROOT, check=True)
    [built] = folder.glob("hexshift-*-cp311-abi3-manylinux*.whl")
    return built


@pytest.fixture(scope="module")
def python(wheel):
    made = new_python(wheel.parent)
    pip_install(made, "--no-index", wheel)
    return made


def test_the_wheel_runs_the_main_job_on_its_own_libraries(python, hexshift, tmp_path):
    done = run_main_job(python, tmp_path)
    assert {Path(each).parent.name for each in done["libraries"]} == {"hexshift.libs"}
    assert done["version"] in hexshift("--version").stdout


def test_the_wheel_has_the_licence_of_each_library_in_it(wheel):
    records = Path(os.environ["HEXSHIFT_PREFIX"]).glob("conda-meta/*.json")
    package_of = {
        Path(file).name.split(".")[0]: record["name"]
        for record in (json.loads(path.read_text()) for path in records)
        for file in record["files"]
        if re.fullmatch(r"lib/lib\w+\.so.*", file)
    }
    with zipfile.ZipFile(wheel) as archive:
        names = "\n".join(each.filename for each in archive.infolist() if each.file_size > 500)
    carried = {package_of[library] for library in re.findall(r"hexshift\.libs/(\w+)-", names)}
    compiled_in = {"xxhash"}
    assert set(re.findall(r"\.dist-info/licenses/(.+)/", names)) == carried | compiled_in
    assert ".dist-info/licenses/LICENSE" in names


def test_a_type_checker_sees_the_installed_types(python, tmp_path):
    program = "import hexshift\nkey: str = hexshift.partition_key(1.0, 2.0, 8)"
    command = [sys.executable, "-m", "mypy", "--python-executable", python, "-c", program]
    checked = subprocess.run(command, cwd=tmp_path, env=PLAIN, capture_output=True, text=True)
    assert 'expression has type "bytes", variable has type "str"' in checked.stdout
    assert "Found 1 error" in checked.stdout
