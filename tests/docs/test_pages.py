"""Every block of the README and docs/ runs, in order. docs/development.md has the convention."""

import ast
import asyncio
import inspect
import json
import re
import subprocess
from types import SimpleNamespace

import pandas as pd
import pytest
from confluent_kafka import Producer
from support.manual import PAGES, ROOT, blocks, table

TO_READ = {"text", "json", "ini"}

# What a page takes as done already.
COUNTED = """
    hexshift init --store state --resolution 7
    hexshift consume positions.csv --store state
"""
BEFORE = {
    "README": "",
    "kafka": "hexshift init --store valkey://state --resolution 7",
    "python": "",
    "report": COUNTED + "hexshift migrate start --to 8 --store state",
    "runbook": "",
    "stores": COUNTED.replace("state", "fleet")
    + """hexshift init --store adopted --resolution 7
    hexshift init --store valkey://localhost --resolution 7""",
}


def python_names(terminal):
    """The reader's own variables."""
    topic, frame = terminal.topic("positions"), pd.read_csv(terminal.folder / "positions.csv")
    held = {"7:871f1d489ffffff": {"event_count": 1000, "km": 70}}
    my_store = SimpleNamespace(
        get=lambda key: asyncio.to_thread(held.get, key),
        set=lambda key, value: asyncio.to_thread(held.update, {key: value}),
        delete=lambda key: asyncio.to_thread(held.pop, key, None),
    )
    # 1,000 a second over one cell of resolution 7.
    sample = [(52.52 + i % 500 * 1e-5, 13.40 + i // 500 * 1e-5) for i in range(300_000)]
    return {
        **{"sample": sample, "frame": frame, "events": frame},
        **{"lat": 52.52, "lon": 13.4, "asset": "bus-1", "event_id": "e1", "value": b"{}"},
        **{"producer": Producer(topic.broker.settings()), "admin": topic.broker.admin},
        **{"topic": topic.name, "partition_count": topic.partitions},
        **{"partitions": [0] * len(frame), "offsets": range(len(frame))},
        **{"my_store": my_store, "cutover": set()},
        **{"json": json, "client": terminal.server("localhost").client, "namespace": "default"},
    }


def run_python(text, names):
    """A comment that starts with a literal shows the value of its line."""
    lines = text.splitlines()
    for module in re.findall(r"^ *(?:from|import) (\w+)", text, re.MULTILINE):
        assert module in {"hexshift", "json"}, f"the tests cannot vouch for {module}"
    for statement in ast.parse(text).body:
        is_value = isinstance(statement, ast.Expr)
        tree = ast.Expression(statement.value) if is_value else ast.Module([statement], [])
        mode = "eval" if is_value else "exec"
        value = eval(compile(tree, "manual", mode, ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), names)
        value = asyncio.run(value) if inspect.iscoroutine(value) else value
        if shown := re.search(r'  # (\d+|b?".*?"|\(.*?\))(,|$)', lines[statement.end_lineno - 1]):
            assert value == ast.literal_eval(shown[1]), ast.unparse(statement)


def run_c(text, terminal):
    """It is a whole program, and a comment says what it prints."""
    built, program = terminal.hexshift.path.parent, terminal.folder / "main"
    flags = ["-Wall", "-Werror", f"-I{ROOT}/include", f"-L{built}", f"-Wl,-rpath,{built}"]
    compiler = ["gcc", "-xc", "-", "-o", program, *flags, "-lhexshift"]
    subprocess.run(compiler, input=text, text=True, check=True)
    printed = subprocess.check_output([program], cwd=terminal.folder, text=True)
    assert printed.splitlines() == re.findall(r"/\* prints (.*) \*/", text)


def run_console(text, terminal):
    """One command, then some of the lines that it prints."""
    command, *shown = text.splitlines()
    printed = iter(terminal.type(command.removeprefix("$ ")).splitlines())
    for line in shown:
        assert line in {"", "..."} or line in printed, f"it did not go on to print: {line}"


def run_page(page, terminal):
    names = {}
    terminal.type(BEFORE.get(page, COUNTED))
    for exemption, language, text in blocks(page):
        if language in TO_READ:
            assert not re.search(r"^(\$|hexshift) ", text, re.M), f"mark this as sh:\n{text}"
        elif exemption:
            continue
        elif language == "sh":
            terminal.type(text)
        elif language == "console":
            run_console(text, terminal)
        elif language == "c":
            run_c(text, terminal)
        else:
            assert language == "python", f"name this block's language:\n{text}"
            names = names or python_names(terminal)
            run_python(terminal.localised(text), names)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)])
def test_a_page_runs_as_written(page, terminal, monkeypatch):
    monkeypatch.chdir(terminal.folder)
    run_page(page, terminal)


def test_each_step_of_the_runbook_runs_again_after_its_way_back(terminal):
    def commands(cell):
        return "\n".join(f"hexshift {words}" for words in re.findall(r"`(.+?)`", cell))

    run_page("runbook", terminal)
    for step in table("runbook", "Step"):
        terminal.type(commands(step["Run"]))
        if way_back := commands(step["The way back"]):
            terminal.type(way_back)
            terminal.type(commands(step["Run"]))
        if said := re.search(r"`(.+)` says `(.+)`", step["Go on when"]):
            assert said[2] in " ".join(terminal.type(f"hexshift {said[1]}").split())
    cells = list(map(json.loads, terminal.type("hexshift state export").splitlines()))
    assert {(cell["key"][:2], cell["estimated_count"]) for cell in cells} == {("8:", 0)}
    assert sum(cell["event_count"] for cell in cells) == 1000


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page].read_text()):
        target = PAGES[page].parent / path if path else PAGES[page]
        assert target.exists(), path
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
