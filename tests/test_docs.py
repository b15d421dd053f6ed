"""What the docs show is what happens."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from polezero_fast.cli.main import COMMANDS
from polezero_fast.store.schemas import published
from tests.helpers import polezero

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE
    )


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("docs") / "demo"
    assert "report.html" in polezero("demo", "-o", folder)
    assert "synthetic" in (folder / "report.html").read_text("utf-8")
    return folder


@pytest.mark.parametrize(
    "page", [p for p in PAGES if blocks(p, "(?:sh|python)")], ids=lambda p: p.name
)
def test_examples_run_beside_the_demo(page, demo, tmp_path, monkeypatch):
    """Blocks marked `sh` or `python` run. Those marked `console` need a cluster or an install."""
    shutil.copytree(demo, tmp_path / "demo")
    monkeypatch.chdir(tmp_path)
    for line in "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines():
        if words := shlex.split(line, comments=True):
            assert words[0] == "polezero"
            polezero(*words[1:])
    for code in blocks(page, "python"):
        subprocess.run(
            [sys.executable, "-c", code], check=True, env=os.environ | {"MPLBACKEND": "Agg"}
        )


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_options_and_links_exist(page):
    text, offered = page.read_text("utf-8"), "".join(polezero(name, "--help") for name in COMMANDS)
    shown = [
        *re.findall(r"`(--[a-z-]+)", text),
        *re.findall(r" (--[a-z-]+)", "".join(re.findall("polezero .*", text))),
    ]
    assert [option for option in shown if option not in offered] == []
    assert [
        link for link in re.findall(r"\]\(([^)#:]+)[)#]", text) if not (page.parent / link).exists()
    ] == []


def test_published_schemas_are_current():
    """If not, run `make schemas`."""
    assert {p.name: p.read_text("utf-8") for p in (ROOT / "data_schemas").iterdir()} == published()


def test_help_imports_nothing_heavy():
    script = (
        "import sys; from polezero_fast.cli.main import main;"
        "main(['-h'], standalone_mode=False); print(*sys.modules)"
    )
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert set(COMMANDS) <= set(run.stdout.split())
    assert not {"numpy", "numba", "pyarrow", "rich"} & set(run.stdout.split())


def test_every_public_name_loads_on_first_use():
    script = (
        "import polezero_fast as pz; pz.metrics.eer, pz.plots.frame; from polezero_fast import *"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
