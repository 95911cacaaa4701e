"""The Python package as a user has it: in a clean environment, outside the checkout."""

import json
import os
import shutil
import subprocess
import sys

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


def new_python(folder):
    """In a virtual environment, made by the system's Python if that is new enough."""
    system = shutil.which("python3", path=os.defpath)
    is_new = "import sys, venv; sys.exit(sys.version_info < (3, 11))"
    base = system if system and subprocess.call([system, "-c", is_new]) == 0 else sys.executable
    subprocess.run([base, "-m", "venv", "--without-pip", folder / "venv"], check=True)
    return folder / "venv" / "bin" / "python"


def pip_install(python, *arguments, **options):
    pip = [sys.executable, "-m", "pip", "--python", python]
    subprocess.run([*pip, "install", "--quiet", *arguments], check=True, **options)


def run_main_job(python, folder):
    done = json.loads(subprocess.check_output([python, "-c", MAIN_JOB], cwd=folder, env=PLAIN))
    assert (done["resolution"], done["events"], done["typed"]) == (8, 10_000, True)
    return done
