"""Each documented way to install, from a clone of the last commit. `make test-install` runs it."""

import os
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest
from support.installed import PLAIN, new_python, pip_install, run_main_job
from support.manual import ROOT, block_with

LIBRARIES = Path(os.environ["HEXSHIFT_PREFIX"])
ACTIVATED = {**os.environ, "PATH": f"{LIBRARIES}/bin{os.pathsep}{os.defpath}"}


@pytest.fixture
def clone(tmp_path):
    subprocess.run(["git", "clone", "--quiet", ROOT, tmp_path / "clone"], check=True)
    return tmp_path / "clone"


def test_pip_builds_from_a_git_url(clone, tmp_path):
    python = new_python(tmp_path)
    pip_install(python, "--no-cache-dir", f"git+{clone.as_uri()}", env=ACTIVATED)
    shutil.rmtree(clone)
    done = run_main_job(python, tmp_path)
    assert {Path(each).parent for each in done["libraries"]} == {LIBRARIES.resolve() / "lib"}


def test_plain_cmake_installs_the_command(clone, tmp_path):
    steps = ["bash", "-ec", block_with("install", "cmake --install")]
    subprocess.run(steps, cwd=clone, env={**ACTIVATED, "HOME": str(tmp_path)}, check=True)
    shutil.rmtree(clone)
    demo = [ROOT / "examples/demo.sh", tmp_path / ".local/bin/hexshift"]
    assert "The totals match" in subprocess.check_output(demo, cwd=tmp_path, env=PLAIN, text=True)


def test_the_conda_package_runs_the_main_job_and_has_its_licences(clone, tmp_path):
    """rattler-build runs the recipe's own test, in a new environment."""
    build = [os.environ["RATTLER_BUILD"], "build", "--recipe", "recipe", "--channel", "conda-forge"]
    output = ["--output-dir", tmp_path / "output", "--package-format", "tar-bz2"]
    subprocess.run([*build, *output], cwd=clone, check=True)
    [package] = tmp_path.glob("output/linux-*/hexshift-*.tar.bz2")
    with tarfile.open(package) as archive:
        names = set(archive.getnames())
    for folder in ("", "build-licences/xxhash/", "build-licences/simdjson/"):
        assert f"info/licenses/{folder}LICENSE" in names
