"""What `cmake --install` gives, used from outside the checkout."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest
from support.manual import ROOT, block_with, flags, helps

DEPENDENCIES = Path(os.environ.get("HEXSHIFT_PREFIX", "/usr"))

PROGRAM = block_with("c-api", "int main")


def run(*args, **env):
    done = subprocess.run(args, capture_output=True, text=True, env={**os.environ, **env})
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def prefix(hexshift, tmp_path_factory):
    prefix = tmp_path_factory.mktemp("prefix")
    run("cmake", "--install", hexshift.path.parent, "--prefix", prefix)
    return prefix


@pytest.fixture(scope="module")
def libraries(prefix):
    return next(prefix.glob("**/libhexshift.a")).parent


def test_the_installed_command_profiles_a_file(prefix, tmp_path):
    command = prefix / "bin" / "hexshift"
    run(command, "generate", "--events", "1000", "-o", tmp_path / "day.parquet")
    assert json.loads(run(command, "profile", tmp_path / "day.parquet", "--json"))["events"] == 1000


@pytest.mark.parametrize(("file", "flag"), [("libhexshift.so", "-D"), ("libhexshift.a", "-g")])
def test_a_library_exports_exactly_the_declared_functions(prefix, libraries, file, flag):
    listing = run("nm", flag, "--defined-only", libraries / file)
    exported = set(re.findall(r"^\w+ \w (\S+)$", listing, re.MULTILINE))
    headers = "".join(path.read_text() for path in (prefix / "include/hexshift").iterdir())
    declared = set(re.findall(r"^(?!static|typedef)\w[\w *]*\b(hxs_\w+)\(", headers, re.MULTILINE))
    assert exported == declared


def test_each_header_stands_alone_in_c_and_cpp(prefix):
    headers = sorted((prefix / "include/hexshift").iterdir())
    assert {path.name for path in headers} == set(os.listdir(ROOT / "include/hexshift"))
    for language in ("c", "c++"):
        options = ["-fsyntax-only", "-Wall", "-Werror", f"-I{prefix}/include", "-x", language]
        run("gcc", *options, *headers)


def test_pkg_config_links_a_program(libraries, tmp_path):
    (tmp_path / "main.c").write_text(PROGRAM)
    path = str(libraries / "pkgconfig")
    found = run("pkg-config", "--cflags", "--libs", "hexshift", PKG_CONFIG_PATH=path).split()
    run("gcc", tmp_path / "main.c", "-o", tmp_path / "main", *found, f"-Wl,-rpath,{libraries}")
    assert run(tmp_path / "main") == "7:871f1d489ffffff\n"


def test_the_cmake_package_links_both_libraries(prefix, tmp_path):
    (tmp_path / "main.c").write_text(PROGRAM)
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.25)\n"
        "project(user C)\n"
        "find_package(hexshift 0.1 REQUIRED)\n"
        "foreach(kind hexshift static)\n"
        "  add_executable(with_${kind} main.c)\n"
        "  target_link_libraries(with_${kind} hexshift::${kind})\n"
        "endforeach()\n"
    )
    build = tmp_path / "build"
    paths = f"-DCMAKE_PREFIX_PATH={prefix};{DEPENDENCIES}"
    run("cmake", "-G", "Ninja", "-S", tmp_path, "-B", build, paths, CC="gcc")
    run("cmake", "--build", build)
    assert run(build / "with_hexshift") == run(build / "with_static") == "7:871f1d489ffffff\n"


def test_every_command_has_a_place_in_the_manual(hexshift, prefix):
    manual = (prefix / "share/man/man1/hexshift.1").read_text().replace("\\-", "-")
    for path, text in helps(hexshift):
        name = " ".join(["hexshift", *path])
        section = manual.split(f'.SS "{name} ')[1].split(".SS ")[0]
        for flag in flags(text):
            assert flag in section


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("mig", "migrate"),
        ("migrate roll", "rollback"),
        ("init --resolution 7 --ret", "--retry-window"),
    ],
)
def test_bash_completes_commands_and_flags(prefix, line, offered):
    script = (
        'source "$1"; COMP_WORDS=(hexshift $2); COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); '
        '_hexshift; echo "${COMPREPLY[@]}"'
    )
    completions = prefix / "share/bash-completion/completions/hexshift"
    assert run("bash", "-c", script, "bash", completions, line).split() == [offered]
