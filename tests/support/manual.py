"""What the manual tells a reader to type: the pages' blocks and steps, and each --help."""

import re
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
PAGES = {path.stem: path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
FENCED = re.compile(r"^(?:<!-- not run: (.+) -->\n)? *```(.*)\n((?s:.*?))^ *```$", re.MULTILINE)


class Block(NamedTuple):
    exemption: str
    language: str
    text: str


def blocks(page):
    return [Block(*found) for found in FENCED.findall(PAGES[page].read_text())]


def block_with(page, words):
    """For a test that runs a block in surroundings of its own."""
    [text] = [block.text for block in blocks(page) if words in block.text]
    return text


def table(page, first_heading):
    """The rows of a table, each a dict by heading."""
    found = re.search(rf"^\| {first_heading} \|.*\n(?:\|.*\n)+", PAGES[page].read_text(), re.M)
    headings, _, *rows = (re.split(r" *\| *", line)[1:-1] for line in found[0].splitlines())
    return [dict(zip(headings, row, strict=True)) for row in rows]


def helps(hexshift, *path):
    """Every command's words, with its help."""
    text = hexshift(*path, "--help").stdout
    yield path, text
    listed = re.search(r"^Commands:\n((?:  .*\n)+)", text, re.MULTILINE)
    for line in listed[1].splitlines() if listed else []:
        yield from helps(hexshift, *path, line.split()[0])


def flags(help_text):
    return re.findall(r"^  (?:-\w,|   ) (--[\w-]+)", help_text, re.MULTILINE)
