"""Each part uses only those above it in the table of docs/architecture.md."""

import json
import re
import subprocess
from collections import defaultdict
from pathlib import Path

from support.manual import ROOT, table

PARTS = re.findall(
    r"`src/(\w+)`", " ".join(row["Folder"] for row in table("architecture", "Folder"))
)


def part_of(path):
    return Path(path).relative_to(ROOT / "src").parts[0]


def test_every_part_is_in_the_table():
    assert sorted(PARTS) == sorted(path.name for path in ROOT.glob("src/*") if path.is_dir())


def test_includes_point_one_way():
    for path in ROOT.glob("src/*/**/*.[ch]*"):
        for used in re.findall(r'^#include "(\w+)/', path.read_text(), re.MULTILINE):
            assert PARTS.index(used) <= PARTS.index(part_of(path)), f"{path} includes from {used}"


def test_calls_point_one_way(hexshift):
    """A call through a public header leaves no trace in the includes."""
    units = json.loads(hexshift.path.with_name("compile_commands.json").read_text())
    part_by_object = {
        unit["output"]: part_of(unit["file"])
        for unit in units
        if re.search(r"/hexshift(_core|_tool)?\.dir/", unit["output"])
    }
    listing = subprocess.check_output(["nm", "-gPA", *part_by_object], cwd=hexshift.path.parent)
    definer, users = {}, defaultdict(set)
    for file, symbol, kind in re.findall(r"^(.+): (\S+) (\w)", listing.decode(), re.MULTILINE):
        if kind == "U":
            users[symbol].add(part_by_object[file])
        else:
            definer[symbol] = part_by_object[file]
    assert set(definer.values()) == set(PARTS)
    assert not [
        f"{user} uses {symbol} of {part}"
        for symbol, part in definer.items()
        for user in users[symbol]
        if PARTS.index(user) < PARTS.index(part)
    ]
